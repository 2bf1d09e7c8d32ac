//! Moves each condition towards the sources, for as long as no result changes.
//!
//! Relations are taken from the result down. A condition can pass the operator that made some rows only if
//! every reader of those rows has it. A window, a `head` or an `assert` before the filter is a reader without
//! it, and so holds it back.

mod groups;
mod join;

use crate::conditions::{Condition, Test, common, conditions, narrowed};
use crate::readers::{Reader, Readers, readers, with_input};
use crate::rebase::back_to;
use crate::semi_joins::is_column;
use crate::wordings::Wordings;
use flux_logical::{Expr, ExprId, Id, Node, Plan, Query, Rel, RelId, Side, Tuple};
use foldhash::{HashMap, HashSet};

struct Pushdown<'a> {
    plan: &'a mut Plan,
    wordings: Wordings,
    /// Of the relations that are yet to be taken.
    readers: Readers,
    substitutes: HashMap<Id, Id>,
    /// For each `GroupBy` whose groups have readers, the conditions on its input's keys that those all have.
    on_keys: HashMap<RelId, Vec<Condition>>,
    /// The groupings that give their input's rows a value.
    spreading: HashSet<RelId>,
    /// What a stream saves must not depend on the planner, so its filters are copied down, and pass no state.
    is_stream: bool,
}

/// Whether it changed the query.
pub fn push_down(query: &mut Query) -> bool {
    let nodes = query.nodes();
    let spreads = |&id: &Id| match query.plan[id] {
        Node::Expr(Expr::Spread { groups, .. } | Expr::InGroup { groups }, _) => Some(groups),
        _ => None,
    };
    let mut pushdown = Pushdown {
        wordings: Wordings::of(query),
        readers: readers(query, &nodes),
        substitutes: HashMap::default(),
        on_keys: HashMap::default(),
        spreading: nodes.iter().filter_map(spreads).collect(),
        is_stream: !query.stateful.is_empty(),
        plan: &mut query.plan,
    };
    while let Some((origin, mut readers)) = pushdown.readers.pop_last() {
        if !pushdown.is_stream {
            pushdown.within_rows(&mut readers);
        }
        pushdown.through(origin, &readers);
    }
    let Pushdown {
        wordings,
        substitutes,
        ..
    } = pushdown;
    if substitutes.is_empty() {
        return false;
    }
    wordings.save(query);
    query.substitute(&substitutes);
    true
}

