//! Builds each pass's tree of pipelines, and finds where its rows come from.

use crate::explain::Explanation;
use crate::limits::recursing;
use crate::memory::{FeedMemory, MemoryPlan};
use crate::pipeline::{Demand, Forward, PlannedPipeline};
use crate::planner::Planner;
use crate::schedule::{expanded_where, rows_of, schedule};
use flux_ir::*;
use std::collections::BTreeMap;

pub struct Planned {
    pub plan: Plan,
    pub memory: MemoryPlan,
    pub outputs: Vec<OutputSize>,
    pub explanation: Explanation,
}

impl Planner {
    pub fn plan(mut self) -> Result<Planned, Diagnostic> {
        for tasks in schedule(&mut self.query) {
            self.plan.passes.push(Pass {
                feeds: Vec::new(),
                pipelines: Vec::new(),
            });
            self.memory.begin_pass();
            self.explanation.begin_pass();
            let mut demands = BTreeMap::<NodeId, Vec<Demand>>::new();
            for task in tasks {
                demands
                    .entry(rows_of(&self.query, task))
                    .or_default()
                    .push(Demand::Task(task));
            }
            let may_stop = demands.len() == 1;
            self.tree(demands, may_stop);
            self.explanation
                .end_pass(self.plan.passes.last().is_some_and(Pass::is_finish));
        }
        self.memory.finish(&self.plan);
        match self.text.failure {
            Some(failure) => Err(failure),
            None => Ok(Planned {
                plan: self.plan,
                memory: self.memory,
                outputs: self.outputs,
                explanation: self.explanation,
            }),
        }
    }

    /// Plans the pipelines from the leaves up, since each tells its parent what to send it.
    fn tree(&mut self, mut demands: BTreeMap<NodeId, Vec<Demand>>, may_stop: bool) {
        while let Some((rows, own)) = demands.pop_last() {
            let planned = self.pipeline(rows, own, may_stop);
            let graph = &self.query.graph;

            let carried = |side: usize| {
                planned
                    .given
                    .iter()
                    .filter_map(|&node| graph[node].carried(side))
                    .collect()
            };
            match graph[rows].view() {
                View::Expand {
                    rows: parent,
                    count,
                } => {
                    let forward = Forward {
                        child: planned.id,
                        rows,
                        mask: expanded_where(graph, count),
                        values: carried(0),
                        times: Some(count),
                    };
                    demands
                        .entry(parent)
                        .or_default()
                        .push(Demand::Forward(forward));
                }
                View::Concat { sides } => {
                    let forwards = [0, 1].map(|side| Forward {
                        child: planned.id,
                        rows,
                        mask: sides[side].mask,
                        values: carried(side),
                        times: None,
                    });
                    for (forward, MaskedRows { rows: parent, .. }) in
                        forwards.into_iter().zip(sides)
                    {
                        recursing(|| {
                            self.tree([(parent, vec![Demand::Forward(forward)])].into(), may_stop)
                        });
                    }
                }
                _ => self.feed(rows, &planned),
            }
        }
    }

    fn feed(&mut self, rows: NodeId, planned: &PlannedPipeline) {
        let morsel_rows = self.pass().pipelines[planned.id.0].morsel_rows;
        let capacity = self.query.graph.capacity(rows).rows();
        let mut memory = FeedMemory {
            chunks: capacity.div_ceil(morsel_rows as u64),
            morsels_per_chunk: 1,
            ..Default::default()
        };
        let origin = match self.query.graph[rows].op.clone() {
            Op::Source { index, .. } => self.source_origin(
                (index as usize, capacity),
                planned,
                morsel_rows,
                &mut memory,
            ),
            Op::Range(len) => Origin::Range(len),
            op => {
                let length = self.query.graph.length(rows);
                let lanes = planned
                    .given
                    .iter()
                    .map(|&node| self.stored(node))
                    .collect();
                Origin::Stored {
                    length: self.stored(length),
                    lanes,
                    is_groups: matches!(op, Op::Groups { .. }),
                }
            }
        };
        self.explanation
            .origin(&origin, rows, capacity, &self.plan.resources);
        self.pass().feeds.push(Feed {
            origin,
            pipeline: planned.id,
            capacity,
            morsels_per_chunk: memory.morsels_per_chunk,
        });
        self.memory.feed(memory, planned.id);
    }

    fn source_origin(
        &mut self,
        (index, capacity): (usize, u64),
        planned: &PlannedPipeline,
        morsel_rows: usize,
        memory: &mut FeedMemory,
    ) -> Origin {
        let key_filters = self.key_filters(index, &planned.masks);
        let graph = &self.query.graph;
        let source = &self.plan.resources.sources[index];
        let input = |node: &NodeId| match graph[*node].op {
            Op::Input {
                column,
                leaf,
                valid,
            } => SourceLane {
                column: column as usize,
                leaf: leaf as usize,
                valid,
                is_late: planned.late.contains(node),
            },
            _ => unreachable!("a source gives only its inputs"),
        };
        let lanes: Vec<SourceLane> = planned.given.iter().map(input).collect();
        let mut columns: Vec<usize> = lanes.iter().map(|lane| lane.column).collect();
        columns.sort_unstable();
        columns.dedup();

        let chunks = match self.options.optimize {
            true => crate::prune::kept_chunks(graph, &**source, &planned.masks),
            false => (0..source.chunks().len()).collect(),
        };
        let longest_chunk = chunks
            .iter()
            .map(|&chunk| &source.chunks()[chunk].rows)
            .map(|rows| rows.end - rows.start)
            .max();
        let (longest_chunk, chunk_count) = match source.declared_rows() {
            Some(_) => (capacity.min(SLICE_ROWS as u64), capacity),
            None => (longest_chunk.unwrap_or(1), chunks.len() as u64),
        };
        let morsels_per_chunk = footprint::Lookahead::morsels_in(longest_chunk, morsel_rows as u64);
        let [lone_reader, reader_ahead] = [1, morsels_per_chunk].map(|morsels| {
            source.reader_bytes(&chunks, &columns, morsel_rows, morsels * morsel_rows as u64)
        });
        *memory = FeedMemory {
            chunks: chunk_count,
            morsels_per_chunk,
            lone_reader,
            reader_ahead,
            name: source.name().to_owned(),
        };
        Origin::Source {
            index,
            columns,
            lanes,
            chunks,
            key_filters,
            capacity,
        }
    }
}
