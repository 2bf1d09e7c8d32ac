//! Chooses a chain's schedule. It tries each table as the one that streams, and orders the others greedily.

use super::chain::{Chain, TableSet, members};
use super::costs;
use crate::options::{Extra, Options};
use crate::order_needs::OrderNeed;
use flux_logical::{Estimates, Query, Rel};

/// A key filter that passes a larger share of the rows is not worth its look-ups.
pub const MAX_PASSING_SHARE: f64 = 0.6;

/// Key filters that pass less than this share are all as good a start.
const FEW_PASSING: f64 = 0.02;

/// Estimates are rough, so the joins stay as written unless another order costs less than this share.
const REORDERED_SHARE: f64 = 0.9;

/// Up to this many matches for each row, a join counts as following a foreign key, and keeps its written place.
const FEW_MATCHES: f64 = 2.0;

/// In nanoseconds: compiling the steps that reordered joins add.
const REORDERING: f64 = 1e6;

pub struct Schedule {
    /// Each table that is narrowed, and the table whose keys narrow it as that stands by then.
    pub key_filters: Vec<(usize, usize)>,
    /// The first table streams, and the others are joined to it in this order.
    pub order: Vec<usize>,
    pub keeps_order: bool,
}

/// Some rows, and the filters that have narrowed them. A filter that reaches a table by two ways counts once.
#[derive(Clone)]
struct Narrowing {
    rows: f64,
    /// The tables where each filter began, and the share that it passed.
    filters: Vec<(TableSet, f64)>,
}

struct Model<'a> {
    chain: &'a Chain,
    need: OrderNeed,
    unfiltered: Vec<f64>,
    /// For each table, what storing one of its rows costs.
    storing: Vec<f64>,
    /// For each table, what making all its rows costs, if a key filter can save its share of that.
    making: Vec<f64>,
    start: Vec<Narrowing>,
    /// For each two tables, how many values their keys are drawn from. `None` if they share no key.
    values: Vec<Vec<Option<f64>>>,
}

/// A schedule under construction.
#[derive(Clone)]
struct Trial {
    tables: Vec<Narrowing>,
    key_filters: Vec<(usize, usize)>,
    cost: f64,
}

/// `None` if the joins are best as they were written.
pub fn best(
    query: &Query,
    estimates: &Estimates,
    chain: &Chain,
    need: OrderNeed,
    options: Options,
) -> Option<Schedule> {
    let model = Model::new(query, estimates, chain, need);
    let written = Vec::from_iter(0..chain.tables.len());
    let as_written = model.finish(model.unnarrowed(), written.clone()).0;
    let everything: TableSet = (1 << written.len()) - 1;
    // The first table can also narrow the others before it streams, at the price of a second pass.
    let mut candidates = vec![
        model.finish(model.narrow_in_turn(everything & !1, 0), written.clone()),
        model.finish(model.narrow_in_turn(everything, 0), written.clone()),
    ];
    for &root in &written {
        let trial = model.narrow_in_turn(everything & !(1 << root), root);
        let order = model.join_order(&trial, root);
        let (cost, schedule) = model.finish(trial, order);
        let overhead = if options.error_seed.is_some() {
            0.0
        } else {
            REORDERING
        };
        let is_allowed =
            schedule.keeps_order || need < OrderNeed::All || options.extra == Extra::Results;
        candidates.extend(is_allowed.then_some((cost / REORDERED_SHARE + overhead, schedule)));
    }
    let (cost, schedule) = candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    options.is_worth(as_written - cost).then_some(schedule)
}

