//! A checked program: a plan, and the tables that it must produce.

use crate::expr::Expr;
use crate::ids::{ExprId, Id, RelId};
use crate::node::Node;
use crate::plan::Plan;
use crate::rel::Rel;
use std::collections::BTreeSet;

use flux_ir::{OutputLeaf, Shape, Wording};
use flux_kinds::Capacity;
use foldhash::HashMap;

/// One of a result's outputs: the projection of some rows onto its columns.
#[derive(Clone, Debug)]
pub struct Output {
    pub rows: RelId,
    /// As the result's kind states it.
    pub capacity: Capacity,
    pub columns: Vec<Vec<OutputLeaf<ExprId>>>,
}

impl Output {
    pub fn lanes(&self) -> impl Iterator<Item = ExprId> {
        self.columns.iter().flatten().flat_map(|leaf| leaf.lanes())
    }
}

#[derive(Clone)]
pub struct Query {
    pub plan: Plan,
    pub shape: Shape,
    pub outputs: Vec<Output>,
    /// Each is a `Rel::Assert`.
    pub assertions: Vec<RelId>,
    /// What the user wrote for some conditions and relations, a part before the whole. No result depends on it.
    pub wordings: Vec<(Id, Wording)>,
    /// If the query is resumable: its operators that can keep state, in the order in which a saved state numbers them.
    pub stateful: Vec<Id>,
}

impl Query {
    pub fn roots(&self) -> Vec<Id> {
        let mut roots = Vec::new();
        for output in &self.outputs {
            roots.push(output.rows.into());
            roots.extend(output.lanes().map(Id::from));
        }
        roots.extend(self.assertions.iter().map(|&rows| Id::from(rows)));
        roots
    }

    /// Every node that the result needs, in evaluation order.
    pub fn nodes(&self) -> Vec<Id> {
        self.plan.reachable(self.roots(), |_| true)
    }

    /// The numbers of the columns that it reads, for each of its sources.
    pub fn columns_read(&self) -> Vec<BTreeSet<usize>> {
        let plan = &self.plan;
        let mut read = vec![BTreeSet::new(); plan.resources.sources.len()];
        for id in self.nodes() {
            if let Node::Expr(Expr::Column { scan, column, .. }, _) = plan[id]
                && let Rel::Scan { source, .. } = plan[scan]
            {
                read[source as usize].insert(column as usize);
            }
        }
        read
    }

    /// Rebuilds every node that the query needs, inputs first.
    ///
    /// `rule` sees a node's old id, and the node with its new inputs. It may give one of the same sort to use in its place.
    pub fn rewrite(&mut self, rule: impl FnMut(&mut Plan, Id, &Node) -> Option<Id>) {
        self.rewrite_above(HashMap::default(), rule);
    }

    /// Puts other nodes of the same sorts in place of some. What only those needed is left behind.
    pub fn replace(&mut self, replacements: HashMap<Id, Id>) {
        self.rewrite_above(replacements, |_, _, _| None);
    }

    /// Like [`Query::replace`], but what a substitute needs is substituted too. None may need the node that it stands for.
    pub fn substitute(&mut self, substitutes: &HashMap<Id, Id>) {
        let mut replaced = HashMap::<Id, Id>::default();
        let mut pending = Vec::from_iter(self.roots().into_iter().rev().map(|root| (root, false)));
        while let Some((id, has_inputs)) = pending.pop() {
            let substitute = substitutes.get(&id).filter(|&&other| other != id);
            if has_inputs {
                let new = substitute
                    .map(|other| replaced[other])
                    .unwrap_or_else(|| self.plan.with_inputs(id, |input| replaced[&input]));
                replaced.insert(id, new);
            } else if !replaced.contains_key(&id) {
                let inputs = substitute.map_or(self.plan.inputs(id), std::slice::from_ref);
                pending.push((id, true));
                pending.extend(inputs.iter().rev().map(|&input| (input, false)));
            }
        }
        self.replace(replaced);
    }

    fn rewrite_above(
        &mut self,
        mut replaced: HashMap<Id, Id>,
        mut rule: impl FnMut(&mut Plan, Id, &Node) -> Option<Id>,
    ) {
        let mut nodes = self
            .plan
            .reachable(self.roots(), |id| !replaced.contains_key(&id));
        nodes.retain(|id| !replaced.contains_key(id));
        for id in nodes {
            let mut node = self.plan[id].clone();
            node.visit_inputs(|input| *input = replaced[input]);
            let new = rule(&mut self.plan, id, &node).unwrap_or_else(|| self.plan.rebuild(node));
            replaced.insert(id, new);
        }
        for output in &mut self.outputs {
            output.rows = RelId(replaced[&output.rows.0]);
            for leaf in output.columns.iter_mut().flatten() {
                *leaf = leaf.map(|lane| ExprId(replaced[&lane.0]));
            }
        }
        let assertions = self.assertions.iter_mut().map(|rows| &mut rows.0);
        let worded = self.wordings.iter_mut().map(|(id, _)| id);
        for id in assertions.chain(worded).chain(&mut self.stateful) {
            *id = *replaced.get(id).unwrap_or(id);
        }
    }
}
