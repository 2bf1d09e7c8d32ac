//! Lowers joins on equal keys, and the cross join.
//!
//! The right side is grouped by key and stored. The left side streams past it.

use crate::context::{Lowering, Pairing, Rows};
use crate::rel::as_int;
use flux_ir::{Comparison, Flow, NodeId, Op, Prim, Scalars, Ty};
use flux_kinds::Capacity;
use flux_logical::{Join, JoinKey, JoinKind, Key, Rel, RelId, Side};

/// The left rows' look-up in the hash table of the right.
pub struct Probe {
    /// The right rows that have a key, grouped by it.
    pub right: Flow,
    /// The left rows that have a key.
    pub left_known: NodeId,
    /// The right group with each left row's key, or -1.
    pub group: NodeId,
    pub found: NodeId,
}

impl Lowering<'_> {
    /// Whether the key is not `na`.
    pub fn known(&mut self, key: Key<NodeId>) -> NodeId {
        if self.ty(key.value) != Ty::Float {
            return key.valid;
        }
        let is_nan = self.op1(Prim::IsNan, key.value);
        self.not(is_nan)
    }

    /// The rows that have all their keys, and the lanes of those keys.
    fn keyed(&mut self, mut rows: Rows, keys: &[JoinKey], side: Side) -> (Rows, Vec<NodeId>) {
        let mut lanes = Vec::new();
        for key in keys {
            let key = self.key(key.of(side));
            let known = self.known(key);
            rows = self.masked(rows, known);
            lanes.push(self.key_lane(Key {
                valid: NodeId::TRUE,
                ..key
            }));
        }
        (rows, lanes)
    }

    /// `capacity` is the right side's.
    pub fn probe(
        &mut self,
        left: Rows,
        right: Rows,
        keys: &[JoinKey],
        capacity: Capacity,
    ) -> Probe {
        let (left, left_lanes) = self.keyed(left, keys, Side::Left);
        let (right, right_lanes) = self.keyed(right, keys, Side::Right);
        let right = self.unsaved(|lowering| lowering.group_freely(right, &right_lanes, capacity));
        let group = self.look_up(right.groups, left, &left_lanes);
        Probe {
            right,
            left_known: left.mask,
            group,
            found: self.op2(Prim::Le, NodeId::ZERO, group),
        }
    }

    fn look_up(&mut self, groups: NodeId, rows: Rows, lanes: &[NodeId]) -> NodeId {
        self.add(
            Op::Lookup,
            Ty::Int,
            &[&[groups, rows.rows, rows.mask], lanes].concat(),
        )
    }

    pub fn semi_join(
        &mut self,
        left: RelId,
        right: RelId,
        keys: &[JoinKey],
        is_anti: bool,
    ) -> Rows {
        let left = self.relation(left);
        let found = self
            .probe(left, self.relation(right), keys, self.plan.capacity(right))
            .found;
        let is_kept = if is_anti { self.not(found) } else { found };
        self.masked(left, is_kept)
    }

    pub fn cross_join(&mut self, id: RelId, left: RelId, right: RelId) -> Rows {
        let runs = self.runs(self.relation(right).flow(), self.plan.capacity(right));
        let joined = self.expand(self.relation(left), runs.len, self.plan.capacity(id));
        let pairing = Pairing {
            paired: joined.rows,
            stored: runs.stored,
            index: self.add(Op::Repeat, Ty::Int, &[joined.rows]),
            found: NodeId::TRUE,
            checked_key: None,
            left_violates: NodeId::FALSE,
            right_violates: NodeId::FALSE,
        };
        self.pairings.insert(id, pairing);
        joined
    }

    pub fn join(&mut self, id: RelId, join: &Join) -> Rows {
        let left = self.relation(join.left);
        let right = self.relation(join.right);
        let probe = self.probe(left, right, &join.keys, self.plan.capacity(join.right));
        let (joined, pairing) = match join.fanout.limit {
            1 => self.join_in_place(join, &probe),
            _ => self.join_by_repeating(join, &probe),
        };
        self.pairings.insert(id, pairing);
        if join.kind != JoinKind::Full {
            return joined;
        }
        // Left rows are grouped by the right group that they found, so memory stays that of the right side.
        let matched = Rows {
            mask: probe.found,
            ..left
        };
        let capacity = self.plan.capacity(join.right);
        let met = self.unsaved(|lowering| lowering.group_freely(matched, &[probe.group], capacity));
        let meeting = self.look_up(
            met.groups,
            Rows {
                mask: probe.right.mask,
                ..right
            },
            &[probe.right.group],
        );
        let never_met = self.op2(Prim::Lt, meeting, NodeId::ZERO);
        let unmatched = self.masked(right, never_met);
        self.concat(id, joined, unmatched)
    }

    /// `value`, after the report for a left row with more than the fan-out's `matches`. Also whether it has.
    fn within_fanout(&mut self, join: &Join, matches: NodeId, value: NodeId) -> [NodeId; 2] {
        let most = self.int(as_int(join.fanout.limit));
        let too_many = self.op2(Prim::Lt, most, matches);
        let keys = Vec::from_iter(join.keys.iter().map(|key| self.value(key.left.value)));
        let rows = self.relation(join.left).rows;
        [
            self.raise_at(value, too_many, join.fanout.site, rows, &keys),
            too_many,
        ]
    }

    /// No left row repeats, so the join only masks. Each key's first right row is stored at its group's number.
    fn join_in_place(&mut self, join: &Join, probe: &Probe) -> (Rows, Pairing) {
        let keyed = Rows {
            rows: probe.right.rows,
            mask: probe.right.mask,
        };
        let counts = self.count(probe.right);
        let firsts = self.unsaved(|lowering| lowering.is_first_of_group(keyed, probe.right.group));
        // With unique keys every count is 1, so read slot 0 and avoid a cache miss for each row.
        let repeats = self.and_not(keyed.mask, firsts);
        let repeats = self.count(Flow::ungrouped(keyed.rows, repeats));
        let has_repeats = self.op2(Prim::Lt, NodeId::ZERO, repeats);
        let slot = self.select(has_repeats, probe.group, NodeId::ZERO);
        let matches = self.gather(counts, slot);
        let [fits, too_many] = self.within_fanout(join, matches, NodeId::TRUE);
        let mut joined = self.relation(join.left);
        if join.kind == JoinKind::Inner {
            joined = self.masked(joined, probe.found);
        }
        let capacity = self.plan.capacity(join.right);
        let pairing = Pairing {
            paired: joined.rows,
            stored: self.store(keyed.rows, firsts, capacity),
            index: probe.group,
            found: probe.found,
            checked_key: None,
            left_violates: too_many,
            right_violates: NodeId::FALSE,
        };
        (self.masked(joined, fits), pairing)
    }

    /// Each left row is repeated for each of its matches, which are stored side by side.
    fn join_by_repeating(&mut self, join: &Join, probe: &Probe) -> (Rows, Pairing) {
        let counts = self.count(probe.right);
        let matches = self.gather(counts, probe.group);
        let [matches, too_many] = self.within_fanout(join, matches, matches);
        let most = self.int(as_int(join.fanout.limit));
        let least = self.int((join.kind != JoinKind::Inner).into());
        let times = self.better(Comparison::Less, matches, most);
        let times = self.better(Comparison::Greater, times, least);
        let runs = self.runs(probe.right, self.plan.capacity(join.right));
        let start = self.value_at(probe.right.groups, runs.start, probe.group);
        let capacity = self.plan.capacity(join.left) * Capacity::new(join.fanout.limit);
        let joined = self.expand(self.relation(join.left), times, capacity);
        let copy = self.add(Op::Repeat, Ty::Int, &[joined.rows]);
        let [start, found] = [start, probe.found].map(|value| self.carry(joined.rows, &[value]));
        let pairing = Pairing {
            paired: joined.rows,
            stored: runs.stored,
            index: self.op2(Prim::Add, start, copy),
            found,
            checked_key: None,
            left_violates: too_many,
            right_violates: NodeId::FALSE,
        };
        (joined, pairing)
    }

    /// `paired` in the rows that have a left row, and `unmatched` in those that a full join adds.
    fn with_unmatched(&mut self, id: RelId, paired: NodeId, unmatched: NodeId) -> NodeId {
        let rows = self.relation(id).rows;
        match self.plan[id] {
            Rel::Join(Join {
                kind: JoinKind::Full,
                ..
            }) => self.carry(rows, &[paired, unmatched]),
            _ => paired,
        }
    }

    /// A value of the relation's left or only input, seen from its own rows.
    pub fn carry_left(&mut self, id: RelId, value: NodeId) -> NodeId {
        let from = self.relation(self.plan.input(id, Side::Left)).rows;
        let to = self
            .pairings
            .get(&id)
            .map_or(self.relation(id).rows, |pairing| pairing.paired);
        let carried = if from == to {
            value
        } else {
            self.carry(to, &[value])
        };
        let blank = self.blank_like(value);
        self.with_unmatched(id, carried, blank)
    }

    pub fn carry_right(&mut self, id: RelId, value: NodeId) -> NodeId {
        let Pairing {
            stored,
            index,
            checked_key,
            ..
        } = self.pairings[&id];
        let kept = match checked_key {
            Some([key, checked]) if key == value => checked,
            _ => value,
        };
        let carried = self.carry(stored, &[kept]);
        let fetched = self.gather(carried, index);
        self.with_unmatched(id, fetched, value)
    }

    pub fn matched(&mut self, id: RelId, side: Side) -> NodeId {
        match side {
            Side::Left => self.with_unmatched(id, NodeId::TRUE, NodeId::FALSE),
            Side::Right => self.with_unmatched(id, self.pairings[&id].found, NodeId::TRUE),
        }
    }
}
