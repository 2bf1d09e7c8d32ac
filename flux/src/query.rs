//! A compiled query: its memory bound, and running it.

use crate::Output;
use crate::error::{Diagnostic, Error, Sources};
use crate::input::{Declarations, Input};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use flux_io::{Writer, Written};
use flux_ir::{Code, Origin, OutputSize, Plan, Profile};
use flux_optimizer::{Effort, Explanation, MemoryPlan, format_bytes};
use flux_vm::Executable;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// `ErrBudget` and `explain` list this many operators.
const LISTED_OPERATORS: usize = 3;

static PROCESS_MEMORY: LazyLock<u64> = LazyLock::new(|| {
    let system = sysinfo::System::new_with_specifics(
        sysinfo::RefreshKind::nothing()
            .with_memory(sysinfo::MemoryRefreshKind::nothing().with_ram()),
    );
    let limit = system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory);
    if limit == 0 { u64::MAX } else { limit }
});

pub(crate) struct Budget {
    pub memory: MemoryPlan,
    pub outputs: Vec<OutputSize>,
    pub threads: usize,
    pub limit: Option<u64>,
}

/// The memory that a run takes with some number of threads.
struct Fit {
    threads: usize,
    /// The largest first.
    operators: Vec<(String, u64)>,
}

impl Fit {
    fn bytes(&self) -> u64 {
        self.operators
            .iter()
            .map(|(_, bytes)| *bytes)
            .fold(0, u64::saturating_add)
    }
}

/// The most heap that a run may take, if the host `asked` for that much.
pub(crate) fn limit(asked: Option<u64>) -> u64 {
    asked.unwrap_or_else(|| *PROCESS_MEMORY)
}

impl Budget {
    fn limit(&self) -> u64 {
        limit(self.limit)
    }

    pub fn fits_engine(&self) -> bool {
        self.memory.least_bytes() <= self.limit()
    }

    /// Threads are given up before a query is refused.
    fn fit(&self, plan: &Plan, output: Option<&Output>) -> Result<Fit, flux_ir::Diagnostic> {
        let mut threads = self.threads;
        loop {
            let mut operators = self.memory.peak(threads);
            let writer = |output: &Output| {
                Writer::memory_bound(
                    &plan.shape,
                    &output.stand_in(),
                    &self.outputs,
                    self.memory.morsels_in_flight(threads),
                )
            };
            operators
                .extend(output.map(|output| ("writing the result".to_owned(), writer(output))));
            operators.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
            let fit = Fit { threads, operators };
            if fit.bytes() <= self.limit() {
                return Ok(fit);
            }
            if threads == 1 {
                return Err(self.refusal(&fit));
            }
            threads -= threads.div_ceil(4);
        }
    }

    fn refusal(&self, fit: &Fit) -> flux_ir::Diagnostic {
        let largest = fit
            .operators
            .iter()
            .take(LISTED_OPERATORS)
            .map(|(purpose, bytes)| format!("\n  {:>10}  {purpose}", format_bytes(*bytes)));
        let needed = format_bytes(fit.bytes());
        let limit = format_bytes(self.limit());
        let place = fit
            .operators
            .iter()
            .take(LISTED_OPERATORS)
            .find_map(|(purpose, _)| self.memory.place_of(purpose));
        let refusal = flux_ir::Diagnostic::new(Code::ErrBudget, format!("this query may need {needed}, and the budget is {limit}:{}", largest.collect::<String>()))
            .help("lower a cap such as `maxGroups` or `maxRows`, follow `sortBy` with `head`, or raise the budget with `--budget`");
        place.into_iter().fold(refusal, flux_ir::Diagnostic::at)
    }
}

/// A program that is bound to its sources and ready to run, any number of times and from any thread.
pub struct Query {
    pub(crate) executable: Executable,
    pub(crate) effort: Effort,
    pub(crate) budget: Budget,
    pub(crate) explanation: Explanation,
    pub(crate) sources: Sources,
    pub(crate) declarations: Declarations,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) deny_warnings: bool,
    pub(crate) bind_time: Duration,
    pub(crate) compile_time: Duration,
}

/// Lets another thread watch a run, and cancel it.
#[derive(Default)]
pub struct Control(pub(crate) flux_vm::Control);

