//! Lowers the as-of join to a cursor into the stored right side, which moves as the left side streams past.

use crate::context::{Lowering, Pairing, Rows};
use crate::groups::Runs;
use flux_ir::{Comparison, Flow, NodeId, Op, Prim, Role, Scalars, SiteId, Ty};
use flux_logical::{AsOfJoin, Direction, RelId, Steps};

/// The right side as one left row sees it.
struct Search {
    flow: Flow,
    key: NodeId,
    /// Stored.
    right_keys: NodeId,
    start: NodeId,
    len: NodeId,
    max_len: u64,
    /// Keys that fall end the run before the search sees them.
    is_ordered: bool,
}

/// A right row that may be the match.
struct Candidate {
    index: NodeId,
    exists: NodeId,
}

impl Lowering<'_> {
    pub fn asof_join(&mut self, id: RelId, join: &AsOfJoin) -> Rows {
        if let Some(rows) = join.is_merge.then(|| self.merge_join(id, join)).flatten() {
            return rows;
        }
        let left = self.relation(join.left);
        let capacity = self.plan.capacity(join.right);
        let [key, right_key] = [join.on.left, join.on.right].map(|key| self.key(key));
        let [known, right_known] = [key, right_key].map(|key| self.known(key));
        let right = self.masked(self.relation(join.right), right_known);
        let mut flow = self.masked(left, known).flow();
        let mut right_flow = right.flow();
        if !join.by.is_empty() {
            let probe = self.probe(left, right, &join.by, capacity);
            let mask = self.all([flow.mask, probe.left_known, probe.found]);
            flow = Flow {
                rows: left.rows,
                groups: probe.right.groups,
                group: probe.group,
                mask,
            };
            right_flow = probe.right;
        }
        let [right_key, right_violates] = self
            .unsaved(|lowering| lowering.ascending(right_flow, right_key.value, join.right_order));
        let Runs { stored, start, len } = self.runs(right_flow, capacity);
        let [start, len] =
            [start, len].map(|of_group| self.value_at(flow.groups, of_group, flow.group));
        let [key, left_violates] = self.ascending(flow, key.value, join.left_order);
        let search = Search {
            flow,
            key,
            right_keys: self.carry(stored, &[right_key]),
            start,
            len,
            max_len: capacity.rows(),
            is_ordered: !self.is_silent(join.left_order),
        };
        let Candidate { index, exists } = match join.direction {
            Direction::Backward => self.candidate(&search, true, join.is_strict),
            Direction::Forward => self.candidate(&search, false, join.is_strict),
            Direction::Nearest => self.nearest(&search, join.is_strict),
        };
        self.pairings.insert(
            id,
            Pairing {
                paired: left.rows,
                stored,
                index,
                found: exists,
                most_matches: NodeId::ZERO,
                checked_key: Some([self.value(join.on.right.value), right_key]),
                left_violates,
                right_violates,
            },
        );
        left
    }

    /// The key, after the fault at `site` where it is below the one before. Also whether it is.
    fn ascending(&mut self, flow: Flow, key: NodeId, site: SiteId) -> [NodeId; 2] {
        let [previous, is_later] = self.previous(flow, key);
        let falls = self.ordered(Comparison::Less, key, previous);
        let failed = self.all([flow.mask, is_later, falls]);
        [
            self.raise_at(key, failed, site, flow.rows, &[key, previous]),
            failed,
        ]
    }

    /// How many of the row's right keys lie before its own key. The equal ones count if `passes_equal`.
    fn passed(&mut self, search: &Search, passes_equal: bool) -> NodeId {
        let Search {
            flow,
            key,
            right_keys,
            ..
        } = *search;
        if search.is_ordered
            && !flow.is_grouped()
            && self.ty(right_keys) == Ty::Int
            && self.is_stored(right_keys)
            && !self.is_single(right_keys)
        {
            return self.add(
                Op::Search { passes_equal },
                Ty::Int,
                &[right_keys, flow.rows, flow.mask, key],
            );
        }
        let (passes, role) = match passes_equal {
            true => (Comparison::LessOrEqual, Role::CursorBefore),
            false => (Comparison::Less, Role::CursorAfter),
        };
        self.running(flow, role, Op::Part, NodeId::ZERO, |graph, passed| {
            let advance = Steps::new(graph, &[passed], |graph, cursor| {
                let index = graph.op2(Prim::Add, search.start, cursor[0]);
                let next_key = graph.gather(right_keys, index);
                let tests = [
                    graph.op2(Prim::Lt, cursor[0], search.len),
                    graph.ordered(passes, next_key, key),
                ];
                vec![
                    graph.all(tests),
                    graph.apply_with(Prim::Add, cursor[0], 1),
                    NodeId::TRUE,
                ]
            });
            let cursor = graph.repeat(
                advance.binder,
                search.max_len,
                &advance.inits,
                &advance.nexts,
            );
            graph.lane(Op::Part, cursor, 0)
        })
    }

    fn candidate(&mut self, search: &Search, is_backward: bool, is_strict: bool) -> Candidate {
        let passed = self.passed(search, is_backward != is_strict);
        let offset = self.apply_with(Prim::Sub, passed, i64::from(is_backward));
        let exists = match is_backward {
            true => self.op2(Prim::Lt, NodeId::ZERO, passed),
            false => self.op2(Prim::Lt, passed, search.len),
        };
        Candidate {
            index: self.op2(Prim::Add, search.start, offset),
            exists: self.and(search.flow.mask, exists),
        }
    }

    fn nearest(&mut self, search: &Search, is_strict: bool) -> Candidate {
        let [before, after] =
            [true, false].map(|is_backward| self.candidate(search, is_backward, is_strict));
        let [earlier, later] =
            [&before, &after].map(|own| self.gather(search.right_keys, own.index));
        let behind = self.distance(search.key, earlier);
        let ahead = self.distance(later, search.key);
        let is_closer = self.ordered(Comparison::Less, ahead, behind);
        let is_closer = self.and(after.exists, is_closer);
        let stays = self.and_not(before.exists, is_closer);
        Candidate {
            index: self.select(stays, before.index, after.index),
            exists: self.or(before.exists, after.exists),
        }
    }

    /// Something that orders as the distance does.
    pub fn distance(&mut self, greater: NodeId, lesser: NodeId) -> NodeId {
        let lowest = match self.ty(greater) {
            Ty::Float => return self.op2(Prim::FSub, greater, lesser),
            Ty::Int => i64::MIN.into(),
            Ty::Wide => i128::MIN,
            // Only a column that is all `na` has no type of its own, and nothing matches it.
            Ty::Bool | Ty::Text => return NodeId::ZERO,
        };
        // The difference always fits unsigned, and adding the lowest number makes a signed comparison order it so.
        let difference = self.op2(Prim::Sub, greater, lesser);
        self.apply_with(Prim::Add, difference, lowest)
    }
}