impl Pushdown<'_> {
    /// Passes the readers that leave the rows in place, and take each row or each key alone. The later ones go first.
    fn within_rows(&mut self, readers: &mut [Reader]) {
        for at in (0..readers.len()).rev() {
            let reader = readers[at];
            let looks_up = matches!(reader.rel(self.plan), Some(Rel::AsOfJoin(join)) if !self.plan.resources.site(join.left_order).is_silent)
                || matches!(reader.tuple(self.plan), Some(Tuple::FirstMatch(_)));
            if matches!(reader.rel(self.plan), Some(Rel::GroupBy { .. })) {
                self.through_groups(at, readers);
            } else if looks_up && reader.side == Side::Left {
                let later = self.may_follow(at, readers).map(|later| later.rows);
                let shared = common(self.plan, later).unwrap_or_default();
                let itself = |plan: &Plan, id: Id| is_column(plan, id).then_some(id);
                let movable = Vec::from_iter(
                    shared
                        .iter()
                        .filter_map(|own| own.rebased(self.plan, &itself)),
                );
                readers[at].rows = self.narrow(reader, &movable);
                self.narrow_checks(reader, &movable);
            }
        }
    }

    /// An operator that was narrowed gives blanks in the rows that it lost, on which a later check must not fail.
    fn narrow_checks(&mut self, operator: Reader, more: &[Condition]) {
        let Some(first) = operator.by.filter(|_| !more.is_empty()) else {
            return;
        };
        let origin = self.plan.origin(operator.rows);
        for id in self.plan.ids_from(first.index()) {
            if matches!(self.plan[id], Node::Expr(Expr::Check { rows: Some(rows), .. }, _) if self.plan.origin(rows) == origin)
            {
                let mut check = self.plan[*self.substitutes.get(&id).unwrap_or(&id)].clone();
                if let Node::Expr(
                    Expr::Check {
                        rows: Some(rows), ..
                    },
                    _,
                ) = &mut check
                {
                    *rows = narrowed(self.plan, &mut self.wordings, *rows, more);
                }
                let check = self.plan.rebuild(check);
                self.substitutes.insert(id, check);
            }
        }
    }

    /// The readers that may use what the one `at` that place gives. One that makes new rows can carry any value to them.
    fn may_follow<'r>(&self, at: usize, readers: &'r [Reader]) -> impl Iterator<Item = &'r Reader> {
        let carries = |reader: &Reader| {
            let rows = reader.by.and_then(|id| self.plan.as_rel(id));
            rows.is_some_and(|rows| {
                reader.side == Side::Right
                    || (self.plan.origin(rows) == rows && reader.groups(self.plan).is_none())
            })
        };
        readers[..at]
            .iter()
            .filter(move |reader| carries(reader))
            .chain(&readers[at + 1..])
    }

    /// Passes the operator that made the rows.
    fn through(&mut self, origin: RelId, readers: &[Reader]) {
        let rel = self.plan[origin].clone();
        let is_passable = match rel {
            Rel::Sort { limit: None, .. } | Rel::Repeat { .. } | Rel::CrossJoin { .. } => true,
            Rel::Join(ref join) => self.plan.resources.site(join.fanout.site).is_fatal(),
            Rel::Concat { .. } | Rel::GroupBy { .. } => !self.is_stream,
            _ => false,
        };
        if !is_passable || !self.plan.is_closed(origin) {
            return;
        }
        let shared =
            common(self.plan, readers.iter().map(|reader| reader.rows)).unwrap_or_default();
        let moved = match rel {
            Rel::GroupBy { .. } => return self.note_keys(origin, &shared),
            Rel::Join(_) | Rel::CrossJoin { .. } => self.through_join(origin, &shared),
            Rel::Concat { .. } => self.through_copies(origin, &[Side::Left, Side::Right], &shared),
            _ => self.through_copies(origin, &[Side::Left], &shared),
        };
        if !self.is_stream && !moved.is_empty() {
            self.remove(&moved, readers);
        }
    }

    /// Passes an operator whose every row is a copy of one input row. Gives the tests that it moved whole.
    fn through_copies(
        &mut self,
        origin: RelId,
        sides: &[Side],
        shared: &[Condition],
    ) -> HashSet<Test> {
        let mut moved: HashSet<Test> = shared.iter().map(|own| own.test.clone()).collect();
        for &side in sides {
            let input = self.plan.input(origin, side);
            let carried = back_to(origin, side);
            // Unless rows are repeated, and so may be dropped, a check of all of them is one of all the input's.
            let has_each_row = !matches!(self.plan[origin], Rel::Repeat { .. });
            let given = |plan: &Plan, id: Id| {
                if id == origin.into() && has_each_row {
                    Some(input.into())
                } else {
                    carried(plan, id)
                }
            };
            let mut below = Vec::new();
            for condition in shared {
                match condition.rebased(self.plan, &given) {
                    Some(exact) => below.push(exact),
                    None => {
                        moved.remove(&condition.test);
                        below.extend(condition.weakened(self.plan, &given));
                    }
                }
            }
            self.narrow_input(origin, side, &below);
        }
        moved
    }

    /// Has the reader take only the rows that pass `more` too, and gives those.
    fn narrow(&mut self, reader: Reader, more: &[Condition]) -> RelId {
        let rows = narrowed(self.plan, &mut self.wordings, reader.rows, more);
        if let Some(id) = reader.by.filter(|_| rows != reader.rows) {
            let current = *self.substitutes.get(&id).unwrap_or(&id);
            self.substitutes
                .insert(id, with_input(self.plan, current, reader.side, rows));
        }
        rows
    }

    /// The same for one side of the operator that is being passed.
    fn narrow_input(&mut self, origin: RelId, side: Side, more: &[Condition]) -> RelId {
        let reader = Reader {
            by: Some(origin.into()),
            side,
            rows: self.plan.input(origin, side),
        };
        let rows = self.narrow(reader, more);
        let below = self
            .readers
            .get_mut(&self.plan.origin(rows))
            .into_iter()
            .flatten();
        below
            .filter(|own| (own.by, own.side) == (reader.by, side))
            .for_each(|own| own.rows = rows);
        rows
    }

    /// Takes out the tests that now hold in every row.
    fn remove(&mut self, moved: &HashSet<Test>, readers: &[Reader]) {
        let all: HashSet<RelId> = readers.iter().map(|reader| reader.rows).collect();
        for condition in all.into_iter().flat_map(|rows| conditions(self.plan, rows)) {
            if moved.contains(&condition.test) {
                let unfiltered = self
                    .plan
                    .as_rel(condition.source)
                    .map(|semi_join| self.plan.input(semi_join, Side::Left));
                self.substitutes.insert(
                    condition.source,
                    unfiltered.map_or(ExprId::TRUE.into(), Id::from),
                );
            }
        }
    }
}
