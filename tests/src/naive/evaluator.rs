//! What has been computed so far, and the variables of the loops that are running.

use crate::table::Cell;
use flux::Code;
use flux_ir::{Binder, Bits, Scalars, SiteId, TextPool, Ty};
use flux_logical::{ExprId, Id, Key, Over, Plan, Query, Rel, RelId, SortKey, TupleId};
use std::cmp::Ordering;
use std::collections::HashMap;

pub type Lanes = Vec<Bits>;

/// A relation. Its rows are numbered as in its domain.
#[derive(Default)]
pub struct Relation {
    pub is_live: Vec<bool>,
    /// For each row, the left and the right row that it was made from. A group has its first row.
    pub parents: Vec<[Option<usize>; 2]>,
    /// For a `GroupBy`, each input row's group.
    pub groups: Vec<Option<usize>>,
    /// For a join, whether each row of each side breaks its rule.
    pub violates: [Vec<bool>; 2],
}

/// One turn of a loop.
struct Turn {
    binder: Binder,
    vars: Lanes,
    /// What has been computed from the variables, by node and row.
    known: HashMap<(Id, usize), Lanes>,
}

pub struct Evaluator<'p> {
    pub(super) plan: &'p Plan,
    pub(super) texts: TextPool,
    /// Each has one cell if it is a single value.
    columns: HashMap<ExprId, Vec<Bits>>,
    tuples: HashMap<TupleId, Vec<Lanes>>,
    pub(super) relations: HashMap<RelId, Relation>,
    /// For a `Collect` or a `Transform`, each group's values.
    pub(super) collected: HashMap<TupleId, Vec<Vec<Bits>>>,
    turns: Vec<Turn>,
    /// A fault does not end the evaluation, since an engine may rightly skip the row that has it.
    pub faults: Vec<Code>,
}

