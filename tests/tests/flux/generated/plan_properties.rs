//! What the logical plan claims of its relations holds for the rows that the naive evaluator finds.

use flux_logical::{Properties, RelId};
use flux_tests::{Evaluator, Settings, Size, Tally, for_all, program};
use std::collections::BTreeSet;

fn check(
    evaluator: &mut Evaluator<'_>,
    rel: RelId,
    claims: &Properties,
) -> Result<(), &'static str> {
    let rows = evaluator.rows(rel);
    if rows.len() as u64 > claims.capacity.rows() {
        return Err("capacity");
    }
    let sort_keys = Vec::from_iter(
        rows.iter()
            .map(|&row| evaluator.keys(claims.order.iter().map(|own| own.key), row)),
    );
    if !sort_keys.is_sorted_by(|a, b| Evaluator::order(&claims.order, a, b).is_le()) {
        return Err("order");
    }
    let is_unique = |keys: &Vec<_>| {
        BTreeSet::from_iter(
            rows.iter()
                .map(|&row| evaluator.keys(keys.iter().copied(), row)),
        )
        .len()
            == rows.len()
    };
    if claims.unique_keys.iter().all(is_unique) {
        Ok(())
    } else {
        Err("unique keys")
    }
}

#[test]
fn capacities_orders_and_unique_keys_hold() {
    let [ordered, unique] = [(); 2].map(|()| Tally::default());
    for_all(
        200,
        Size::Tiny,
        |recipe| (program(recipe), ()),
        |case, ()| {
            let Ok(mut query) = flux::front::logical_plan(&case.compiler(Settings::JUDGE)) else {
                return Ok(());
            };
            let options = flux_planner::Options {
                extra: flux_planner::Extra::Results,
                memory: u64::MAX,
                error_seed: None,
            };
            flux_planner::plan(&mut query, options);
            let mut evaluator = Evaluator::new(&query);
            // The evaluator goes on past a broken cap, where a run would end.
            if evaluator.faults.contains(&flux::Code::ErrCap) {
                return Ok(());
            }
            let needed = BTreeSet::from_iter(query.nodes());
            let is_needed = |key: &flux_logical::Key| {
                [key.value, key.valid]
                    .iter()
                    .all(|&lane| needed.contains(&lane.into()))
            };
            for (rel, mut claims) in query
                .properties()
                .into_iter()
                .filter(|(rel, _)| query.plan.is_closed(*rel))
            {
                // The evaluator has computed only what the query needs.
                claims.order = claims
                    .order
                    .into_iter()
                    .take_while(|own| is_needed(&own.key))
                    .collect();
                claims.unique_keys.retain(|keys| keys.iter().all(is_needed));
                ordered.add(!claims.order.is_empty());
                unique.add(!claims.unique_keys.is_empty());
                check(&mut evaluator, rel, &claims).map_err(|claim| {
                    format!("wrong {claim} for {:?} in\n{query}", query.plan[rel])
                })?;
            }
            Ok(())
        },
    );
    ordered.expect(2, "relations had an order");
    unique.expect(2, "relations had unique keys");
}
