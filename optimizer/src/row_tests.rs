//! Finds the tests of single columns that every row of a source must pass, and the one that the source should apply itself.

use crate::planner::Planner;
use crate::work::Work;
use flux_ir::{
    Bits, Graph, Limit, NodeId, Op, Passing, Prim, RowTest, Scalars, Source, Ty, View, footprint,
};
use std::ops::Range;

/// With a test that passes more of the rows, picking those out costs more than reading all.
const MAX_SIEVED_SHARE: f64 = 0.7;

/// The guess where the planner has made none.
const UNKNOWN_SHARE: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
struct Input {
    column: usize,
    leaf: usize,
}

enum Kept {
    Between(i64, i64),
    Codes(Vec<Bits>),
    Keys {
        groups: NodeId,
        lane: usize,
        through: Option<NodeId>,
        is_whole_key: bool,
    },
}

struct Candidate {
    input: Input,
    kept: Kept,
    /// The conditions that hold wherever it does.
    implies: Vec<NodeId>,
    /// The conditions that hold wherever it is known to matter.
    needs: Vec<NodeId>,
    share: f64,
}

#[derive(Default)]
pub struct RowTests {
    pub tests: Vec<RowTest>,
    pub sieve: Option<Sieve>,
    /// The source's chunks outside this have no row that passes.
    pub chunks: Option<Range<usize>>,
}

pub struct Sieve {
    /// Its place among the tests.
    pub test: usize,
    pub column: usize,
    /// The conditions that hold in every row that it passes.
    pub settled: Vec<NodeId>,
}

/// The `Lookup` whose success the condition tests.
pub fn tested_lookup(graph: &Graph, condition: NodeId) -> Option<NodeId> {
    match graph.operands_of(condition, &Prim::Le)? {
        &[NodeId::ZERO, lookup] if graph[lookup].op == Op::Lookup => Some(lookup),
        _ => None,
    }
}

fn input(graph: &Graph, node: NodeId) -> Option<Input> {
    match graph[node].op {
        Op::Input {
            column,
            leaf,
            valid: false,
        } => Some(Input {
            column: column as usize,
            leaf: leaf as usize,
        }),
        _ => None,
    }
}

/// The input that indexes some constants, and those.
fn through(graph: &Graph, node: NodeId) -> Option<(Input, NodeId, &[Bits])> {
    let View::Gather { stored, index } = graph[node].view() else {
        return None;
    };
    let Op::Literal(cells) = &graph[stored].op else {
        return None;
    };
    Some((input(graph, index)?, stored, cells))
}

fn comparison(graph: &Graph, condition: NodeId) -> Option<(Input, Kept)> {
    let (prim, &[a, b]) = graph.as_applied(condition)? else {
        return None;
    };
    let side = |value: NodeId, limit: NodeId| {
        Some((
            input(graph, value).filter(|_| graph.ty(value) == Ty::Int)?,
            graph.as_const(limit)?.int(),
        ))
    };
    let (input, low, high) = match (prim, side(a, b), side(b, a)) {
        (Prim::Eq, Some((input, only)), _) | (Prim::Eq, _, Some((input, only))) => {
            (input, only, only)
        }
        (Prim::Le, Some((input, high)), _) => (input, i64::MIN, high),
        (Prim::Lt, Some((input, high)), _) => (input, i64::MIN, high.checked_sub(1)?),
        (Prim::Le, _, Some((input, low))) => (input, low, i64::MAX),
        (Prim::Lt, _, Some((input, low))) => (input, low.checked_add(1)?, i64::MAX),
        _ => return None,
    };
    Some((input, Kept::Between(low, high)))
}

/// The chunks of an ascending column that may have a cell from `low` to `high`, found by two searches.
fn chunks_between(source: &dyn Source, column: usize, low: i64, high: i64) -> Range<usize> {
    let chunks = source.chunks();
    let count = |is_before: &dyn Fn(i128, i128) -> bool| {
        chunks.partition_point(|chunk| {
            match source
                .bounds(chunks.element_offset(chunk).unwrap_or_default(), column, 0)
                .and_then(|bounds| bounds.range)
            {
                Some((Limit::Whole(least), Limit::Whole(most))) => is_before(least, most),
                _ => unreachable!("each chunk of an ascending column has its bounds"),
            }
        })
    };
    count(&|_, most| most < i128::from(low))..count(&|least, _| least <= i128::from(high))
}

