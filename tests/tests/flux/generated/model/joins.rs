//! Joins on equal keys, and as-of joins.

use super::{Scene, Side, judged};
use flux_tests::{Cell, Row, Table};
use std::collections::{BTreeMap, BTreeSet};

judged!(equal, semi, as_of);

/// The rows of each key that has no `na`.
fn by_key(table: &Table, keys: &[&str], side: &Side) -> BTreeMap<Row, Vec<usize>> {
    let mut found = BTreeMap::<Row, Vec<usize>>::new();
    side.rows
        .iter()
        .for_each(|&row| found.entry(table.row(keys, row)).or_default().push(row));
    found.retain(|key, _| !key.iter().any(Cell::is_na));
    found
}

fn pair(left: Option<usize>, right: Option<usize>) -> Row {
    [left, right]
        .map(|row| row.map_or(Cell::Na, Cell::count))
        .to_vec()
}

fn equal(scene: &mut Scene) -> (String, Vec<Row>) {
    let left = scene.side("t");
    let right = scene.side("u");
    let keys = scene.keys();
    let kind = scene.dice.pick(&["Inner", "Left", "Full"]);
    let fanout = scene.dice.pick(&[1, 2, 4]);
    let matches = by_key(&scene.u, keys, &right);
    let mut rows = Vec::new();
    for &row in &left.rows {
        match matches.get(&scene.t.row(keys, row)) {
            Some(found) => rows.extend(
                found
                    .iter()
                    .take(fanout)
                    .map(|&other| pair(Some(row), Some(other))),
            ),
            None => rows.extend((kind != "Inner").then(|| pair(Some(row), None))),
        }
    }
    if kind == "Full" {
        let met: BTreeSet<Row> = by_key(&scene.t, keys, &left).into_keys().collect();
        let unmatched = right
            .rows
            .iter()
            .filter(|&&row| !met.contains(&scene.u.row(keys, row)));
        rows.extend(unmatched.map(|&row| pair(None, Some(row))));
    }
    let options = format!(
        "key: [{}], kind: {kind}, maxFanout: {fanout}, overflow: Drop",
        keys.join(", ")
    );
    (
        format!(
            "{}.join({}, {options}, take: {{ other: id }}).select(id, other)",
            left.code, right.code
        ),
        rows,
    )
}

fn semi(scene: &mut Scene) -> (String, Vec<Row>) {
    let left = scene.side("t");
    let right = scene.side("u");
    let keys = scene.keys();
    let verb = scene.dice.pick(&["semiJoin", "antiJoin"]);
    let matches = by_key(&scene.u, keys, &right);
    let kept = left
        .rows
        .iter()
        .filter(|&&row| matches.contains_key(&scene.t.row(keys, row)) == (verb == "semiJoin"));
    let program = format!(
        "{}.{verb}({}, key: [{}]).select(id)",
        left.code,
        right.code,
        keys.join(", ")
    );
    (program, kept.map(|&row| vec![Cell::count(row)]).collect())
}

fn as_of(scene: &mut Scene) -> (String, Vec<Row>) {
    let left = scene.side("t");
    let mut right = scene.side("u");
    let by = scene.dice.pick(&[&[][..], &[], &["a"], &["a", "b"]]);
    let direction = scene.dice.pick(&["Backward", "Forward", "Nearest"]);
    let strict = scene.dice.percent(40);
    let tolerance = scene.dice.pick(&[None, None, Some(0), Some(3)]);
    let right_times = scene.u.cells("at");
    right.rows.retain(|&row| !right_times[row].is_na());
    let groups = by_key(&scene.u, by, &right);
    let matched = |row: usize| {
        let time = scene.t.cells("at")[row].whole()?;
        let group = groups.get(&scene.t.row(by, row))?;
        let gap = |other: usize| right_times[other].whole().unwrap() - time;
        let behind = group.partition_point(|&other| gap(other) < 0 || (gap(other) == 0 && !strict));
        let ahead = group.partition_point(|&other| gap(other) < 0 || (gap(other) == 0 && strict));
        let before = group[..behind].last().filter(|_| direction != "Forward");
        let after = group.get(ahead).filter(|_| direction != "Backward");
        let nearest = before
            .into_iter()
            .chain(after)
            .copied()
            .min_by_key(|&other| gap(other).abs());
        nearest.filter(|&other| tolerance.is_none_or(|tolerance| gap(other).abs() <= tolerance))
    };
    let mut options =
        format!("key: at, direction: {direction}, strict: {strict}, take: {{ other: id }}");
    options.extend(tolerance.map(|tolerance| format!(", tolerance: {tolerance}")));
    options.extend((!by.is_empty()).then(|| format!(", by: [{}]", by.join(", "))));
    let program = format!(
        "{}.asofJoin({}, {options}).select(id, other)",
        left.code, right.code
    );
    (
        program,
        left.rows
            .iter()
            .map(|&row| pair(Some(row), matched(row)))
            .collect(),
    )
}
