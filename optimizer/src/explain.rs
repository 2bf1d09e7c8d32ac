//! Describes a plan in the program's own words, for `explain`.

use crate::memory::format_bytes;
use crate::phases::Phase;
use flux_ir::{
    Graph, Meter, NodeId, Op, Origin, PassProfile, Passing, Prim, Profile, Query, Reading, Scalars,
    Wording,
};
use foldhash::{HashMap, HashSet};

/// One line, and the step of its pipeline that it describes.
struct Note {
    text: String,
    step: usize,
}

#[derive(Default)]
struct PassNotes {
    origins: Vec<String>,
    /// Children before parents.
    pipelines: Vec<Vec<Note>>,
    is_finish: bool,
}

#[derive(Default)]
pub struct Explanation {
    passes: Vec<PassNotes>,
    /// What the user wrote for a step, or for the conjunct that stands for a condition.
    wordings: HashMap<NodeId, Wording>,
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One condition lowers to several conjuncts, such as that a value is known and that it is large.
/// Of those that are not yet `claimed`, the last one stands for it.
fn claim(graph: &Graph, condition: NodeId, claimed: &mut HashSet<NodeId>) -> Option<NodeId> {
    let mut last = graph
        .operands_of(condition, &Prim::And)
        .is_none()
        .then_some(condition);
    let mut open = vec![condition];
    while let Some(node) = open.pop() {
        if claimed.insert(node) {
            match graph.operands_of(node, &Prim::And) {
                Some(parts) => open.extend(parts),
                None => last = last.max(Some(node)),
            }
        }
    }
    last
}

impl Explanation {
    pub(crate) fn new(query: &Query) -> Explanation {
        let mut explanation = Explanation::default();
        let mut claimed = HashSet::default();
        // A mask has the conditions before it as its parts, and those have lower ids.
        let mut wordings = Vec::from_iter(&query.wordings);
        wordings.sort_by_key(|(node, _)| *node);
        for (node, wording) in wordings {
            if let Some(node) = claim(&query.graph, *node, &mut claimed) {
                explanation
                    .wordings
                    .entry(node)
                    .or_insert_with(|| wording.clone());
            }
        }
        explanation
    }

    pub(crate) fn wording(&self, node: NodeId) -> Option<&Wording> {
        self.wordings.get(&node)
    }

    pub(crate) fn worded_for(&self, node: NodeId, description: String) -> String {
        match self.wordings.get(&node) {
            Some(wording) => format!("{description}, for {wording}"),
            None => description,
        }
    }

    fn pass(&mut self) -> &mut PassNotes {
        self.passes
            .last_mut()
            .expect("planning happens within a pass")
    }

    pub(crate) fn begin_pass(&mut self) {
        self.passes.push(PassNotes::default());
    }

    pub(crate) fn end_pass(&mut self, is_finish: bool) {
        self.pass().is_finish = is_finish;
    }

    pub(crate) fn begin_pipeline(&mut self) {
        self.pass().pipelines.push(Vec::new());
    }

    /// Describes the step with that number in the current pipeline.
    pub(crate) fn step(&mut self, step: usize, text: String) {
        if let Some(notes) = self.pass().pipelines.last_mut() {
            notes.push(Note { text, step });
        }
    }

