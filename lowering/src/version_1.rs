//! Lays state out as version 1 of saved states did, so that those can be read.
//!
//! Such a state is only cells, in the order of the graph that made them. There, a blanked row was a
//! *hole* that windows stepped through, a decimal window flagged an overflow as it went, and verbs
//! raised their faults in any arm. Only the shape and order of that state matter, not what it computes.

use crate::context::Lowering;
use crate::frame::{Clock, Framed};
use flux_ir::{Comparison, Flow, NodeId, Op, Prim, Role, Scalars, SiteId, Ty};
use flux_logical::{Expr, Key, Over, TimeFrame};

impl Lowering<'_> {
    /// The rows that a window steps through.
    pub fn window_flow(&mut self, over: Over) -> Flow {
        match self.is_version_1 {
            true => self.flow(Over {
                rows: self.plan.unblanked(over),
                ..over
            }),
            false => self.flow(over),
        }
    }

    /// The live rows' mask, if a window has holes among them.
    fn between_holes(&mut self, over: Over) -> Option<NodeId> {
        let live = self.relation(over.rows).mask;
        (self.window_flow(over).mask != live).then_some(live)
    }

    /// The key, made `na` in the holes.
    pub fn with_holes(&mut self, over: Over, key: Key<NodeId>) -> Key<NodeId> {
        let Some(live) = self.between_holes(over) else {
            return key;
        };
        let value = match self.ty(key.value) {
            Ty::Float => self.select(live, key.value, NodeId::NAN),
            Ty::Bool => self.and(key.value, live),
            Ty::Int | Ty::Wide | Ty::Text => key.value,
        };
        Key {
            value,
            valid: self.and(key.valid, live),
        }
    }

    /// `holds`, unless a hole's own time lies in the frame.
    pub fn unless_beside_a_hole(
        &mut self,
        over: Over,
        frame: TimeFrame,
        clock: &Clock,
        holds: NodeId,
    ) -> NodeId {
        let Some(live) = self.between_holes(over) else {
            return holds;
        };
        let time = self.unchecked_time(frame);
        let flow = self.window_flow(over);
        let is_timed_hole = self.graph.and_not(self.values[&frame.on.valid], live);
        let earliest = self.int(i64::MIN);
        let hole_time = self.unsaved(|lowering| {
            lowering.running(flow, Role::Values, Op::Part, earliest, |graph, last| {
                graph.select(is_timed_hole, time, last)
            })
        });
        let has_left = self.op2(Prim::Le, hole_time, clock.cutoff);
        self.and(holds, has_left)
    }

    /// Whether an operator leaves the fault at that site for its arm to raise.
    pub fn is_silent(&self, site: SiteId) -> bool {
        self.resources.site(site).is_silent && !self.is_version_1
    }

    /// The site of a frame's cap. Equal frames had one, and so shared their state, in an arm and outside it.
    pub fn site_in_any_arm(&self, site: SiteId) -> SiteId {
        let message = |site| &self.resources.site(site).diagnostic.message;
        let twin = (0..site.0)
            .map(SiteId)
            .find(|&earlier| self.is_version_1 && message(earlier) == message(site));
        twin.unwrap_or(site)
    }

    /// A frame's time before the check of its order, which is the same in an arm and outside it.
    fn unchecked_time(&self, frame: TimeFrame) -> NodeId {
        match self.plan[frame.on.value] {
            Expr::Check { value, .. } if !self.resources.site(frame.cap.site).is_silent => {
                self.value(value)
            }
            _ => self.value(frame.on.value),
        }
    }

    /// A frame's time. Its order was checked in any arm, for which it needed the time before.
    pub fn time_in_any_arm(&mut self, timed: Flow, frame: TimeFrame) -> NodeId {
        if !self.is_version_1 {
            return self.value(frame.on.value);
        }
        let time = self.unchecked_time(frame);
        let [previous, is_later] = self.unsaved(|lowering| lowering.previous(timed, time));
        let latest = self.better(Comparison::Greater, time, previous);
        self.select(is_later, latest, time)
    }

    /// A window's total of decimals, and whether a part of it overflowed.
    pub fn flagged_sum(&mut self, framed: &Framed, value: NodeId) -> Vec<NodeId> {
        let tuple = self.merging(framed, &[value, NodeId::FALSE], |graph, halves| {
            vec![
                graph.op2(Prim::Add, halves.older[0], halves.newer[0]),
                graph.or(halves.older[1], halves.newer[1]),
            ]
        });
        self.keep_lanes(Role::Values, tuple, 0..1);
        let [total, overflowed] = [0, 1].map(|lane| self.lane(Op::Part, tuple, lane));
        vec![total, self.op1(Prim::BoolToInt, overflowed)]
    }
}