impl Control {
    /// One that has not been cancelled.
    pub fn new() -> Control {
        Control::default()
    }

    /// Makes the runs that use it end soon, with `ErrCancelled`.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// The rows that those runs have read from sources so far.
    pub fn rows_read(&self) -> u64 {
        self.0.rows_read.load(Relaxed)
    }
}

/// What a run gave.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// For [`Output::Memory`]: the result, or each table and value of a record, depth first.
    pub tables: Vec<(SchemaRef, Vec<RecordBatch>)>,
    /// For [`Output::Digest`]: 64 hex digits.
    pub digest: Option<String>,
    /// Those that the data caused.
    pub warnings: Vec<Diagnostic>,
    /// What it did.
    pub stats: Stats,
}

/// What a run did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Trips over a source's or a stored table's rows.
    pub passes: usize,
    /// In order of their names.
    pub columns_read: Vec<String>,
    /// From sources, over all passes.
    pub rows_read: u64,
    /// Of Parquet files.
    pub row_groups_read: usize,
    /// In the sources that were read.
    pub row_groups_total: usize,
    /// Not counting binding.
    pub files_read: usize,
    /// In the sources that were read.
    pub files_total: usize,
    /// The memory bound.
    pub planned_bytes: u64,
    /// Spent finding the sources' kinds and sizes.
    pub bind_time: Duration,
    /// Spent compiling, without binding.
    pub compile_time: Duration,
    /// Spent running and writing.
    pub run_time: Duration,
}

impl Query {
    /// The result's kind, as a program would write it.
    pub fn kind(&self) -> String {
        self.executable.plan.shape.to_string()
    }

    /// Those that compiling gave.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The most rows that a run reads from the files and batches that the query was compiled with.
    pub fn rows_to_read(&self) -> u64 {
        let rows = self.source_feeds().flat_map(|(_, source, _, chunks)| {
            chunks.iter().map(move |&chunk| {
                &self.executable.plan.resources.sources[source].chunks()[chunk].rows
            })
        });
        rows.map(|rows| rows.end - rows.start).sum()
    }

    /// The threads that fit in the budget, and the bytes that they take without a writer.
    pub(crate) fn engine_fit(&self) -> Result<(usize, u64), Error> {
        self.fit(None).map(|fit| (fit.threads, fit.bytes()))
    }

    fn fit(&self, output: Option<&Output>) -> Result<Fit, Error> {
        self.budget
            .fit(&self.executable.plan, output)
            .map_err(|refusal| self.sources.error([refusal]))
    }

    /// The most bytes of heap that a run to `output` takes. It is `ErrBudget` if that is over the budget.
    pub fn memory_bound(&self, output: &Output) -> Result<u64, Error> {
        Ok(self.fit(Some(output))?.bytes())
    }

    /// The plan, for a person to read. Its wording may change between releases.
    pub fn explain(&self, output: &Output) -> Result<String, Error> {
        self.describe(output, None)
    }

    /// Runs the query and drops its result. Gives the plan, with the rows, the time and the memory of each step.
    pub fn explain_analyze(&self, control: &Control) -> Result<String, Error> {
        let profile = Profile::new(&self.executable.plan);
        let Stats {
            bind_time,
            compile_time,
            run_time,
            ..
        } = self
            .run_profiled([], Output::Digest, control, Some(&profile))?
            .stats;
        let [bind, compile, run] =
            [bind_time, compile_time, run_time].map(|time| time.as_secs_f64() * 1e3);
        let plan = self.describe(&Output::Digest, Some(&profile))?;
        Ok(format!(
            "{plan}\ntime: {bind:.1} ms to bind, {compile:.1} ms to compile, {run:.1} ms to run\n"
        ))
    }

    fn describe(&self, output: &Output, profile: Option<&Profile>) -> Result<String, Error> {
        let fit = self.fit(Some(output))?;
        let passes = self.executable.plan.pass_count();
        let operators: String = fit
            .operators
            .iter()
            .map(|(purpose, bytes)| format!("  {:>10}  {purpose}\n", format_bytes(*bytes)))
            .collect();
        let threads = if fit.threads == 1 {
            "1 thread".to_owned()
        } else {
            format!("{} threads", fit.threads)
        };
        let memory = format!(
            "memory: at most {}, with {threads}\n{operators}",
            format_bytes(fit.bytes())
        );
        Ok(format!(
            "result: {}\npasses: {passes}\n\n{}\n{memory}",
            self.kind(),
            self.explanation.describe(profile)
        ))
    }