impl Model<'_> {
    fn new<'a>(
        query: &Query,
        estimates: &Estimates,
        chain: &'a Chain,
        need: OrderNeed,
    ) -> Model<'a> {
        let plan = &query.plan;
        let tables = 0..chain.tables.len();
        let rows = |table: usize| chain.tables[table].rows;
        let unfiltered = Vec::from_iter(
            tables
                .clone()
                .map(|table| estimates.unfiltered_rows(plan, rows(table))),
        );
        let start = |table: usize| {
            let rows = estimates.rows(plan, rows(table));
            Narrowing {
                rows,
                filters: vec![(1 << table, rows / unfiltered[table])],
            }
        };
        let values = |left: usize, right: usize| {
            let keys = chain.keys_between(left, right);
            (!keys.is_empty())
                .then(|| estimates.shared_values(plan, rows(left), rows(right), &keys))
        };
        let read = query.columns_read();
        let storing = |table: usize| match plan[plan.origin(rows(table))] {
            Rel::Scan { source, .. } => {
                costs::INDEX + costs::CELL * read[source as usize].len() as f64
            }
            _ => costs::STORE,
        };
        let making = |table: usize| match plan[plan.origin(rows(table))] {
            Rel::GroupBy { input, .. } => estimates.rows(plan, input) * costs::INDEX,
            _ => 0.0,
        };
        Model {
            chain,
            need,
            storing: tables.clone().map(storing).collect(),
            making: tables.clone().map(making).collect(),
            start: tables.clone().map(start).collect(),
            values: tables
                .clone()
                .map(|left| tables.clone().map(|right| values(left, right)).collect())
                .collect(),
            unfiltered,
        }
    }

    fn unnarrowed(&self) -> Trial {
        let stored = self
            .start
            .iter()
            .zip(&self.storing)
            .skip(1)
            .map(|(table, cost)| table.rows * cost);
        Trial {
            tables: self.start.clone(),
            key_filters: Vec::new(),
            cost: stored.sum(),
        }
    }

    /// How many rows of `source` one of `rows` matches, if their keys are drawn from that many `values`.
    /// Also the tables whose filters that brings in.
    fn matches(
        &self,
        rows: &Narrowing,
        (source, narrowing): (usize, &Narrowing),
        values: f64,
    ) -> (TableSet, f64) {
        let applied = rows.filters.iter().fold(0, |all, (tables, _)| all | tables);
        let new = narrowing
            .filters
            .iter()
            .filter(|(tables, _)| tables & applied == 0);
        new.fold(
            (0, self.unfiltered[source] / values),
            |(all, matches), (tables, share)| (all | tables, matches * share),
        )
    }

    /// Applies the key filters of the `done` tables that pay, the strongest first.
    fn narrow(&self, trial: &mut Trial, target: usize, mut done: TableSet) {
        loop {
            let offer = |source: usize| {
                let (tables, share) = self.matches(
                    &trial.tables[target],
                    (source, &trial.tables[source]),
                    self.values[target][source]?,
                );
                (tables != 0 && share <= MAX_PASSING_SHARE).then_some((source, tables, share))
            };
            // Of two equal filters, the one with fewer keys is the quicker, and the one nearer its start is likelier to be shared.
            let rank = |&(source, tables, share): &(usize, TableSet, f64)| {
                share.max(FEW_PASSING)
                    * (1.0
                        + 0.1 * self.chain.keys_between(target, source).len() as f64
                        + 0.01 * f64::from(tables.count_ones()))
            };
            let Some((source, tables, share)) = members(done)
                .filter_map(offer)
                .min_by(|a, b| rank(a).total_cmp(&rank(b)))
            else {
                return;
            };
            let own = &mut trial.tables[target];
            trial.cost += own.rows * costs::LOOK_UP;
            own.rows *= share;
            own.filters.push((tables, share));
            trial.key_filters.push((target, source));
            done &= !(1 << source);
        }
    }

    /// Reads the `stored` tables, always next the one that would have the fewest rows, and then the `root`.
    fn narrow_in_turn(&self, stored: TableSet, root: usize) -> Trial {
        let mut trial = Trial {
            cost: 0.0,
            ..self.unnarrowed()
        };
        let mut done = 0;
        let step = |trial: &Trial, table: usize, done: TableSet| {
            let mut next = trial.clone();
            self.narrow(&mut next, table, done);
            (next.tables[table].rows, table, next)
        };
        while let Some((rows, table, next)) = members(stored & !done)
            .map(|table| step(&trial, table, done))
            .min_by(|a, b| a.0.total_cmp(&b.0))
        {
            trial = next;
            trial.cost += rows * self.storing[table]
                + if table == root {
                    self.unfiltered[root] * costs::READ
                } else {
                    0.0
                };
            done |= 1 << table;
        }
        self.narrow(&mut trial, root, done & !(1 << root));
        trial
    }

    /// What joining the table to `rows`, which are of the tables `joined`, makes of each of them.
    fn joining(
        &self,
        trial: &Trial,
        rows: &Narrowing,
        joined: TableSet,
        table: usize,
    ) -> (TableSet, f64) {
        let values = members(joined)
            .filter_map(|other| self.values[other][table])
            .fold(1.0, f64::max);
        self.matches(rows, (table, &trial.tables[table]), values)
    }

    /// Joins that multiply the rows go last. The others go back from the root to the first table and then on,
    /// so that most are joined as they were written.
    fn join_order(&self, trial: &Trial, root: usize) -> Vec<usize> {
        let mut order = vec![root];
        let mut rows = trial.tables[root].clone();
        let mut joined: TableSet = 1 << root;
        loop {
            let rank = |table: usize| {
                (
                    self.joining(trial, &rows, joined, table).1.max(FEW_MATCHES),
                    table > root,
                    table.abs_diff(root),
                )
            };
            let left = (0..trial.tables.len()).filter(|table| joined >> table & 1 == 0);
            let Some(table) =
                left.min_by(|&a, &b| rank(a).partial_cmp(&rank(b)).unwrap_or(a.cmp(&b)))
            else {
                return order;
            };
            rows.filters.push(self.joining(trial, &rows, joined, table));
            joined |= 1 << table;
            order.push(table);
        }
    }

    fn finish(&self, trial: Trial, order: Vec<usize>) -> (f64, Schedule) {
        let mut rows = trial.tables[order[0]].clone();
        let mut joined: TableSet = 1 << order[0];
        let mut cost = trial.cost
            + if order[0] > 0 {
                rows.rows * costs::COUNT
            } else {
                0.0
            };
        let made = |table: usize| {
            self.making[table] * trial.tables[table].rows / self.start[table].rows.max(1.0)
        };
        cost += order.iter().copied().map(made).sum::<f64>();
        // A key filter shares the hash table of its source's join only if that is the join of its target.
        let place = |table| order.iter().position(|&own| own == table);
        let unshared = trial
            .key_filters
            .iter()
            .filter(|&&(target, source)| place(source) < place(target));
        cost += unshared
            .map(|&(_, source)| trial.tables[source].rows * costs::INDEX)
            .sum::<f64>();
        for &table in &order[1..] {
            let (tables, matches) = self.joining(&trial, &rows, joined, table);
            let is_as_written = self.chain.is_joined_as_written(table, joined);
            let most = self.chain.tables[table]
                .fanout
                .filter(|_| is_as_written)
                .map_or(f64::MAX, |cap| cap.limit as f64);
            cost += rows.rows * costs::LOOK_UP;
            rows.rows *= matches.min(most);
            rows.filters.push((tables, matches));
            cost += rows.rows * costs::JOIN
                + if is_as_written {
                    0.0
                } else {
                    trial.tables[table].rows * costs::COUNT
                };
            joined |= 1 << table;
        }
        let deciding = order
            .iter()
            .filter(|&&table| self.chain.has_a_say_in_order(table));
        let keeps_order = order[0] == 0 && deciding.is_sorted();
        cost += rows.rows
            * match self.need {
                _ if keeps_order => 0.0,
                OrderNeed::Nothing => 0.0,
                OrderNeed::Ties | OrderNeed::Ends => costs::COUNT,
                OrderNeed::All => costs::SORT,
            };
        (
            cost,
            Schedule {
                key_filters: trial.key_filters,
                order,
                keeps_order,
            },
        )
    }
}
