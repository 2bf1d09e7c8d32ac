//! Puts off a sort, or drops it, where its readers cannot tell.

use crate::order_needs::{OrderNeed, OrderNeeds};
use crate::readers::{Reader, Readers, readers};
use crate::reroute::reroute;
use crate::wordings::Wordings;
use flux_ir::Comparison;
use flux_logical::{
    Expr, ExprId, Id, JoinKind, Key, Node, Over, Plan, Query, Reduction, Rel, RelId, Side, SortKey,
    Tuple,
};
use foldhash::{HashMap, HashSet};

fn full_sort(plan: &Plan, rows: RelId) -> Option<(&[SortKey], bool)> {
    match &plan[rows] {
        Rel::Sort {
            keys,
            limit: None,
            is_restoring,
            ..
        } if plan.is_closed(rows) => Some((keys, *is_restoring)),
        _ => None,
    }
}

/// Applies `step` until it changes nothing, and gives whether it ever did.
fn repeat(query: &mut Query, step: fn(&mut Query, &Readers) -> bool) -> bool {
    let plan = &query.plan;
    if !plan.ids().any(|id| {
        plan.as_rel(id)
            .and_then(|rows| full_sort(plan, rows))
            .is_some()
    }) {
        return false;
    }
    let mut has_changed = false;
    while step(query, &readers(query, &query.nodes())) {
        has_changed = true;
    }
    has_changed
}

/// Takes the sort out, so that its readers see its input.
fn remove(query: &mut Query, sort: RelId, mut substitutes: HashMap<Id, Id>) {
    substitutes.insert(sort.into(), query.plan.input(sort, Side::Left).into());
    for id in query.plan.ids() {
        if let Node::Expr(Expr::Carry { rows, value, .. }, _) = query.plan[id]
            && rows == sort
        {
            substitutes.insert(id, value.into());
        }
    }
    query.substitute(&substitutes);
}

/// Adds a sort of `input`, which has the wording of `like`, and has the readers of `input` take it.
fn insert(query: &mut Query, input: RelId, keys: Vec<SortKey>, like: RelId) -> bool {
    let is_restoring = full_sort(&query.plan, like).is_some_and(|(_, is_restoring)| is_restoring);
    let sort = query.plan.rel(Rel::Sort {
        input,
        keys,
        limit: None,
        is_restoring,
    });
    let mut wordings = Wordings::of(query);
    wordings.pass(like, sort);
    let is_inserted = !query.nodes().contains(&sort.into()) && reroute(query, sort);
    wordings.save(query);
    is_inserted
}

fn carried(plan: &mut Plan, rows: RelId, own: SortKey) -> SortKey {
    let [value, valid] =
        [own.key.value, own.key.valid].map(|lane| plan.carry(rows, Side::Left, lane));
    SortKey {
        key: Key { value, valid },
        ..own
    }
}

/// Moves a sort past the joins between it and a `head`, so that it need keep only a few rows. A join keeps its
/// left side's order and the sort is stable, so the two commute.
pub fn lift_to_limits(query: &mut Query) -> bool {
    repeat(query, |query, readers| {
        let plan = &query.plan;
        let mut limited = HashSet::default();
        let mut found = None;
        for (&origin, own) in readers.iter().rev() {
            let join = |reader: &Reader| {
                streaming_join(plan, reader).filter(|join| limited.contains(join))
            };
            if let ([reader], Some(_)) = (&own[..], full_sort(plan, origin)) {
                found = found.or(join(reader).map(|join| (origin, join)));
            }
            if own
                .iter()
                .all(|reader| is_limited(plan, reader) || join(reader).is_some())
            {
                limited.insert(origin);
            }
        }
        let Some((sort, join)) = found else {
            return false;
        };
        let keys = full_sort(plan, sort).expect("it is a sort").0.to_vec();
        let lift = |own: SortKey| {
            let sorted = carried(&mut query.plan, sort, own);
            carried(&mut query.plan, join, sorted)
        };

        let keys = keys.into_iter().map(lift).collect();
        let is_lifted = insert(query, join, keys, sort);
        if is_lifted {
            remove(query, sort, HashMap::default());
        }
        is_lifted
    })
}

