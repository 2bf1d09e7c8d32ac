//! A chain of inner joins as a graph: its tables, and the sets of their keys that must be equal.

use crate::readers::Readers;
use crate::rebase::{back_to, rebase};
use flux_logical::{Cap, JoinKey, JoinKind, Key, Plan, Rel, RelId, Side};

/// The search takes time to the fourth power of the tables, so a longer chain is planned in pieces.
const MAX_TABLES: usize = 12;

/// Some of a chain's tables, with a bit for each.
pub type TableSet = u32;

#[derive(Clone, Copy)]
pub struct TableKey {
    pub key: Key,
    /// Keys with the same number are equal in every row of the result.
    pub class: usize,
}

pub struct Table {
    pub rows: RelId,
    /// Those by which it was joined come first.
    pub keys: Vec<TableKey>,
    pub written_keys: usize,
    /// On its rows for one row of the tables before it. The first table and a cross join have none.
    pub fanout: Option<Cap>,
}

pub struct Chain {
    /// In the order in which they were written.
    pub tables: Vec<Table>,
    /// The first joins the first two tables, and each later one adds the next.
    pub joins: Vec<RelId>,
}

/// With `overflow: Drop`, which rows match depends on the order of the joins.
pub fn is_inner_join(plan: &Plan, rows: RelId) -> bool {
    plan.is_closed(rows)
        && match &plan[rows] {
            Rel::Join(join) => {
                join.kind == JoinKind::Inner && plan.resources.site(join.fanout.site).is_fatal()
            }
            own => matches!(own, Rel::CrossJoin { .. }),
        }
}

fn keys_and_cap(plan: &Plan, join: RelId) -> (Vec<JoinKey>, Option<Cap>) {
    match &plan[join] {
        Rel::Join(join) => (join.keys.clone(), Some(join.fanout)),
        _ => (Vec::new(), None),
    }
}

/// A left key, as far down the chain as it has been traced.
#[derive(Clone, Copy)]
struct Traced {
    key: Key,
    /// The join whose right table has it, counted from the top. `None` while it lies further down.
    depth: Option<usize>,
}

impl Traced {
    /// `None` if it needs both sides of the join at that `depth`.
    fn through(self, plan: &mut Plan, join: RelId, depth: usize) -> Option<Traced> {
        if self.depth.is_some() {
            return Some(self);
        }
        [Side::Right, Side::Left].into_iter().find_map(|side| {
            let [value, valid] =
                rebase(plan, [self.key.value, self.key.valid], &back_to(join, side))?;
            Some(Traced {
                key: Key { value, valid },
                depth: (side == Side::Right).then_some(depth),
            })
        })
    }
}

impl Chain {
    /// It goes down the left side for as long as nothing else reads a join's rows, and each key is one table's.
    pub fn ending_at(plan: &mut Plan, top: RelId, readers: &Readers) -> Chain {
        let mut joins = vec![top];
        let mut left_keys = Vec::<Traced>::new();
        let first = loop {
            let join = joins[joins.len() - 1];
            left_keys.extend(keys_and_cap(plan, join).0.iter().map(|key| Traced {
                key: key.left,
                depth: None,
            }));
            let left = plan.input(join, Side::Left);
            let goes_on = joins.len() + 1 < MAX_TABLES
                && is_inner_join(plan, left)
                && readers[&left].len() == 1;
            let further = goes_on.then(|| {
                left_keys
                    .iter()
                    .map(|key| key.through(plan, left, joins.len()))
                    .collect::<Option<Vec<_>>>()
            });
            let Some(further) = further.flatten() else {
                break left;
            };
            left_keys = further;
            joins.push(left);
        };
        let table = |rows, fanout| Table {
            rows,
            keys: Vec::new(),
            written_keys: 0,
            fanout,
        };
        let mut tables = vec![table(first, None)];
        tables.extend(
            joins
                .iter()
                .rev()
                .map(|&join| table(plan.input(join, Side::Right), keys_and_cap(plan, join).1)),
        );
        let mut classes = 0..;
        for (depth, &join) in joins.iter().enumerate() {
            let own = &mut tables[joins.len() - depth];
            for key in keys_and_cap(plan, join).0 {
                own.keys.push(TableKey {
                    key: key.right,
                    class: classes.next().unwrap_or_default(),
                });
            }
            own.written_keys = own.keys.len();
        }
        let places = left_keys
            .iter()
            .map(|own| (own.depth.map_or(0, |depth| joins.len() - depth), own.key));
        for (class, (table, key)) in places.enumerate() {
            tables[table].keys.push(TableKey { key, class });
        }
        joins.reverse();
        let mut chain = Chain { tables, joins };
        (0..chain.tables.len()).for_each(|table| chain.merge_classes(table));
        chain
    }

    /// Where a table has one key in two classes, they are one class.
    fn merge_classes(&mut self, table: usize) {
        for at in (0..self.tables[table].keys.len()).rev() {
            let own = &mut self.tables[table];
            let TableKey { key, class } = own.keys[at];
            if let Some(&same) = own.keys[..at].iter().find(|other| other.key == key) {
                if at >= own.written_keys {
                    own.keys.remove(at);
                }
                let all = self.tables.iter_mut().flat_map(|table| &mut table.keys);
                all.filter(|other| other.class == class)
                    .for_each(|other| other.class = same.class);
            }
        }
    }

    pub fn keys_in(&self, table: usize, class: usize) -> impl Iterator<Item = Key> {
        self.tables[table]
            .keys
            .iter()
            .filter(move |own| own.class == class)
            .map(|own| own.key)
    }

    /// The keys that two tables share, in the order of the right one's, so that all who look it up can use one hash table.
    pub fn keys_between(&self, left: usize, right: usize) -> Vec<JoinKey> {
        let pair = |own: &TableKey| {
            Some(JoinKey {
                left: self.keys_in(left, own.class).next()?,
                right: own.key,
            })
        };
        self.tables[right].keys.iter().filter_map(pair).collect()
    }

    /// Whether joining the table to those `joined` finds the matches that the program's own join would, so that its
    /// fan-out can be checked there. All the tables before it must be there, and no later one may add a key.
    pub fn is_joined_as_written(&self, table: usize, joined: TableSet) -> bool {
        let before = (1 << table) - 1;
        let has = |set: TableSet, class| {
            members(set).any(|other| self.keys_in(other, class).next().is_some())
        };
        table > 0
            && joined & before == before
            && self.tables[table]
                .keys
                .iter()
                .all(|own| has(before, own.class) || !has(joined, own.class))
    }

    /// Whether the table can give a row of those before it several matches, so that the result's order depends on its own.
    pub fn has_a_say_in_order(&self, table: usize) -> bool {
        self.tables[table].fanout.is_none_or(|cap| cap.limit > 1)
    }
}

pub fn members(set: TableSet) -> impl Iterator<Item = usize> + Clone {
    (0..MAX_TABLES).filter(move |table| set >> table & 1 == 1)
}
