//! Describes a plan: in words for `explain`, and in full for `--emit plan`.

use crate::phases::Phase;
use flux_ir::{Graph, NodeId, Op, Origin, Plan, Prim, Query, Resources, Scalars, Step};
use foldhash::{HashMap, HashSet};
use std::fmt::{self, Write};

#[derive(Default)]
struct PassNotes {
    origins: Vec<String>,
    /// The steps of each pipeline, children before parents.
    pipelines: Vec<Vec<String>>,
    is_finish: bool,
}

#[derive(Default)]
pub struct Explanation {
    passes: Vec<PassNotes>,
    /// What the user wrote for a set of rows, or for the conjunct that stands for a condition.
    wordings: HashMap<NodeId, String>,
    /// Every conjunct that belongs to a written condition.
    worded: HashSet<NodeId>,
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Explanation {
    pub(crate) fn new(query: &Query) -> Explanation {
        let mut explanation = Explanation::default();
        for (node, text) in &query.wordings {
            if let Some(node) = explanation.claim(&query.graph, *node) {
                explanation
                    .wordings
                    .entry(node)
                    .or_insert_with(|| text.clone());
            }
        }
        explanation
    }

    /// One condition lowers to several conjuncts, such as that a value is known and that it is large.
    /// Of those that no earlier condition has, the last one stands for it.
    fn claim(&mut self, graph: &Graph, condition: NodeId) -> Option<NodeId> {
        let mut last = graph
            .operands_of(condition, &Prim::And)
            .is_none()
            .then_some(condition);
        let mut open = vec![condition];
        while let Some(node) = open.pop() {
            if self.worded.insert(node) {
                match graph.operands_of(node, &Prim::And) {
                    Some(parts) => open.extend(parts),
                    None => last = last.max(Some(node)),
                }
            }
        }
        last
    }

    fn worded_for(&self, rows: NodeId, description: String) -> String {
        match self.wordings.get(&rows) {
            Some(text) => format!("{description}, from `{text}`"),
            None => description,
        }
    }

    pub(crate) fn step_for(&mut self, rows: NodeId, step: String) {
        self.step(self.worded_for(rows, step));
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

    pub(crate) fn step(&mut self, step: String) {
        if let Some(steps) = self.pass().pipelines.last_mut() {
            steps.push(step);
        }
    }

    pub(crate) fn kernel(&mut self, graph: &Graph, phase: &Phase) {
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
        let work: Vec<String> = parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| counted(*count, noun))
            .collect();
        if !work.is_empty() {
            self.step(format!(
                "loop {}: {}",
                if count(Op::is_stateful) > 0 {
                    "in row order"
                } else {
                    "on any thread"
                },
                work.join(", ")
            ));
        }
        let mut conditions: Vec<&str> = phase
            .filter
            .iter()
            .filter_map(|conjunct| match self.wordings.get(conjunct) {
                Some(text) => Some(text.as_str()),
                None => {
                    (!self.worded.contains(conjunct)).then_some("the rows that a later step uses")
                }
            })
            .collect();
        conditions.dedup();
        if !conditions.is_empty() {
            self.step(format!("mask pushed down: {}", conditions.join("; ")));
        }
    }

    pub(crate) fn origin(
        &mut self,
        origin: &Origin,
        rows: NodeId,
        capacity: u64,
        resources: &Resources,
    ) {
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
                ..
            } => {
                let source = &resources.sources[*index];
                let names: Vec<&str> = columns
                    .iter()
                    .map(|&column| &*source.fields()[column].name)
                    .collect();
                let all = source.chunks();
                let rows: u64 = chunks
                    .iter()
                    .map(|&chunk| all[chunk].rows.end - all[chunk].rows.start)
                    .sum();
                let mut line = format!(
                    "{}\n  columns read: {}",
                    source.name(),
                    if names.is_empty() {
                        "none".to_owned()
                    } else {
                        names.join(", ")
                    }
                );
                line += &match source.declared_rows() {
                    Some(_) => {
                        format!("\n  rows read: at most {capacity}, which each run supplies")
                    }
                    None => format!("\n  rows read: {rows} of {}", source.row_count()),
                };
                if all.iter().any(|chunk| chunk.is_row_group) {
                    line += &format!("\n  row groups kept: {} of {}", chunks.len(), all.len());
                }
                line
            }
        };
        self.pass().origins.push(line);
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut number = 0;
        for pass in &self.passes {
            number += usize::from(!pass.is_finish);
            let title = if pass.is_finish {
                "finish".to_owned()
            } else {
                format!("pass {number}")
            };
            writeln!(f, "{title} over {}", pass.origins.join("\nthen over "))?;
            pass.pipelines
                .iter()
                .rev()
                .flatten()
                .try_for_each(|step| writeln!(f, "  {step}"))?;
        }
        Ok(())
    }
}

