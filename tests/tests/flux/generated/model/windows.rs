//! Windows of rows and of time, and shifts, alone and within groups.

use super::groups::REDUCTIONS;
use super::{Scene, Side, groups_of, judged};
use flux_tests::{Cell, Row};

judged!(of_rows, of_time, shifted);

/// Derives `field`, whose value `model` gives from the row's group and its place there. A hole is `None`.
fn along(
    scene: &mut Scene,
    side: Side,
    field: &str,
    model: impl Fn(&Scene, &[Option<usize>], usize) -> Cell,
) -> (String, Vec<Row>) {
    let (is_grouped, mut results) = (scene.dice.percent(50), vec![Cell::Na; scene.t.rows()]);
    let groups: Vec<Vec<Option<usize>>> = match is_grouped {
        true => groups_of(&scene.t, &["b"], &side.rows)
            .into_iter()
            .map(|rows| rows.into_iter().map(Some).collect())
            .collect(),
        false => vec![
            (0..scene.t.rows())
                .map(|row| side.rows.binary_search(&row).ok().and(Some(row)))
                .collect(),
        ],
    };
    for group in &groups {
        for (place, row) in group
            .iter()
            .enumerate()
            .filter_map(|(place, row)| Some((place, (*row)?)))
        {
            results[row] = model(scene, group, place);
        }
    }
    let grouping = if is_grouped {
        format!(".groupBy(b, maxGroups: {})", groups.len().max(1))
    } else {
        String::new()
    };
    let program = format!(
        "{}{grouping}.derive(result, {field}).select(result)",
        side.code
    );
    (
        program,
        side.rows
            .iter()
            .map(|&row| vec![results[row].clone()])
            .collect(),
    )
}

fn values(scene: &Scene, operand: &str, rows: &[Option<usize>]) -> Option<Vec<Cell>> {
    let cells = scene.t.cells(operand);
    rows.iter()
        .map(|row| Some(cells[(*row)?].clone()).filter(|cell| !cell.is_na()))
        .collect()
}

fn of_rows(scene: &mut Scene) -> (String, Vec<Row>) {
    let (side, len) = (scene.side("t"), scene.dice.pick(&[1, 2, 3, 4, 7, 20]));
    // The median has a method of its own for long tables.
    let (name, operand, reduce) = if scene.dice.percent(30) {
        REDUCTIONS[3]
    } else {
        scene.dice.pick(&REDUCTIONS)
    };
    along(
        scene,
        side,
        &format!("{name}({operand}, {len})"),
        |scene, group, place| {
            let window = (place + 1)
                .checked_sub(len)
                .and_then(|start| values(scene, operand, &group[start..=place]));
            window.map_or(Cell::Na, |cells| reduce(&cells))
        },
    )
}

fn of_time(scene: &mut Scene) -> (String, Vec<Row>) {
    let (mut side, seconds) = (scene.side("t"), scene.dice.pick(&[1, 2, 5]));
    let (name, operand, reduce) = scene.dice.pick(&REDUCTIONS);
    let times: Vec<i128> = (0..scene.t.rows() as i128)
        .map(|row| row / 3 + row / 7 * 2)
        .collect();
    side.code += ".derive(time, fromEpoch(div(id, 3) + div(id, 7) * 2, 1s))";
    let field = format!("{name}({operand}, {seconds}s, on: time, maxRows: 16)");
    along(scene, side, &field, |scene, group, place| {
        // Only an ungrouped window has holes, and there a row's place is the row.
        let time = |place: usize| times[group[place].unwrap_or(place)];
        let start = (0..=place)
            .rev()
            .take_while(|&earlier| time(earlier) > time(place) - seconds)
            .last()
            .unwrap();
        values(scene, operand, &group[start..=place]).map_or(Cell::Na, |cells| reduce(&cells))
    })
}

fn shifted(scene: &mut Scene) -> (String, Vec<Row>) {
    let (side, rows, name) = (
        scene.side("t"),
        scene.dice.pick(&[0, 1, 1, 2, 9]),
        scene.dice.pick(&["shift", "lead"]),
    );
    along(
        scene,
        side,
        &format!("{name}(a, {rows})"),
        |scene, group, place| {
            let from = if name == "shift" {
                place.checked_sub(rows)
            } else {
                Some(place + rows)
            };
            from.and_then(|from| *group.get(from)?)
                .map_or(Cell::Na, |row| scene.t.cells("a")[row].clone())
        },
    )
}