    /// Runs the query on the files and batches that it was compiled with.
    pub fn run(&self, output: Output, control: &Control) -> Result<Report, Error> {
        self.run_on([], output, control)
    }

    /// Runs the query with rows for each table that was declared with [`crate::Compiler::schema`], by its name.
    pub fn run_on<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = (&'a str, Input<'a>)>,
        output: Output,
        control: &Control,
    ) -> Result<Report, Error> {
        self.run_profiled(inputs, output, control, None)
    }

    fn run_profiled<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = (&'a str, Input<'a>)>,
        output: Output,
        control: &Control,
        profile: Option<&Profile>,
    ) -> Result<Report, Error> {
        let start = Instant::now();
        let rows_before = control.rows_read();
        let fit = self.fit(Some(&output))?;
        let fail = |fault| self.sources.error([fault]);
        let mut supplies = self
            .declarations
            .supplies(&self.executable.plan, inputs)
            .map_err(fail)?;
        let writer =
            Writer::create(&self.executable.plan.shape, output.into_destination()).map_err(fail)?;
        let finished = self
            .executable
            .run(&mut supplies, &writer, fit.threads, &control.0, profile)
            .map_err(fail)?;
        if self.deny_warnings && !finished.warnings.is_empty() {
            return Err(self.sources.error(finished.warnings));
        }
        let (tables, digest) = match writer.finish().map_err(fail)? {
            Written::Done => (Vec::new(), None),
            Written::Digest(digest) => (Vec::new(), Some(digest)),
            Written::Batches(tables) => (tables, None),
        };
        let rows_read = control.rows_read() - rows_before;
        let run_time = start.elapsed();
        let stats = Stats {
            rows_read,
            run_time,
            planned_bytes: fit.bytes(),
            ..self.stats(&finished.chunks_started)
        };
        Ok(Report {
            tables,
            digest,
            warnings: self.sources.diagnostics(finished.warnings),
            stats,
        })
    }

    /// Each feed that reads a source: its number among all feeds, the source, the columns and the chunks.
    pub(crate) fn source_feeds(&self) -> impl Iterator<Item = (usize, usize, &[usize], &[usize])> {
        let feeds = self
            .executable
            .plan
            .passes
            .iter()
            .flat_map(|pass| &pass.feeds)
            .enumerate();
        feeds.filter_map(|(number, feed)| match &feed.origin {
            Origin::Source {
                index,
                columns,
                chunks,
                ..
            } => Some((number, *index, &columns[..], &chunks[..])),
            _ => None,
        })
    }

    fn stats(&self, chunks_started: &[Vec<usize>]) -> Stats {
        let all = &self.executable.plan.resources.sources;
        let mut sources = BTreeSet::new();
        let mut columns = BTreeSet::new();
        let mut row_groups = BTreeSet::new();
        let mut files = BTreeSet::new();
        for (feed, source, read, _) in self.source_feeds() {
            sources.insert(source);
            columns.extend(
                read.iter()
                    .map(|&column| all[source].fields()[column].name.to_string()),
            );
            for &number in &chunks_started[feed] {
                let chunk = &all[source].chunks()[number];
                row_groups.extend(chunk.is_row_group.then_some((source, number)));
                files.extend((all[source].file_count() > 0).then_some((source, chunk.file)));
            }
        }
        Stats {
            passes: self.executable.plan.pass_count(),
            columns_read: columns.into_iter().collect(),
            row_groups_read: row_groups.len(),
            row_groups_total: sources
                .iter()
                .flat_map(|&source| all[source].chunks())
                .filter(|chunk| chunk.is_row_group)
                .count(),
            files_read: files.len(),
            files_total: sources.iter().map(|&source| all[source].file_count()).sum(),
            bind_time: self.bind_time,
            compile_time: self.compile_time,
            ..Stats::default()
        }
    }
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query")
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}
