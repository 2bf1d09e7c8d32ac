//! Describes a plan: in words for `explain`, and in full for `--emit plan`.

use crate::phases::Phase;
use flux_ir::{Graph, NodeId, Op, Origin, Plan, Prim, Resources, Step};
use std::fmt::{self, Write};

const MAX_SPELLED_DEPTH: usize = 5;

#[derive(Default)]
struct PassNotes {
    origins: Vec<String>,
    /// The steps of each pipeline, children before parents.
    pipelines: Vec<Vec<String>>,
    is_finish: bool,
}

#[derive(Default)]
pub struct Explanation(Vec<PassNotes>);

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Explanation {
    fn pass(&mut self) -> &mut PassNotes {
        self.0.last_mut().expect("planning happens within a pass")
    }

    pub(crate) fn begin_pass(&mut self) {
        self.0.push(PassNotes::default());
    }

    pub(crate) fn end_pass(&mut self, is_finish: bool) {
        self.pass().is_finish = is_finish;
    }

    pub(crate) fn begin_pipeline(&mut self) {
        self.pass().pipelines.push(Vec::new());
    }

    pub(crate) fn step(&mut self, step: String) {
        self.pass().pipelines.last_mut().into_iter().for_each(|steps| steps.push(step.clone()));
    }

    pub(crate) fn kernel(&mut self, graph: &Graph, phase: &Phase) {
        let count = |is_one: fn(&Op) -> bool| phase.computed.iter().filter(|&&node| is_one(&graph[node].op)).count();
        let parts = [
            (count(|op| matches!(op, Op::Apply(_) | Op::Gather | Op::Loop { .. } | Op::Check)), "operation"),
            (count(|op| matches!(op, Op::Recurrence { .. } | Op::Delay(_))), "running state"),
            (count(|op| matches!(op, Op::Window { .. } | Op::Sliding { .. })), "window"),
        ];
        let work: Vec<String> =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun)).collect();
        if !work.is_empty() {
            self.step(format!(
                "loop {}: {}",
                if count(Op::is_stateful) > 0 { "in row order" } else { "on any thread" },
                work.join(", ")
            ));
        }
        if !phase.filter.is_empty() {
            let conditions: Vec<String> = phase.filter.iter().map(|&conjunct| spell(graph, conjunct, 0)).collect();
            self.step(format!("mask pushed down: {}", conditions.join(" and ")));
        }
    }

    pub(crate) fn origin(&mut self, origin: &Origin, capacity: u64, resources: &Resources) {
        let line = match origin {
            Origin::Range(1) => "the single values".to_owned(),
            Origin::Range(len) => format!("{len} rows that are written in the program"),
            Origin::Stored { is_groups: true, .. } => format!("at most {capacity} groups"),
            Origin::Stored { .. } => format!("at most {capacity} stored rows"),
            Origin::Source { index, columns, chunks, .. } => {
                let source = &resources.sources[*index];
                let names: Vec<&str> = columns.iter().map(|&column| &*source.fields()[column].name).collect();
                let all = source.chunks();
                let rows: u64 = chunks.iter().map(|&chunk| all[chunk].rows.end - all[chunk].rows.start).sum();
                let mut line = format!(
                    "{}\n  columns read: {}",
                    source.name(),
                    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
                );
                line += &format!("\n  rows read: {rows} of {}", source.row_count());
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
        for pass in &self.0 {
            number += usize::from(!pass.is_finish);
            let title = if pass.is_finish { "finish".to_owned() } else { format!("pass {number}") };
            writeln!(f, "{title} over {}", pass.origins.join("\nthen over "))?;
            pass.pipelines.iter().rev().flatten().try_for_each(|step| writeln!(f, "  {step}"))?;
        }
        Ok(())
    }
}

/// A condition, roughly as the user wrote it.
fn spell(graph: &Graph, id: NodeId, depth: usize) -> String {
    let part = |at: usize| spell(graph, graph[id].operands[at], depth + 1);
    let infix = |sign: &str| {
        if depth == 0 { format!("{} {sign} {}", part(0), part(1)) } else { format!("({} {sign} {})", part(0), part(1)) }
    };
    match &graph[id].op {
        Op::Const(_) => graph.spell_const(id).unwrap_or_default(),
        Op::Input { column, valid, .. } => {
            let Op::Source { index, .. } = graph[graph[id].operands[0]].op else { return String::new() };
            let name = &graph.resources.sources[index as usize].fields()[*column as usize].name;
            if *valid { format!("not isNa({name})") } else { name.to_string() }
        }
        Op::Position => "row".to_owned(),
        Op::Length => "rows".to_owned(),
        Op::Lookup => "match".to_owned(),
        Op::Check | Op::Apply(Prim::While | Prim::IntToFloat | Prim::Widen) if depth < MAX_SPELLED_DEPTH => part(0),
        Op::Apply(prim) if depth < MAX_SPELLED_DEPTH => match prim {
            Prim::And => infix("and"),
            Prim::Or => infix("or"),
            Prim::Not => format!("not {}", part(0)),
            Prim::IsNan => format!("isNa({})", part(0)),
            Prim::Eq | Prim::FEq => infix("=="),
            Prim::Lt | Prim::FLt => infix("<"),
            Prim::Le | Prim::FLe => infix("<="),
            Prim::Add | Prim::FAdd => infix("+"),
            Prim::Sub | Prim::FSub => infix("-"),
            Prim::Mul | Prim::FMul | Prim::DecimalMul => infix("*"),
            Prim::FDiv => infix("/"),
            _ => {
                let operands: Vec<String> = (0..graph[id].operands.len().min(3)).map(part).collect();
                format!("{}({})", prim.to_string().trim_start_matches("call "), operands.join(", "))
            }
        },
        _ => "…".to_owned(),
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
                    format!("columns {columns:?} of {}", plan.resources.sources[*index].name())
                }
                Origin::Stored { lanes, .. } => format!("{lanes:?}"),
            };
            writeln!(out, "  feed {origin} to pipeline {}", feed.pipeline.0)?;
        }
        for (number, pipeline) in pass.pipelines.iter().enumerate() {
            writeln!(out, "  pipeline {number}: buffers {:?}, the first {} given", pipeline.buffers, pipeline.given)?;
            for step in &pipeline.steps {
                match step {
                    Step::Kernel { kernel, state } => {
                        let bytes: Vec<u64> = state.iter().map(|block| block.slot_bytes).collect();
                        write!(
                            out,
                            "    kernel {} with slots of {bytes:?} bytes\n{}",
                            kernel.0, plan.kernels[kernel.0]
                        )?;
                    }
                    Step::Group(step) => writeln!(out, "    group {:?} into {:?}", step.keys, step.ids)?,
                    Step::Lookup { index, keys, ids, .. } => {
                        writeln!(out, "    look up {keys:?} in {index:?} into {ids:?}")?
                    }
                    Step::Forward { rows, child, .. } => {
                        writeln!(out, "    forward {:?} to pipeline {}", rows.buffers, child.0)?
                    }
                    Step::Sort(step) => writeln!(
                        out,
                        "    store {:?} by {} keys, keep {:?}",
                        step.rows.buffers,
                        step.descending.len(),
                        step.keep
                    )?,
                    Step::Quantile(step) => {
                        writeln!(out, "    quantiles {:?} of {:?}", step.results, step.rows.buffers)?
                    }
                    Step::Output { output, .. } => writeln!(out, "    output {output}")?,
                }
            }
        }
    }
    Ok(())
}