impl Planner {
    fn candidates(&self, conditions: &[NodeId]) -> Vec<Candidate> {
        let graph = &self.query.graph;
        let mut found = Vec::<Candidate>::new();
        for &condition in conditions {
            let share = self
                .shares
                .get(&condition)
                .copied()
                .unwrap_or(UNKNOWN_SHARE);
            if let Some(View::Lookup { groups, probe }) =
                tested_lookup(graph, condition).map(|lookup| graph[lookup].view())
            {
                let is_whole_key = probe.keys.len() == 1;
                for (lane, &key) in probe.keys.iter().enumerate() {
                    let widened = graph.operand_of(key, &Prim::Widen);
                    let direct = input(graph, widened.unwrap_or(key)).map(|input| (input, None));
                    let coded = through(graph, key)
                        .filter(|_| is_whole_key)
                        .map(|(input, keys, _)| (input, Some(keys)));
                    found.extend(direct.or(coded).map(|(input, through)| {
                        let is_whole_key =
                            is_whole_key && (through.is_some() || graph.ty(key) == Ty::Int);
                        Candidate {
                            input,
                            kept: Kept::Keys {
                                groups,
                                lane,
                                through,
                                is_whole_key,
                            },
                            implies: Vec::new(),
                            needs: graph.conjuncts(probe.mask),
                            share,
                        }
                    }));
                }
                continue;
            }
            let flags = through(graph, condition)
                .map(|(input, _, flags)| (input, Kept::Codes(flags.to_vec())));
            let Some((input, kept)) = flags.or_else(|| comparison(graph, condition)) else {
                continue;
            };
            let is_alike = |own: &&mut Candidate| {
                own.input == input
                    && std::mem::discriminant(&own.kept) == std::mem::discriminant(&kept)
            };
            let Some(own) = found.iter_mut().find(is_alike) else {
                found.push(Candidate {
                    input,
                    kept,
                    implies: vec![condition],
                    needs: Vec::new(),
                    share,
                });
                continue;
            };
            own.implies.push(condition);
            own.share *= share;
            match (&mut own.kept, kept) {
                (Kept::Between(low, high), Kept::Between(other_low, other_high)) => {
                    (*low, *high) = (other_low.max(*low), other_high.min(*high))
                }
                (Kept::Codes(flags), Kept::Codes(others)) => {
                    flags.truncate(others.len());
                    flags
                        .iter_mut()
                        .zip(others)
                        .for_each(|(flag, other)| flag.0 &= other.0);
                }
                _ => unreachable!("they are alike"),
            }
        }
        for own in &mut found {
            if let Kept::Codes(flags) = &own.kept {
                own.share = flags.iter().filter(|flag| flag.bool()).count() as f64
                    / flags.len().max(1) as f64;
            }
        }
        found
    }

    /// `conditions` must all hold for one of the `rows` to affect any of the `work`.
    pub fn row_tests(&mut self, rows: NodeId, conditions: &[NodeId], work: &[Work]) -> RowTests {
        let mut found = RowTests::default();
        let Op::Source { index, .. } = self.query.graph[rows].op else {
            return found;
        };
        let source = self.plan.resources.sources[index as usize].clone();
        if !self.options.optimize || source.chunks().is_empty() {
            return found;
        }
        let mut best = MAX_SIEVED_SHARE;
        let can_pick_all = work.iter().all(|node| !matches!(self.query.graph[node.id].op, Op::Input { column, .. } if !source.can_pick(column as usize)));
        for Candidate {
            input: Input { column, leaf },
            kept,
            mut implies,
            needs,
            mut share,
        } in self.candidates(conditions)
        {
            let graph = &mut self.query.graph;
            // A sieve passes no `na`, so the conditions must not either.
            let valid = graph.add(
                Op::Input {
                    column: column as u32,
                    leaf: leaf as u32,
                    valid: true,
                },
                Ty::Bool,
                &[rows],
            );
            let drops_na = !source.fields()[column].nullable
                || conditions.contains(&valid)
                || needs.contains(&valid);
            let can_sieve = can_pick_all
                && !matches!(
                    kept,
                    Kept::Keys {
                        is_whole_key: false,
                        ..
                    }
                );
            if !drops_na || !(can_sieve || source.bounds(0, column, leaf).is_some()) {
                continue;
            }
            let passing = match kept {
                Kept::Between(low, high) => {
                    if source.is_known_to_ascend(column) {
                        let own = chunks_between(&*source, column, low, high);
                        found.chunks = Some(found.chunks.map_or(own.clone(), |other| {
                            own.start.max(other.start)..own.end.min(other.end)
                        }));
                        // It passes the chunks that are left nearly whole, which is quick, but any other test has more to drop.
                        share = MAX_SIEVED_SHARE;
                    }
                    Passing::Between(low, high)
                }
                Kept::Codes(flags) => {
                    let flags = graph.add(Op::Literal(flags.into()), Ty::Bool, &[]);
                    Passing::Codes(self.stored(flags))
                }
                Kept::Keys {
                    groups,
                    lane,
                    through,
                    ..
                } => {
                    let codes = through.map_or(0, |keys| {
                        if let Op::Literal(keys) = &graph[keys].op {
                            keys.len() as u64
                        } else {
                            0
                        }
                    });
                    self.memory.for_pass(
                        "key filters",
                        footprint::key_ranges_bytes(graph.capacity(groups).rows()) + 18 * codes,
                    );
                    Passing::Keys {
                        index: self.index(groups),
                        lane,
                        through: through.map(|keys| self.stored(keys)),
                    }
                }
            };
            if source.is_indexed(column) {
                share /= footprint::ROWS_PER_LISTED as f64;
            }
            if can_sieve && share <= best {
                best = share;
                implies.push(valid);
                found.sieve = Some(Sieve {
                    test: found.tests.len(),
                    column,
                    settled: implies,
                });
            }
            found.tests.push(RowTest {
                column,
                leaf,
                passing,
            });
        }
        found
    }
}