    pub(crate) fn kernel(&mut self, step: usize, graph: &Graph, phase: &Phase) {
        let count = |is_one: fn(&Op) -> bool| {
            phase
                .computed
                .iter()
                .filter(|&&node| is_one(&graph[node].op))
                .count()
        };
        let parts = [
            (
                count(|op| {
                    matches!(
                        op,
                        Op::Apply(_) | Op::Gather | Op::Loop { .. } | Op::Dense(_) | Op::Check
                    )
                }),
                "operation",
            ),
            (
                count(|op| matches!(op, Op::Recurrence { .. } | Op::Delay(_))),
                "running state",
            ),
            (
                count(|op| {
                    matches!(
                        op,
                        Op::Window { .. } | Op::Sweep { .. } | Op::Sliding { .. }
                    )
                }),
                "window",
            ),
        ];
        let work = Vec::from_iter(
            parts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, noun)| counted(*count, noun)),
        );
        let mut clauses = Vec::new();
        if !work.is_empty() {
            let order = if phase.key.is_some() {
                "in row order within each group"
            } else if count(Op::is_stateful) > 0 {
                "in row order"
            } else {
                "on any thread"
            };
            clauses.push(format!("loop {order}: {}", work.join(", ")));
        }
        if !phase.filter.is_empty() {
            clauses.push(format!("keep {}", self.conditions(graph, &phase.filter)));
        }
        if !clauses.is_empty() {
            self.step(step, clauses.join("; "));
        }
    }

    /// The rows where all these conjuncts hold.
    pub(crate) fn conditions(&self, graph: &Graph, conjuncts: &[NodeId]) -> String {
        let describe = |conjunct: &NodeId| match self.wordings.get(conjunct) {
            _ if crate::row_tests::tested_lookup(graph, *conjunct).is_some() => {
                Some("with a match".to_owned())
            }
            Some(wording) if wording.is_implied => {
                Some(format!("that can pass `{}`", wording.text))
            }
            Some(wording) => Some(format!("that pass `{}`", wording.text)),
            None => None,
        };
        let mut conditions = Vec::from_iter(conjuncts.iter().filter_map(describe));
        conditions.dedup();
        match conditions.is_empty() {
            true => "the rows that a later step uses".to_owned(),
            false => format!("the rows {}", conditions.join(", and ")),
        }
    }

    pub(crate) fn origin(
        &mut self,
        origin: &Origin,
        rows: NodeId,
        settled: &[NodeId],
        graph: &Graph,
    ) {
        let capacity = graph.capacity(rows).rows();
        let line = match origin {
            Origin::Range(1) => "the single values".to_owned(),
            Origin::Range(len) => self.worded_for(rows, format!("{len} rows")),
            Origin::Stored {
                is_groups: true, ..
            } => self.worded_for(rows, format!("at most {capacity} groups")),
            Origin::Stored { .. } => {
                self.worded_for(rows, format!("at most {capacity} stored rows"))
            }
            Origin::Source {
                index,
                columns,
                chunks,
                tests,
                sieve,
                ..
            } => {
                let source = &graph.resources.sources[*index];
                let key_filters = Vec::from_iter(
                    tests
                        .iter()
                        .filter(|test| matches!(test.passing, Passing::Keys { .. })),
                );
                let name = |column: usize| &*source.fields()[column].name;
                let names = Vec::from_iter(columns.iter().map(|&column| name(column)));
                let all = source.chunks();
                let rows: u64 = chunks
                    .iter()
                    .map(|&chunk| all[chunk].rows.end - all[chunk].rows.start)
                    .sum();
                let names = if names.is_empty() {
                    "none".to_owned()
                } else {
                    names.join(", ")
                };
                let mut line = format!("{}\n  columns read: {names}", source.name());
                line += &match source.declared_rows() {
                    Some(_) => {
                        format!("\n  rows read: at most {capacity}, which each run supplies")
                    }
                    None => format!(
                        "\n  rows read: {}{rows} of {}",
                        if tests.is_empty() { "" } else { "at most " },
                        source.row_count()
                    ),
                };
                if all.iter().any(|chunk| chunk.is_row_group) {
                    line += &format!("\n  row groups kept: {} of {}", chunks.len(), all.len());
                }
                if !key_filters.is_empty() {
                    let keys = Vec::from_iter(key_filters.iter().map(|filter| name(filter.column)));
                    line += &format!(
                        "\n  skipped as it runs: what has no match for {}",
                        keys.join(" or ")
                    );
                }
                if let Some(test) = sieve.map(|test| &tests[test]) {
                    let kept = match test.passing {
                        Passing::Keys { .. } => "the rows with a match".to_owned(),
                        _ => self.conditions(graph, settled),
                    };
                    let by = if source.is_indexed(test.column) {
                        "the index on "
                    } else {
                        ""
                    };
                    line += &format!(
                        "\n  decoded: only {kept}, found by {by}{}",
                        name(test.column)
                    );
                }
                line
            }
        };
        self.pass().origins.push(line);
    }

    /// With the `profile` of a run, each line starts with the rows that came out, the time and the memory held.
    pub fn describe(&self, profile: Option<&Profile>) -> String {
        let mut out = profile.map_or(String::new(), |_| {
            format!("{:>11} {:>9} {:>10}\n", "rows", "ms", "memory")
        });
        let mut write = |reading: Option<Reading>, text: &str| {
            for (number, line) in text.lines().enumerate() {
                out += &match reading.filter(|_| number == 0) {
                    Some(Reading { rows, time, bytes }) => {
                        let memory = if bytes == 0 {
                            String::new()
                        } else {
                            format_bytes(bytes)
                        };
                        format!(
                            "{rows:>11} {:>9.1} {memory:>10}  {line}\n",
                            time.as_secs_f64() * 1e3
                        )
                    }
                    None => format!("{:1$}{line}\n", "", if profile.is_some() { 34 } else { 0 }),
                };
            }
        };
        let mut number = 0;
        for (at, pass) in self.passes.iter().enumerate() {
            let measured: Option<&PassProfile> = profile.map(|profile| &profile.0[at]);
            number += usize::from(!pass.is_finish);
            let title = if pass.is_finish {
                "finish".to_owned()
            } else {
                format!("pass {number}")
            };
            for (feed, origin) in pass.origins.iter().enumerate() {
                write(
                    measured.map(|measured| measured.feeds[feed].read()),
                    &format!("{} over {origin}", if feed == 0 { &title } else { "then" }),
                );
            }
            for (pipeline, notes) in pass.pipelines.iter().enumerate().rev() {
                let mut first = 0;
                for note in notes {
                    write(
                        measured
                            .map(|measured| total(&measured.steps[pipeline], first..note.step + 1)),
                        &format!("  {}", note.text),
                    );
                    first = note.step + 1;
                }
            }
        }
        out
    }
}

/// The reading of the last of these steps, with the time of those before it, which only copy and have no line.
fn total(meters: &[Meter], steps: std::ops::Range<usize>) -> Reading {
    let end = steps.end.min(meters.len());
    let readings = meters[steps.start.min(end.saturating_sub(1))..end]
        .iter()
        .map(Meter::read);
    readings.fold(Reading::default(), |before, own| Reading {
        time: before.time + own.time,
        ..own
    })
}
