//! Makes the query that puts the shares' rows in order, and does the work that comes after the groups.

use super::division::Split;
use super::handover::{Handover, places, received};
use flux_ir::{Diagnostic, Scalars, Source, Ty};
use flux_kinds::Capacity;
use flux_logical::{Expr, ExprId, Id, Key, Plan, Query, Rel, RelId, Side, SortKey};
use foldhash::HashMap;
use std::sync::Arc;

impl Split {
    /// `tables` has each handover's rows, share after share. `sizes` has each grouping's size, over all the shares.
    pub fn merge(&self, tables: Vec<Arc<dyn Source>>, sizes: &[u64]) -> Result<Query, Diagnostic> {
        let mut query = Query {
            wordings: Vec::new(),
            ..self.query.clone()
        };
        for (&groups, &size) in self.groups.iter().zip(sizes) {
            if let Rel::GroupBy { cap, .. } = query.plan[groups]
                && size > cap.limit
            {
                return Err(query.plan.resources.site(cap.site).diagnostic.clone());
            }
        }
        let mut of_groups = HashMap::<Id, Id>::default();
        for (handover, table) in self.handovers.iter().zip(tables) {
            let (rows, lanes) = self.receive(&mut query.plan, handover, table, false);
            let Some(output) = handover.output.map(|number| &mut query.outputs[number]) else {
                of_groups.insert(handover.rows.into(), rows.into());
                of_groups.extend(
                    lanes
                        .into_iter()
                        .map(|(old, new)| (Id::from(old), Id::from(new))),
                );
                continue;
            };
            output.rows = rows;
            for leaf in output.columns.iter_mut().flatten() {
                *leaf = leaf.map(|lane| *lanes.get(&lane).unwrap_or(&lane));
            }
        }
        query.replace(of_groups);
        for output in &mut query.outputs {
            output.capacity = output.capacity.min(query.plan.capacity(output.rows));
        }
        Ok(query)
    }

    /// What stands for the handover's rows, and for each of its lanes. If they are only `some` of those rows, no fault can number them.
    pub(super) fn receive(
        &self,
        plan: &mut Plan,
        handover: &Handover,
        table: Arc<dyn Source>,
        some: bool,
    ) -> (RelId, HashMap<ExprId, ExprId>) {
        let source = plan.resources.sources.len() as u32;
        let capacity = Capacity::new(table.row_count());
        plan.resources.sources.push(table);
        let scan = plan.rel(Rel::Scan { source, capacity });
        let mut columns = 0..;
        let mut next = |plan: &mut Plan, ty: Ty| {
            let column = columns.next().unwrap_or_default();
            plan.expr(
                Expr::Column {
                    scan,
                    column,
                    leaf: 0,
                    is_validity: false,
                },
                ty,
            )
        };
        let receive = |&lane: &ExprId| (lane, received(plan, plan.ty(lane), &mut next));
        let mut lanes: HashMap<ExprId, ExprId> = handover.lanes.iter().map(receive).collect();
        if !self.is_by_key() {
            return (scan, lanes);
        }
        let places = places(plan, handover.rows);
        let key = |_| SortKey {
            key: Key {
                value: next(plan, Ty::Int),
                valid: ExprId::TRUE,
            },
            is_descending: false,
        };
        let keys = places.into_iter().map(key).collect();
        let sorted = plan.rel(Rel::Sort {
            input: scan,
            keys,
            limit: None,
            is_restoring: some,
        });
        for lane in &handover.lanes {
            lanes.insert(*lane, plan.carry(sorted, Side::Left, lanes[lane]));
        }
        (sorted, lanes)
    }
}
