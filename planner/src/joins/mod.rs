//! Plans each chain of inner joins: which table streams, which key filters pass between the tables, and in what
//! order the others are joined.
//!
//! Every table but the one that streams is read once, narrowed by the keys of those before it, and stored. No
//! join's result is stored to be joined, so the memory is bounded by the tables' own capacities.

mod build;
mod chain;
pub mod costs;
mod search;

use crate::options::{Extra, Options};
use crate::order_needs::OrderNeeds;
use crate::readers::readers;
use crate::wordings::Wordings;
use chain::Chain;
use flux_logical::{Expr, Node, Query, RelId};
use foldhash::{HashMap, HashSet};

pub use search::MAX_PASSING_SHARE;

/// Whether it changed the query.
pub fn reorder(query: &mut Query, options: Options) -> bool {
    if !options.may_hold(query, Extra::Tables) {
        return false;
    }
    let nodes = query.nodes();
    let tops = Vec::from_iter(
        nodes
            .iter()
            .rev()
            .filter_map(|&id| query.plan.as_rel(id))
            .filter(|&rows| chain::is_inner_join(&query.plan, rows)),
    );
    if tops.is_empty() {
        return false;
    }
    let readers = readers(query, &nodes);
    let needs = OrderNeeds::new(&query.plan, &readers);
    let mut carried = HashMap::<RelId, Vec<_>>::default();
    for &id in &nodes {
        if let Node::Expr(Expr::Carry { rows, side, value }, _) = query.plan[id] {
            carried.entry(rows).or_default().push((id, side, value));
        }
    }
    let estimates = options.estimates();
    let mut wordings = Wordings::of(query);
    let mut substitutes = HashMap::default();
    let mut planned = HashSet::default();
    for top in tops {
        if planned.contains(&top) {
            continue;
        }
        let chain = Chain::ending_at(&mut query.plan, top, &readers);
        planned.extend(chain.joins.iter().copied());
        if let Some(schedule) = search::best(query, &estimates, &chain, needs.of(top), options) {
            let built = build::build(query, &mut wordings, &chain, &schedule);
            substitutes.extend(built.substitutes(&mut query.plan, &chain, &carried));
        }
    }
    if substitutes.is_empty() {
        return false;
    }
    wordings.save(query);
    query.substitute(&substitutes);
    true
}