/// The join that the reader is, if it takes the rows one by one and in their order.
fn streaming_join(plan: &Plan, reader: &Reader) -> Option<RelId> {
    let streams = match reader.rel(plan)? {
        Rel::Join(join) => {
            join.kind != JoinKind::Full && plan.resources.site(join.fanout.site).is_fatal()
        }
        own => matches!(own, Rel::CrossJoin { .. }),
    };
    plan.as_rel(reader.by?)
        .filter(|&join| streams && reader.side == Side::Left && plan.is_closed(join))
}

/// Whether the reader is a `head`, or follows one.
fn is_limited(plan: &Plan, reader: &Reader) -> bool {
    let is_head = |rel: &Rel| {
        matches!(
            rel,
            Rel::Head {
                over: Over { groups: None, .. },
                ..
            }
        )
    };
    let mut earlier = std::iter::successors(Some(reader.rows), |&rows| plan.kept_input(rows));
    reader.rel(plan).is_some_and(is_head) || earlier.any(|rows| is_head(&plan[rows]))
}

/// Drops the sorts whose order no reader needs, or that a later sort or a reduction can take from their keys.
pub fn drop_unneeded(query: &mut Query) -> bool {
    repeat(query, |query, readers| {
        let needs = OrderNeeds::new(&query.plan, readers);
        readers.iter().rev().any(|(&sort, own)| {
            match (full_sort(&query.plan, sort), needs.of(sort)) {
                (Some(_), OrderNeed::Nothing | OrderNeed::Ties)
                | (Some(([_], true)), OrderNeed::Ends) => dissolve(query, sort, own, &needs),
                _ => false,
            }
        })
    })
}

/// Takes one step towards dropping the sort, and gives whether it could.
fn dissolve(query: &mut Query, sort: RelId, readers: &[Reader], needs: &OrderNeeds) -> bool {
    let plan = &mut query.plan;
    let keys = full_sort(plan, sort).expect("it is a sort").0.to_vec();
    let keys = Vec::from_iter(keys.into_iter().map(|own| carried(plan, sort, own)));
    let mut substitutes = HashMap::default();
    for reader in readers {
        let Some(id) = reader
            .by
            .filter(|_| needs.of_reader(plan, reader) != OrderNeed::Nothing)
        else {
            continue;
        };
        let new = match (reader.rel(plan).cloned(), reader.tuple(plan).cloned()) {
            (
                Some(Rel::Sort {
                    input,
                    keys: mut own,
                    limit,
                    is_restoring,
                }),
                _,
            ) => {
                let more = Vec::from_iter(
                    keys.iter()
                        .filter(|key| !own.iter().any(|own| own.key == key.key)),
                );
                own.extend(more);
                plan.rel(Rel::Sort {
                    input,
                    keys: own,
                    limit,
                    is_restoring,
                })
                .into()
            }
            (
                _,
                Some(Tuple::Reduce {
                    over,
                    filter,
                    function,
                }),
            ) => {
                let (order, value) = match function {
                    Reduction::First { value } => (Comparison::Less, value),
                    Reduction::Last { value } => (Comparison::Greater, value),
                    _ => unreachable!("no other reduction needs only the ends"),
                };
                let function = Reduction::ExtremeBy {
                    order,
                    value,
                    key: keys[0].key.value,
                };
                plan.tuple(Tuple::Reduce {
                    over,
                    filter,
                    function,
                })
                .into()
            }
            // The groups are sorted by their first positions instead, after which their input's order is free.
            _ => {
                let groups = reader
                    .groups(plan)
                    .expect("no other reader needs only the ends");
                let over = Over {
                    rows: reader.rows,
                    groups: Some(groups),
                };
                let function = Reduction::Extreme {
                    order: Comparison::Less,
                    value: keys[0].key.value,
                };
                let [value] = plan.parts(Tuple::Reduce {
                    over,
                    filter: ExprId::TRUE,
                    function,
                });
                let first = SortKey {
                    key: Key {
                        value,
                        valid: ExprId::TRUE,
                    },
                    is_descending: false,
                };
                return insert(query, groups, vec![first], sort);
            }
        };
        substitutes.insert(id, new);
    }
    remove(query, sort, substitutes);
    true
}
