//! Where rows from outside a grouped verb meet the values of its groups.
//!
//! Such a mix can mean the group's own rows, or all the rows once for each group. The engine can only give the first,
//! so it is allowed only where nothing else can be meant.

use super::{Builder, Checked, Failure};
use crate::value::{Grouped, Scalar, Scope, Value};
use flux_ir::{Code, NodeId};
use flux_kinds::Kind;
use std::rc::Rc;

/// A grouping while its verb's arguments are checked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OpenGroup {
    pub within: Scope,
    /// Not so for `agg`.
    pub keeps_rows: bool,
}

impl Builder {
    /// The open grouping that one of `values` belongs to, if the rows of `scope` are outside it.
    fn group_met(&self, scope: &Scope, values: &[Value]) -> Option<OpenGroup> {
        let holds = |open: &OpenGroup, value: &Value| match value {
            Value::Column(column) => column.scope.grouping == open.within.grouping,
            _ => {
                let mut nodes = value.scalars().into_iter().flat_map(Scalar::nodes);
                open.within
                    .grouping
                    .is_some_and(|grouping| nodes.any(|node| self.rows(node) == grouping.groups))
            }
        };
        let mut outside = self
            .open_groups
            .iter()
            .filter(|open| open.within.grouping != scope.grouping);
        outside
            .find(|open| values.iter().any(|value| holds(open, value)))
            .copied()
    }

    /// The rows once they have met `values`: within the group, if they are those that its verb keeps.
    pub(super) fn meeting(&mut self, scope: Scope, values: &[Value]) -> Checked<Scope> {
        match self.group_met(&scope, values) {
            None => Ok(scope),
            Some(OpenGroup {
                within,
                keeps_rows: true,
            }) if within.label == scope.label => {
                Ok(self.merge(Some(scope), Some(within))?.unwrap_or(scope))
            }
            Some(_) => Err(outside_the_group()),
        }
    }

    /// Refuses to give a group's value to rows that stay outside it.
    pub(super) fn keep_apart(&self, scope: &Scope, value: &Value) -> Checked<()> {
        self.group_met(scope, std::slice::from_ref(value))
            .map_or(Ok(()), |_| Err(outside_the_group()))
    }

    pub(super) fn keep_nodes_apart(&self, scope: &Scope, nodes: &[NodeId]) -> Checked<()> {
        nodes
            .iter()
            .try_for_each(|&node| self.keep_apart(scope, &Scalar::new(Kind::Any, node).into()))
    }

    /// The same groups under a node of their own if their verb is open, so that the values of the two are told apart.
    pub(crate) fn regrouped(&mut self, grouped: &Rc<Grouped>) -> Checked<Rc<Grouped>> {
        if self
            .open_groups
            .iter()
            .all(|open| open.within.grouping != grouped.within.scope.grouping)
        {
            return Ok(grouped.clone());
        }
        let again = self.group_by(
            &grouped.table,
            &grouped.by,
            grouped.max_groups.rows(),
            grouped.overflow,
            "groupBy",
        )?;
        Ok(Rc::new(Grouped {
            alias: grouped.alias.clone(),
            ..again
        }))
    }
}

fn outside_the_group() -> Failure {
    Failure::new(Code::ErrRows, "this mixes a group's value with rows from outside the group")
        .help("`derive` the column before `groupBy` and use its bare name, or `agg` first and `join` the tables")
}
