//! Lowers the frames of windows.

use crate::context::Lowering;
use flux_ir::{Comparison, Extent, Flow, NodeId, Op, Prim, Role, Scalars};
use flux_logical::{Frame, Over, TimeFrame};

/// A frame on some rows.
pub struct Framed {
    pub flow: Flow,
    pub extent: Extent,
    /// The operands of the flow and the extent, with which a window's start.
    pub head: Vec<NodeId>,
}

/// How far a frame of time has come.
pub struct Clock {
    /// The rows that have a time.
    pub timed: Flow,
    /// The last time so far, which never falls.
    pub latest: NodeId,
    /// Rows at or before this time have left.
    pub cutoff: NodeId,
}

impl Lowering<'_> {
    pub fn frame(&mut self, over: Over, frame: Frame) -> Framed {
        let frame = match frame {
            Frame::Rows(rows) => {
                let flow = self.window_flow(over);
                return Framed {
                    flow,
                    extent: Extent::Rows(rows),
                    head: flow.then(&[]),
                };
            }
            Frame::Time(frame) => frame,
        };
        let clock = self.clock(over, frame);
        let mut cutoff = clock.cutoff;
        if self.is_silent(frame.cap.site) {
            // A frame that would overflow its ring is emptied, since nothing may end the run here.
            let overflows = self.overflows(&clock, frame, Role::Count);
            cutoff = self.select(overflows, clock.latest, cutoff);
        }
        let row = self.fault_row(clock.timed.rows);
        Framed {
            flow: clock.timed,
            extent: Extent::Time {
                max_rows: frame.cap.limit,
                site: self.site_in_any_arm(frame.cap.site),
            },
            head: clock.timed.then(&[clock.latest, cutoff, row]),
        }
    }

    pub fn clock(&mut self, over: Over, frame: TimeFrame) -> Clock {
        let mut on = self.key(frame.on);
        let live = self.flow(over);
        let timed = self.narrowed(live, on.valid);
        on.value = self.time_in_any_arm(timed, frame);
        let may_fall = self.is_silent(frame.cap.site);
        let earliest = self.int(i64::MIN);
        let flow = self.window_flow(over);
        let latest = self.running(flow, Role::LatestTime, Op::Part, earliest, |graph, last| {
            let time = if may_fall {
                graph.better(Comparison::Greater, on.value, last)
            } else {
                on.value
            };
            graph.select(timed.mask, time, last)
        });
        let cutoff = self.apply_with(Prim::Sub, latest, frame.span);
        let wraps = self.apply_with(Prim::SubOverflows, latest, frame.span);
        Clock {
            timed,
            latest,
            cutoff: self.select(wraps, earliest, cutoff),
        }
    }

    /// Whether the row that is the cap's number of rows back is still in the frame.
    pub fn overflows(&mut self, clock: &Clock, frame: TimeFrame, role: Role) -> NodeId {
        // Counted from the lowest number, no time is 0, which stands for the rows before the first.
        let time = self.apply_with(Prim::Add, clock.latest, i64::MIN);
        let oldest = self.delayed(clock.timed, role, time, frame.cap.limit);
        let oldest = self.apply_with(Prim::Sub, oldest, i64::MIN);
        let is_within = self.op2(Prim::Lt, clock.cutoff, oldest);
        self.and(clock.timed.mask, is_within)
    }

    /// A row with no time takes no room in the frame. It counts at the time of the row before it.
    pub fn is_timed(&mut self, over: Over, clock: &Clock) -> NodeId {
        let flow = self.window_flow(over);
        if clock.timed.mask == flow.mask {
            return NodeId::TRUE;
        }
        let earliest = self.int(i64::MIN);
        let untimed_at = self.running(flow, Role::Values, Op::Part, earliest, |graph, last| {
            graph.select(clock.timed.mask, last, clock.latest)
        });
        let has_left = self.op2(Prim::Le, untimed_at, clock.cutoff);
        self.and(clock.timed.mask, has_left)
    }
}
