//! Lowers windows and delays, which keep rings of recent rows.
//!
//! A window is the merge of an older part, whose suffixes were merged ahead of time, and a newer
//! part that grows a row at a time. Each row takes part in three merges, and nothing is ever taken out.

use super::layout::Cell;
use super::state::{Ring, Slot};
use super::{Lowered, Lowering};
use flux_ir::{
    Address, Bits, Body, Extent, Growing, Holds, Instr, Measure, Node, NodeId, Op, Prim, Scalars,
    Service, SlidingCall, Times, Ty, Var,
};
use foldhash::HashSet;

/// A longer window's weights would crowd its rows out of the cache.
const MAX_TABULATED_ROWS: u64 = 512;

/// The rows in the two parts of a merge.
struct Sizes {
    rows: [Var; 2],
    /// In a window of rows, both sizes follow from this index, which is below the window's length.
    tabulated: Option<(Var, Tabulated)>,
}

#[derive(Clone, Copy)]
struct Tabulated {
    rows: u64,
    /// Gives the two sizes, from the index and the window's length.
    sizes: fn(u64, u64) -> [u64; 2],
}

/// The rows of a window of time, oldest first, in a ring.
struct Queue {
    times: Ring,
    /// Where the oldest row is, and how many there are.
    cells: [Cell; 2],
    oldest: Var,
    len: Var,
    capacity: Var,
}