impl<'p> Evaluator<'p> {
    /// Computes everything that the query needs.
    pub fn new(query: &'p Query) -> Evaluator<'p> {
        let plan = &query.plan;
        let mut all = Evaluator {
            plan,
            texts: plan.resources.texts.clone(),
            columns: HashMap::new(),
            tuples: HashMap::new(),
            relations: HashMap::new(),
            collected: HashMap::new(),
            turns: Vec::new(),
            faults: Vec::new(),
        };
        for id in query.nodes().into_iter().filter(|&id| plan.is_closed(id)) {
            if let Some(expr) = plan.as_expr(id) {
                let column = all.column(expr);
                all.columns.insert(expr, column);
            } else if let Some(rel) = plan.as_rel(id) {
                let relation = all.relation(rel);
                all.relations.insert(rel, relation);
            } else if let Some(tuple) = plan.as_tuple(id) {
                let results = all.tuple_everywhere(tuple);
                all.tuples.insert(tuple, results);
            }
        }
        all
    }

    /// How many rows the node's domain has, blanked or not.
    pub(super) fn places(&self, id: impl Into<Id>) -> usize {
        self.plan
            .domain(id)
            .map_or(1, |rows| self.relations[&rows].is_live.len())
    }

    fn place(&self, id: impl Into<Id>, row: usize) -> usize {
        self.plan.domain(id).map_or(0, |_| row)
    }

    pub(super) fn value(&mut self, id: ExprId, row: usize) -> Bits {
        let row = self.place(id, row);
        match self.columns.get(&id) {
            Some(column) => column[row],
            None if let Some(constant) = self.plan.as_const(id) => constant,
            None => self.remembered(id.into(), row, |own| vec![own.expr(id, row)])[0],
        }
    }

    pub(super) fn values(&mut self, ids: &[ExprId], row: usize) -> Lanes {
        ids.iter().map(|&id| self.value(id, row)).collect()
    }

    pub(super) fn holds(&mut self, id: ExprId, row: usize) -> bool {
        self.value(id, row).bool()
    }

    pub(super) fn lane(&mut self, id: TupleId, lane: usize, row: usize) -> Option<Bits> {
        let row = self.place(id, row);
        match self.tuples.get(&id) {
            Some(results) => results[row].get(lane).copied(),
            None => self
                .remembered(id.into(), row, |own| own.tuple(id, row))
                .get(lane)
                .copied(),
        }
    }

    /// A node that reads variables is computed once in each turn of the innermost loop that it reads.
    fn remembered(
        &mut self,
        id: Id,
        row: usize,
        compute: impl FnOnce(&mut Self) -> Lanes,
    ) -> &Lanes {
        let is_read = |turn: &Turn| self.plan.free(id).contains(&turn.binder);
        let turn = self
            .turns
            .iter()
            .rposition(is_read)
            .expect("the variable is bound");
        if !self.turns[turn].known.contains_key(&(id, row)) {
            let lanes = compute(self);
            self.turns[turn].known.insert((id, row), lanes);
        }
        &self.turns[turn].known[&(id, row)]
    }

    /// `body` in that row, with the binder's variables standing for `vars`.
    pub(super) fn bound(
        &mut self,
        binder: Binder,
        vars: Lanes,
        body: &[ExprId],
        row: usize,
    ) -> Lanes {
        self.turns.push(Turn {
            binder,
            vars,
            known: HashMap::new(),
        });
        let results = self.values(body, row);
        self.turns.pop();
        results
    }

    pub(super) fn var(&self, binder: Binder, index: usize) -> Bits {
        let turn = self.turns.iter().rfind(|turn| turn.binder == binder);
        turn.expect("the variable is bound").vars[index]
    }

    pub(super) fn is_live(&mut self, rows: RelId, row: usize) -> bool {
        match (self.relations.get(&rows), &self.plan[rows]) {
            (Some(relation), _) => relation.is_live[row],
            (None, &Rel::Filter { input, predicate }) => {
                self.is_live(input, row) && self.holds(predicate, row)
            }
            (None, other) => panic!("{other:?} reads a variable"),
        }
    }

    /// The numbers of the relation's live rows.
    pub fn rows(&mut self, rows: RelId) -> Vec<usize> {
        (0..self.places(rows))
            .filter(|&row| self.is_live(rows, row))
            .collect()
    }

    /// Each group's rows. Without groups, there is one.
    pub(super) fn partitions(&mut self, over: Over) -> Vec<Vec<usize>> {
        let rows = self.rows(over.rows);
        let Some(groups) = over.groups else {
            return vec![rows];
        };
        let mut partitions = vec![Vec::new(); self.places(groups)];
        for row in rows {
            // Only after a fault can one of the rows lack a group.
            if let Some(group) = self.relations[&groups].groups[row] {
                partitions[group].push(row);
            }
        }
        partitions
    }

    /// The key in a form that is ordered as keys are.
    pub fn key(&mut self, key: Key, row: usize) -> Cell {
        let bits = self.value(key.value, row);
        match self.plan.ty(key.value) {
            _ if !self.holds(key.valid, row) => Cell::Na,
            Ty::Float => Cell::float(bits.float()),
            Ty::Text => Cell::Text(
                self.texts
                    .get(&bits)
                    .expect("the text is pooled")
                    .to_owned(),
            ),
            ty => Cell::Whole(bits.whole(ty)),
        }
    }

    pub fn keys(&mut self, keys: impl IntoIterator<Item = Key>, row: usize) -> Vec<Cell> {
        keys.into_iter().map(|key| self.key(key, row)).collect()
    }

    /// A value that has no validity of its own, as a key.
    pub(super) fn cell(&mut self, value: ExprId, row: usize) -> Cell {
        self.key(
            Key {
                value,
                valid: ExprId::TRUE,
            },
            row,
        )
    }

    /// Compares the cells of two rows' sort keys. `na` is last in both directions.
    pub fn order(keys: &[SortKey], a: &[Cell], b: &[Cell]) -> Ordering {
        let order = |(key, (a, b)): (&SortKey, (&Cell, &Cell))| match key.is_descending
            && !a.is_na()
            && !b.is_na()
        {
            true => b.cmp(a),
            false => a.cmp(b),
        };
        keys.iter()
            .zip(a.iter().zip(b))
            .map(order)
            .fold(Ordering::Equal, Ordering::then)
    }

    pub(super) fn report(&mut self, site: SiteId) {
        let site = self.plan.resources.site(site);
        if site.is_fatal() && !self.faults.contains(&site.diagnostic.code) {
            self.faults.push(site.diagnostic.code);
        }
    }
}
