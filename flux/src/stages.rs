//! Takes a logical plan through the planner, lowering and the optimizer, to the fastest plan that the budget allows.

use crate::query::limit;
use flux_ir::Diagnostic;
use flux_logical::Query;
use flux_optimizer::{Effort, Planned};
use flux_planner::Extra;

/// A stage of the compiler. Its text is for people to read, and may change between releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The syntax tree.
    Ast,
    /// The logical plan: what the program computes, with what is known of each set of rows.
    Logical,
    /// The graph.
    Ir,
    /// The passes, with their kernels.
    Plan,
    /// Each kernel in Cranelift's IR.
    Clif,
    /// Each kernel in this machine's instructions.
    Asm,
}

pub(crate) struct Stages {
    pub planned: Planned,
    pub effort: Effort,
    /// The text of the stage that was asked for, if it comes before the plan.
    pub shown: Option<String>,
}

pub(crate) struct Options {
    pub optimizer: flux_optimizer::Options,
    pub error_seed: Option<u64>,
    pub budget: Option<u64>,
    pub show: Option<Stage>,
}

impl Stages {
    /// A plan that holds more than the program asks for must leave half of the budget for threads and the
    /// writer. Failing that, the one with the least memory is taken, so that planning refuses no query.
    pub fn new(mut query: Query, options: &Options) -> Result<Stages, Diagnostic> {
        // Planning only adds nodes, so a copy of the roots is enough to start again.
        let plan = std::mem::take(&mut query.plan);
        let written = query.clone();
        query.plan = plan;
        let mut tried = Vec::new();
        for extra in [Extra::Results, Extra::Tables, Extra::Nothing] {
            let holds_more = options.optimizer.optimize
                && flux_planner::plan(
                    &mut query,
                    flux_planner::Options {
                        extra,
                        error_seed: options.error_seed,
                    },
                );
            let stages = Stages::after_planner(&query, options)?;
            if !holds_more || stages.planned.memory.least_bytes() <= limit(options.budget) / 2 {
                if tried.is_empty() {
                    return Ok(stages);
                }
                tried.push(stages);
                break;
            }
            tried.push(stages);
            query = Query {
                plan: query.plan,
                ..written.clone()
            };
        }
        Ok(tried
            .into_iter()
            .min_by_key(|stages| stages.planned.memory.least_bytes())
            .expect("a plan was tried"))
    }

    fn after_planner(logical: &Query, options: &Options) -> Result<Stages, Diagnostic> {
        let mut graph = flux_lowering::lower(logical);
        if options.optimizer.optimize {
            flux_optimizer::optimize(&mut graph);
        }
        Ok(Stages {
            effort: Effort::of(&graph),
            shown: match options.show {
                Some(Stage::Logical) => Some(logical.to_string()),
                Some(Stage::Ir) => Some(graph.to_string()),
                _ => None,
            },
            planned: flux_optimizer::plan(graph, options.optimizer)?,
        })
    }
}
