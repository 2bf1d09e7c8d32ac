//! Lets shares of keys take their rows from a shuffle, so that each file is read once.
//!
//! First each *dealer* reads a run of chunks, and gives the values that any share needs of its rows, with each row's share. A
//! share then has a table of its own rows in place of the source.

use super::division::Split;
use super::handover::{Handover, places, sent};
use super::positions::row_index;
use super::reach::{Reach, Reaches, lineage};
use super::share::{Share, output};
use crate::key_hash::part_of_key;
use crate::readers::readers;
use flux_ir::Prim;
use flux_logical::{Expr, ExprId, Id, Node, Query, Rel, RelId};
use std::collections::BTreeSet;

impl Split {
    /// What the dealers hand over. `None` unless the query is split by key, and its rows can leave their source.
    pub(super) fn plan_shuffle(&mut self) -> Option<Handover> {
        self.is_by_key().then_some(())?;
        let mut roots = Vec::from_iter(
            self.share_assertions
                .iter()
                .chain(&self.groups)
                .map(|&rows| Id::from(rows)),
        );
        let mut read = self.share_assertions.clone();
        for handover in &self.handovers {
            let places = places(&mut self.query.plan, handover.rows);
            roots.extend(
                handover
                    .lanes
                    .iter()
                    .chain(&places)
                    .map(|&lane| Id::from(lane))
                    .chain([handover.rows.into()]),
            );
            read.push(handover.rows);
        }
        let position = row_index(&mut self.query.plan, self.source);
        let plan = &self.query.plan;
        let is_given = |id: Id| {
            plan.domain(id) == Some(self.dealt)
                && (id == position.into() || self.is_made_by_dealt(plan, id))
        };
        let nodes = plan.reachable(roots, |id| !is_given(id));
        // A measured value belongs to its own source's rows.
        let is_measured = |&id: &Id| {
            matches!(
                plan[id],
                Node::Expr(
                    Expr::Apply {
                        prim: Prim::Measured { .. },
                        ..
                    },
                    _
                )
            )
        };
        (!nodes.iter().any(is_measured)).then_some(())?;
        let lanes = nodes
            .iter()
            .filter(|&&id| is_given(id))
            .filter_map(|&id| plan.as_expr(id));
        let readers = readers(
            &Query {
                outputs: Vec::new(),
                ..self.query.clone()
            },
            &nodes,
        )
        .remove(&self.dealt);
        read.extend(readers.into_iter().flatten().map(|reader| reader.rows));
        read.retain(|&rows| plan.origin(rows) == self.dealt);
        Some(Handover {
            rows: self.shared_filters(&read),
            lanes: lanes.collect(),
            output: None,
        })
    }

    /// The dealt rows, after the filters of single rows that all of `read` start with.
    fn shared_filters(&self, read: &[RelId]) -> RelId {
        let plan = &self.query.plan;
        let way = |rows: RelId| {
            Vec::from_iter(std::iter::successors(Some(rows), |&rows| {
                plan.kept_input(rows)
            }))
        };
        let Some(&first) = read.first() else {
            return self.dealt;
        };
        let reaches = Reaches::new(
            plan,
            self.source,
            &self.cuts,
            &plan.reachable([first], |_| true),
        );
        let is_shared = |rows: &RelId| {
            matches!(plan[*rows], Rel::Filter { .. })
                && reaches.of(*rows) == Reach::Row
                && read.iter().all(|&own| way(own).contains(rows))
        };
        way(first)
            .into_iter()
            .rev()
            .skip(1)
            .take_while(is_shared)
            .last()
            .unwrap_or(self.dealt)
    }

    /// Whether a shuffle would spare that many shares some reading. It does not if folders' names already part their keys.
    pub fn gains_from_shuffle(&self, count: u64) -> bool {
        let mut plan = self.query.plan.clone();
        let mut read = BTreeSet::new();
        self.shuffle.is_some()
            && !(0..count).all(|index| {
                let mine = self.rows_of(&mut plan, Share { index, count });
                (self.prune)(&plan, self.source(), mine)
                    .into_iter()
                    .all(|chunk| read.insert(chunk))
            })
    }

    /// More dealers than this would leave some with nothing to do.
    pub fn most_dealers(&self) -> u64 {
        self.needed_chunks().len().max(1) as u64
    }

    /// One dealer's query. Its table has a last column with each row's share, of that many `shares`.
    pub fn dealer(&self, index: u64, count: u64, shares: u64) -> Option<Query> {
        let shuffle = self.shuffle.as_ref()?;
        let mut query = Query {
            assertions: Vec::new(),
            ..self.query.clone()
        };
        let plan = &mut query.plan;
        let mut lanes: Vec<ExprId> = shuffle
            .lanes
            .iter()
            .flat_map(|&lane| sent(plan, lane))
            .collect();
        lanes.extend(places(plan, self.dealt));
        lanes.push(part_of_key(plan, &self.keys, shares));
        let position = row_index(plan, self.source);
        let is_mine = self.is_in_chunks_of(plan, position, Share { index, count });
        let mine = plan.filter(self.source, is_mine);
        let capacity = self.most_rows(plan, &lineage(plan, shuffle.rows), mine);
        query.outputs = vec![output(shuffle.rows, capacity, lanes)];
        query.rewrite(|plan, id, _| match id {
            _ if id == self.source.into() => Some(mine.into()),
            _ if id == position.into()
                || matches!(plan[id], Node::Expr(Expr::Column { .. }, _)) =>
            {
                Some(id)
            }
            _ => None,
        });
        Some(super::share::with_shape(query))
    }
}
