//! Sorts, their first and last rows, and ranks.

use super::{Scene, judged};
use flux_tests::{Cell, Row};

judged!(sort, rank);

fn sort(scene: &mut Scene) -> (String, Vec<Row>) {
    let mut side = scene.side("t");
    let keys = scene.keys();
    let keys: Vec<(&str, bool)> = keys
        .iter()
        .map(|key| (*key, scene.dice.percent(50)))
        .collect();
    let columns: Vec<(&[Cell], bool)> = keys
        .iter()
        .map(|&(key, descends)| (scene.t.cells(key), descends))
        .collect();
    side.rows.sort_by(|&a, &b| {
        let order = |&(cells, descends): &(&[Cell], bool)| match descends
            && !cells[a].is_na()
            && !cells[b].is_na()
        {
            true => cells[b].cmp(&cells[a]),
            false => cells[a].cmp(&cells[b]),
        };
        columns
            .iter()
            .map(order)
            .find(|order| order.is_ne())
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let kept = scene.dice.pick(&[1, 3, 40, 600]);
    let all = side.rows.len();
    let (cut, rows) = match scene.dice.below(5) {
        0 => (format!(".head({kept})"), &side.rows[..kept.min(all)]),
        1 => (
            format!(".tail({kept})"),
            &side.rows[all.saturating_sub(kept)..],
        ),
        _ => (String::new(), &side.rows[..]),
    };
    let spell = |&(key, descends): &(&str, bool)| {
        if descends {
            format!("desc({key})")
        } else {
            key.to_owned()
        }
    };
    let keys = keys.iter().map(spell).collect::<Vec<_>>().join(", ");
    let program = format!("{}.sortBy({keys}){cut}.select(id, a, b)", side.code);
    (
        program,
        rows.iter()
            .map(|&row| scene.t.row(&["id", "a", "b"], row))
            .collect(),
    )
}

fn rank(scene: &mut Scene) -> (String, Vec<Row>) {
    let side = scene.side("t");
    let is_grouped = scene.dice.percent(50);
    let cells = scene.t.cells("a");
    let mut ranks = vec![Vec::new(); scene.t.rows()];
    for group in super::groups_of(&scene.t, if is_grouped { &["b"] } else { &[] }, &side.rows) {
        let mut sorted: Vec<&Cell> = group.iter().map(|&row| &cells[row]).collect();
        sorted.sort();
        let mut distinct = sorted.clone();
        distinct.dedup();
        for row in group {
            let among =
                |all: &Vec<&Cell>| Cell::count(1 + all.partition_point(|cell| **cell < cells[row]));
            ranks[row] = if cells[row].is_na() {
                vec![Cell::Na; 2]
            } else {
                vec![among(&sorted), among(&distinct)]
            };
        }
    }
    let grouping = if is_grouped {
        ".groupBy(b, maxGroups: 700000)"
    } else {
        ""
    };
    let program = format!(
        "{}{grouping}.derive({{ r: rank(a), d: denseRank(a) }}).select(r, d)",
        side.code
    );
    (
        program,
        side.rows.iter().map(|&row| ranks[row].clone()).collect(),
    )
}