/// Every pipeline, step and kernel.
pub fn list_plan(plan: &Plan) -> String {
    let mut out = String::new();
    write_plan(plan, &mut out).expect("writing to a string cannot fail");
    out
}

fn write_plan(plan: &Plan, out: &mut String) -> fmt::Result {
    for (number, pass) in plan.passes.iter().enumerate() {
        writeln!(out, "trip {}", number + 1)?;
        for feed in &pass.feeds {
            let origin = match &feed.origin {
                Origin::Range(len) => format!("range of {len}"),
                Origin::Source { index, columns, .. } => {
                    format!(
                        "columns {columns:?} of {}",
                        plan.resources.sources[*index].name()
                    )
                }
                Origin::Stored { lanes, .. } => format!("{lanes:?}"),
            };
            writeln!(out, "  feed {origin} to pipeline {}", feed.pipeline.0)?;
        }
        for (number, pipeline) in pass.pipelines.iter().enumerate() {
            writeln!(
                out,
                "  pipeline {number}: buffers {:?}, the first {} given",
                pipeline.buffers, pipeline.given
            )?;
            for step in &pipeline.steps {
                match step {
                    Step::Kernel {
                        kernel,
                        state,
                        in_runs,
                    } => {
                        let bytes: Vec<u64> = state.iter().map(|block| block.slot_bytes).collect();
                        write!(
                            out,
                            "    kernel {} with slots of {bytes:?} bytes\n{}",
                            kernel.0, plan.kernels[kernel.0]
                        )?;
                        if let Some((kernel, _)) = in_runs {
                            write!(
                                out,
                                "    or, for groups in runs, kernel {}\n{}",
                                kernel.0, plan.kernels[kernel.0]
                            )?;
                        }
                    }
                    Step::Group(step) => {
                        writeln!(out, "    group {:?} into {:?}", step.keys, step.ids)?
                    }
                    Step::Lookup {
                        index, keys, ids, ..
                    } => writeln!(out, "    look up {keys:?} in {index:?} into {ids:?}")?,
                    Step::Search {
                        sorted,
                        keys,
                        counts,
                        ..
                    } => writeln!(out, "    search {sorted:?} for {keys:?} into {counts:?}")?,
                    Step::Recall { rows, values, .. } => {
                        writeln!(out, "    recall {values:?} for a window of {rows}")?
                    }
                    Step::Trailing {
                        fraction,
                        values,
                        results,
                        ..
                    } => writeln!(
                        out,
                        "    trailing quantile {fraction:?} of {values:?} into {results:?}"
                    )?,
                    Step::Forward { rows, child, .. } => writeln!(
                        out,
                        "    forward {:?} to pipeline {}",
                        rows.buffers, child.0
                    )?,
                    Step::Sort(step) => writeln!(
                        out,
                        "    store {:?} by {} keys, keep {:?}",
                        step.rows.buffers,
                        step.descending.len(),
                        step.keep
                    )?,
                    Step::Quantile(step) => writeln!(
                        out,
                        "    quantiles {:?} of {:?}",
                        step.results, step.rows.buffers
                    )?,
                    Step::Collect(step) => writeln!(
                        out,
                        "    collect {:?} for {:?}",
                        step.rows.buffers, step.routine
                    )?,
                    Step::Output { output, .. } => writeln!(out, "    output {output}")?,
                }
            }
        }
    }
    Ok(())
}