impl Lowering<'_> {
    pub(super) fn delay(&mut self, id: NodeId, node: &Node, rows: u64) -> Var {
        let flow = node.flow();
        let slot = self.slot(id, flow);
        let mask = self.value(flow.mask);
        let value = self.value(node.element());
        let result = self.zeroed(node.ty);
        if rows == 1 {
            let offset = self.reserve(slot, node.ty, Bits::blank(node.ty), 1, Holds::Values);
            let cell = [self.cell_at(slot, offset, node.ty, true)];
            self.when(mask, |lowering| {
                let old = lowering.read(&cell)[0];
                lowering.assign(result, old);
                lowering.write(&cell, &[value]);
            });
            return result;
        }
        let cursor = [self.counter(slot, rows - 1)];
        let whole =
            (!self.ring_grows(slot, &[node.ty], rows)).then(|| self.ring(slot, node.ty, rows));
        self.when(mask, |lowering| {
            let at = lowering.read(&cursor)[0];
            let ring =
                whole.unwrap_or_else(|| lowering.grown_ring(slot, &[node.ty], (at, rows), None).0);
            let old = lowering.read(&ring.entry(at))[0];
            lowering.assign(result, old);
            lowering.write(&ring.entry(at), &[value]);
            let next = lowering.apply_with(Prim::Add, at, 1);
            let next = lowering.wrapped(next, rows);
            lowering.write(&cursor, &[next]);
        });
        result
    }

    /// An index under twice the ring's length, brought into the ring.
    pub(super) fn wrapped(&mut self, index: Var, len: u64) -> Var {
        let back = self.apply_with(Prim::Sub, index, len);
        self.apply(Prim::Clip, &[index, back])
    }

    fn merge(&mut self, body: &Body<'_>, older: &[Var], newer: &[Var], sizes: Sizes) -> Vec<Var> {
        let [older_size, newer_size] = sizes.rows.map(|size| self.apply(Prim::IntToFloat, &[size]));
        let vars = [older, newer, &[older_size, newer_size]].concat();
        self.with_binder(
            body.binder,
            vars.into_iter().map(Cell::Resident).collect(),
            |lowering| {
                if let Some((index, tabulated)) = sizes
                    .tabulated
                    .filter(|_| lowering.planner.options.optimize)
                {
                    lowering.look_up_weights(body, index, tabulated);
                }
                lowering.values(body.nexts)
            },
        )
    }

    /// Replaces the values that a merge computes from the two sizes alone with loads from a constant
    /// table. They are mostly divisions, which are slow to repeat in each row.
    fn look_up_weights(
        &mut self,
        body: &Body<'_>,
        index: Var,
        Tabulated { rows, sizes }: Tabulated,
    ) {
        let graph = &mut self.planner.query.graph;
        let mut of_sizes = HashSet::default();
        let mut weights = Vec::new();
        for node in graph.reading(body.nexts, body.binder) {
            let is_size =
                matches!(graph[node].op, Op::Var(_, lane) if lane as usize >= 2 * body.inits.len());
            let from_sizes =
                |operand: &NodeId| of_sizes.contains(operand) || graph.as_const(*operand).is_some();
            if is_size
                || (matches!(graph[node].op, Op::Apply(_))
                    && graph[node].operands.iter().all(from_sizes))
            {
                of_sizes.insert(node);
            } else {
                weights.extend(graph[node].operands.iter().filter(|&operand| {
                    of_sizes.contains(operand) && graph.ty(*operand) == Ty::Float
                }));
            }
        }
        weights.sort_unstable();
        weights.dedup();
        if weights.is_empty() || rows > MAX_TABULATED_ROWS {
            return;
        }
        let mut at_size = |size| {
            let sizes = sizes(size, rows);
            let folded = graph.substitute(&weights, body.binder, |graph, lane, _| {
                graph.float(sizes[lane - 2 * body.inits.len()] as f64)
            });
            folded
                .into_iter()
                .map(|weight| graph.as_const(weight).unwrap_or_default().float())
                .collect::<Vec<f64>>()
        };
        let by_size: Vec<Vec<f64>> = (0..rows).map(&mut at_size).collect();
        let table = (0..weights.len())
            .flat_map(|weight| by_size.iter().map(move |row| row[weight]))
            .collect();
        let base = self.var(Ty::Int);
        self.code.push(Instr::Table(base, table));
        for (at, weight) in weights.into_iter().enumerate() {
            let value = self.load(
                Address {
                    base,
                    index: Some((index, 8)),
                    offset: 8 * (at as u64 * rows) as i32,
                },
                Ty::Float,
            );
            self.remember(self.key(weight), Lowered::Value(value));
        }
    }

    pub(super) fn window(&mut self, id: NodeId, node: &Node, extent: Extent) -> Lowered {
        let flow = node.flow();
        let body = node.body().expect("a window has a body");
        let slot = self.slot(id, flow);
        let mask = self.value(flow.mask);
        let element = self.values(body.inits);
        let types: Vec<Ty> = element.iter().map(|&var| self.kernel.ty(var)).collect();
        let result: Vec<Var> = types.iter().map(|&ty| self.zeroed(ty)).collect();
        self.when(mask, |lowering| {
            let newer: Vec<Cell> = types
                .iter()
                .enumerate()
                .map(|(lane, &ty)| lowering.cell(slot.for_lane(lane), ty))
                .collect();
            let split = [lowering.counter(
                slot,
                extent.max_rows() - u64::from(matches!(extent, Extent::Rows(_))),
            )];
            let (ring, queue) = match extent {
                Extent::Rows(rows) if lowering.ring_grows(slot, &types, rows) => {
                    // The entry after the row's own is read too.
                    let at = lowering.read(&split)[0];
                    let next = lowering.apply_with(Prim::Add, at, 1);
                    (
                        lowering.grown_ring(slot, &types, (next, rows + 1), None).0,
                        None,
                    )
                }
                Extent::Rows(rows) => (lowering.ring_of_lanes(slot, &types, rows), None),
                Extent::Time { max_rows, .. } => {
                    let (ring, queue) = lowering.queue(slot, &types, max_rows);
                    (ring, Some(queue))
                }
            };
            let parts = Parts {
                body: &body,
                extent,
                split,
                newer,
                ring,
                element: &element,
                result: &result,
            };
            match queue {
                None => lowering.window_of_rows(&parts, extent.max_rows()),
                Some(queue) => lowering.window_of_time(&parts, &queue, node),
            }
        });
        Lowered::Tuple {
            before: Vec::new(),
            after: result,
        }
    }

    /// The newer part with the row added, given its size before.
    fn grown(&mut self, parts: &Parts<'_>, size: Var) -> Vec<Var> {
        let grown: Vec<Var> = parts.element.iter().map(|&var| self.copy(var)).collect();
        let zero = self.int(0);
        let one = self.int(1);
        let has_rows = self.apply(Prim::Lt, &[zero, size]);
        self.branch(
            has_rows,
            Some(true),
            |lowering| {
                let newer = lowering.read(&parts.newer);
                let merged = lowering.merge(
                    parts.body,
                    &newer,
                    parts.element,
                    parts.sizes([size, one], size, |size, _| [size, 1]),
                );
                lowering.assign_all(&grown, &merged);
            },
            |_| {},
        );
        self.write(&parts.newer, &grown);
        grown
    }

    /// Replaces each of `len` entries with the merge of it and all later ones. `place` gives the ring index of
    /// the nth. The first entry is about to leave the window, so its merge is not needed.
    fn merge_suffixes(
        &mut self,
        parts: &Parts<'_>,
        len: Var,
        place: impl Fn(&mut Self, Var) -> Var,
    ) {
        let one = self.int(1);
        let last = self.apply_with(Prim::Sub, len, 1);
        let at = self.copy(last);
        let last_place = place(self, last);
        let suffix = self.read(&parts.ring.entry(last_place));
        self.repeat_while(
            |lowering| lowering.apply(Prim::Lt, &[one, at]),
            |lowering| {
                let size = lowering.apply(Prim::Sub, &[len, at]);
                let before = lowering.apply_with(Prim::Sub, at, 1);
                let entry = parts.ring.entry(place(lowering, before));
                let row = lowering.read(&entry);
                let merged = lowering.merge(
                    parts.body,
                    &row,
                    &suffix,
                    parts.sizes([one, size], size, |size, _| [1, size]),
                );
                let merged: Vec<Var> = merged.into_iter().map(|var| lowering.copy(var)).collect();
                lowering.write(&entry, &merged);
                lowering.assign_all(&suffix, &merged);
                lowering.assign(at, before);
            },
        );
    }

    /// Rows are cut into blocks of the window's length, counted from the first. The newer part is the current block so far.
    fn window_of_rows(&mut self, parts: &Parts<'_>, rows: u64) {
        let at = self.read(&parts.split)[0];
        let newer = self.grown(parts, at);
        self.write(&parts.ring.entry(at), parts.element);
        let next = self.apply_with(Prim::Add, at, 1);
        let len = self.int(rows);
        let is_within = self.apply(Prim::Lt, &[next, len]);
        self.branch(
            is_within,
            Some(true),
            |lowering| {
                let older = lowering.read(&parts.ring.entry(next));
                let older_size = lowering.apply(Prim::Sub, &[len, next]);
                let merged = lowering.merge(
                    parts.body,
                    &older,
                    &newer,
                    parts.sizes([older_size, next], next, |size, rows| [rows - size, size]),
                );
                lowering.assign_all(parts.result, &merged);
                lowering.write(&parts.split, &[next]);
            },
            |lowering| {
                lowering.assign_all(parts.result, &newer);
                lowering.merge_suffixes(parts, len, |_, nth| nth);
                let zero = lowering.int(0);
                lowering.write(&parts.split, &[zero]);
            },
        );
    }

    /// `split` holds the size of the older part. When that runs out, the newer part becomes the older.
    fn window_of_time(&mut self, parts: &Parts<'_>, queue: &Queue, node: &Node) {
        let older_size = self.read(&parts.split)[0];
        let zero = self.int(0);
        let place = self.enqueue(queue, node, parts.extent, |lowering| {
            let is_spent = lowering.apply(Prim::Eq, &[older_size, zero]);
            lowering.when(is_spent, |lowering| {
                lowering.merge_suffixes(parts, queue.len, |lowering, nth| {
                    lowering.ring_index(queue, nth)
                });
                lowering.assign(older_size, queue.len);
            });
            let smaller = lowering.apply_with(Prim::Sub, older_size, 1);
            lowering.assign(older_size, smaller);
        });
        let newer_size = self.apply(Prim::Sub, &[queue.len, older_size]);
        let size_before = self.apply_with(Prim::Sub, newer_size, 1);
        let newer = self.grown(parts, size_before);
        self.write(&parts.ring.entry(place), parts.element);
        self.write(&parts.split, &[older_size]);
        self.assign_all(parts.result, &newer);
        let has_older = self.apply(Prim::Lt, &[zero, older_size]);
        self.when(has_older, |lowering| {
            let older = lowering.read(&parts.ring.entry(queue.oldest));
            let merged = lowering.merge(
                parts.body,
                &older,
                &newer,
                Sizes {
                    rows: [older_size, newer_size],
                    tabulated: None,
                },
            );
            lowering.assign_all(parts.result, &merged);
        });
    }

    fn ring_index(&mut self, queue: &Queue, nth: Var) -> Var {
        let index = self.apply(Prim::Add, &[queue.oldest, nth]);
        let back = self.apply(Prim::Sub, &[index, queue.capacity]);
        self.apply(Prim::Clip, &[index, back])
    }

    /// A queue of times with room for one more, and a ring for the `lanes` of the same rows.
    fn queue(&mut self, slot: Slot, lanes: &[Ty], max_rows: u64) -> (Ring, Queue) {
        let with_time = [lanes, &[Ty::Int]].concat();
        let whole = (!self.ring_grows(slot, &with_time, max_rows))
            .then(|| self.ring_of_lanes(slot, lanes, max_rows));
        let cells = [
            self.counter(slot, max_rows.saturating_sub(1)),
            self.counter(slot, max_rows),
        ];
        let state = self.read(&cells);
        let (oldest, len) = (state[0], state[1]);
        let (ring, times, capacity) = match whole {
            Some(ring) => (ring, self.ring(slot, Ty::Int, max_rows), self.int(max_rows)),
            None => {
                let (mut ring, capacity) =
                    self.grown_ring(slot, &with_time, (len, max_rows + 1), Some(oldest));
                let times = Ring(ring.0.split_off(lanes.len()));
                (ring, times, capacity)
            }
        };
        (
            ring,
            Queue {
                times,
                cells,
                oldest,
                len,
                capacity,
            },
        )
    }

    /// Drops the rows that have left a window of time, calling `leave` before each, then adds the current row and gives its place.
    fn enqueue(
        &mut self,
        queue: &Queue,
        node: &Node,
        extent: Extent,
        leave: impl FnOnce(&mut Self),
    ) -> Var {
        let Extent::Time { max_rows, site } = extent else {
            unreachable!("only a window of time has a queue")
        };
        let Times { time, cutoff, row } = node.times();
        let time = self.value(time);
        let cutoff = self.value(cutoff);
        let zero = self.int(0);
        let one = self.int(1);
        self.repeat_while(
            |lowering| {
                let oldest_time = lowering.read(&queue.times.entry(queue.oldest))[0];
                let tests = [
                    lowering.apply(Prim::Lt, &[zero, queue.len]),
                    lowering.apply(Prim::Le, &[oldest_time, cutoff]),
                ];
                lowering.apply(Prim::And, &tests)
            },
            |lowering| {
                leave(lowering);
                let rest = [
                    lowering.ring_index(queue, one),
                    lowering.apply_with(Prim::Sub, queue.len, 1),
                ];
                lowering.assign_all(&[queue.oldest, queue.len], &rest);
            },
        );
        let is_full = self.apply_with(Prim::Eq, queue.len, max_rows);
        self.rarely(is_full, |lowering| {
            let site = lowering.int(site.0.into());
            let row = lowering.value(row);
            lowering.code.push(Instr::Fail(vec![site, row, time]));
        });
        let place = self.ring_index(queue, queue.len);
        let longer = self.apply_with(Prim::Add, queue.len, 1);
        self.write(&queue.times.entry(place), &[time]);
        self.assign(queue.len, longer);
        self.write(&queue.cells, &[queue.oldest, queue.len]);
        place
    }

    pub(super) fn sliding(
        &mut self,
        id: NodeId,
        node: &Node,
        measure: Measure,
        extent: Extent,
    ) -> Var {
        let flow = node.flow();
        let capacity = extent.max_rows();
        let slot = self.slot(id, flow);
        let mask = self.value(flow.mask);
        let value = self.value(node.element());
        let result = self.zeroed(node.ty);
        self.when(mask, |lowering| {
            let words = measure.words(capacity);
            let whole = (!lowering.grows(slot, words.saturating_mul(8))).then(|| {
                let offset = lowering.reserve(
                    slot,
                    Ty::Int,
                    Bits(0),
                    words,
                    Holds::Sliding(measure, capacity),
                );
                [lowering.address_at(slot, offset), lowering.int(capacity)]
            });
            let (queue, counter) = match extent {
                Extent::Rows(rows) => (None, vec![lowering.counter(slot, rows)]),
                Extent::Time { max_rows, .. } => {
                    (Some(lowering.queue(slot, &[], max_rows).1), Vec::new())
                }
            };
            let len = queue
                .as_ref()
                .map_or_else(|| lowering.read(&counter)[0], |queue| queue.len);
            let [state, room] = whole.unwrap_or_else(|| {
                let grown =
                    lowering.grown_to(slot, Growing::Sliding(measure), (len, capacity + 1), None);
                [grown.address, grown.capacity]
            });
            let call = |lowering: &mut Self, call| {
                lowering.serve(
                    Service::Sliding { call, measure },
                    &[state, room, value],
                    node.ty,
                )
            };
            if let Some(queue) = queue {
                lowering.enqueue(&queue, node, extent, |lowering| {
                    _ = call(lowering, SlidingCall::Pop)
                });
            } else {
                let is_full = lowering.apply_with(Prim::Eq, len, capacity);
                let longer = lowering.apply_with(Prim::Add, len, 1);
                lowering.branch(
                    is_full,
                    Some(true),
                    |lowering| _ = call(lowering, SlidingCall::Pop),
                    |lowering| lowering.write(&counter, &[longer]),
                );
            }
            call(lowering, SlidingCall::Push);
            let measured = call(lowering, SlidingCall::Get);
            lowering.assign(result, measured);
        });
        result
    }
}

/// The state of a merging window, with the current row's element and the variables for its result.
struct Parts<'a> {
    body: &'a Body<'a>,
    extent: Extent,
    /// Where the older part ends and the newer begins.
    split: [Cell; 1],
    newer: Vec<Cell>,
    ring: Ring,
    element: &'a [Var],
    result: &'a [Var],
}

impl Parts<'_> {
    fn sizes(&self, rows: [Var; 2], index: Var, sizes: fn(u64, u64) -> [u64; 2]) -> Sizes {
        let tabulated = if let Extent::Rows(rows) = self.extent {
            Some((index, Tabulated { rows, sizes }))
        } else {
            None
        };
        Sizes { rows, tabulated }
    }
}
