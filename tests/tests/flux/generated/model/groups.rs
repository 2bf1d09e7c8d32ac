//! Grouped reductions, and the verbs that keep some rows of each group.

use super::{Scene, groups_of, judged};
use flux_tests::{Cell, Row};
use std::collections::BTreeSet;

judged!(aggregate, ends);

type Reduce = fn(&[Cell]) -> Cell;

/// Each reduction with its operand, and what it makes of the values that are not `na`.
pub const REDUCTIONS: [(&str, &str, Reduce); 10] = [
    ("sum", "n", |cells| {
        cells
            .iter()
            .filter_map(Cell::whole)
            .reduce(|a, b| a + b)
            .map_or(Cell::Na, Cell::Whole)
    }),
    ("mean", "x", |cells| {
        Cell::float(numbers(cells).iter().sum::<f64>() / cells.len() as f64)
    }),
    ("variance", "n", variance),
    ("median", "n", median),
    ("lowest", "a", |cells| {
        cells.iter().min().cloned().unwrap_or(Cell::Na)
    }),
    ("highest", "b", |cells| {
        cells.iter().max().cloned().unwrap_or(Cell::Na)
    }),
    ("first", "a", |cells| {
        cells.first().cloned().unwrap_or(Cell::Na)
    }),
    ("last", "b", |cells| {
        cells.last().cloned().unwrap_or(Cell::Na)
    }),
    ("count", "a", |cells| Cell::count(cells.len())),
    ("countDistinct", "b", |cells| {
        Cell::count(cells.iter().collect::<BTreeSet<_>>().len())
    }),
];

fn numbers(cells: &[Cell]) -> Vec<f64> {
    cells.iter().filter_map(Cell::number).collect()
}

fn variance(cells: &[Cell]) -> Cell {
    let values = numbers(cells);
    let count = cells.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values
        .iter()
        .map(|value| (value - mean) * (value - mean))
        .sum();
    if cells.len() < 2 {
        Cell::Na
    } else {
        Cell::float(squares / (count - 1.0))
    }
}

fn median(cells: &[Cell]) -> Cell {
    let mut values = numbers(cells);
    values.sort_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else {
        return Cell::Na;
    };
    Cell::float((values[last / 2] + values[values.len() / 2]) / 2.0)
}

fn aggregate(scene: &mut Scene) -> (String, Vec<Row>) {
    let side = scene.side("t");
    let keys = scene.keys();
    let most = scene.dice.pick(&[3, 50, 700_000, 700_000]);
    let chosen = [(); 3].map(|()| scene.dice.pick(&REDUCTIONS));
    let row = |group: &Vec<usize>| {
        let reduced = chosen.map(|(_, operand, reduce)| {
            let cells = scene.t.cells(operand);
            reduce(
                &group
                    .iter()
                    .map(|&row| cells[row].clone())
                    .filter(|cell| !cell.is_na())
                    .collect::<Vec<_>>(),
            )
        });
        [
            scene.t.row(keys, group[0]),
            vec![Cell::count(group.len())],
            reduced.to_vec(),
        ]
        .concat()
    };
    let fields: String = (0..)
        .zip(chosen)
        .map(|(at, (name, operand, _))| format!(", r{at}: {name}({operand})"))
        .collect();
    let grouping = format!(
        "groupBy({}, maxGroups: {most}, overflow: Drop)",
        keys.join(", ")
    );
    let program = format!("{}.{grouping}.agg({{ rows: count(){fields} }})", side.code);
    (
        program,
        groups_of(&scene.t, keys, &side.rows)
            .iter()
            .take(most)
            .map(row)
            .collect(),
    )
}

fn ends(scene: &mut Scene) -> (String, Vec<Row>) {
    let side = scene.side("t");
    let keys = scene.keys();
    let verb = scene.dice.pick(&["distinct", "head", "tail"]);
    let count = if verb == "distinct" {
        1
    } else {
        scene.dice.pick(&[1, 2, 5])
    };
    let listed = keys.join(", ");
    let kept = |mut group: Vec<usize>| {
        if verb == "tail" {
            group.reverse();
        }
        group.into_iter().take(count)
    };
    let rows: BTreeSet<usize> = groups_of(&scene.t, keys, &side.rows)
        .into_iter()
        .flat_map(kept)
        .collect();
    let verbs = match verb {
        "distinct" => format!("distinct({listed}, maxGroups: 700000)"),
        _ => format!("groupBy({listed}, maxGroups: 700000).{verb}({count})"),
    };
    (
        format!("{}.{verbs}.select(id)", side.code),
        rows.into_iter().map(|row| vec![Cell::count(row)]).collect(),
    )
}
