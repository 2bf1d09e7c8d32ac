//! Windows of rows and of time, and shifts, alone and within groups.

use super::groups::REDUCTIONS;
use super::{Scene, Side, groups_of, judged};
use flux_tests::{Cell, Row};

judged!(of_rows, of_time, shifted);

/// Derives `field`, whose value `model` gives from the row's group and its place there.
fn along(
    scene: &mut Scene,
    side: Side,
    field: &str,
    model: impl Fn(&Scene, &[usize], usize) -> Cell,
) -> (String, Vec<Row>) {
    let is_grouped = scene.dice.percent(50);
    let mut results = vec![Cell::Na; scene.t.rows()];
    let groups = match is_grouped {
        true => groups_of(&scene.t, &["b"], &side.rows),
        false => vec![side.rows.clone()],
    };
    for group in &groups {
        for (place, &row) in group.iter().enumerate() {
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

fn values(scene: &Scene, operand: &str, rows: &[usize]) -> Option<Vec<Cell>> {
    let cells = scene.t.cells(operand);
    rows.iter()
        .map(|&row| Some(cells[row].clone()).filter(|cell| !cell.is_na()))
        .collect()
}

fn of_rows(scene: &mut Scene) -> (String, Vec<Row>) {
    let side = scene.side("t");
    let len = scene.dice.pick(&[1, 2, 3, 4, 7, 20]);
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
    let mut side = scene.side("t");
    let seconds = scene.dice.pick(&[1, 2, 5]);
    let (name, operand, reduce) = scene.dice.pick(&REDUCTIONS);
    let times: Vec<i128> = (0..scene.t.rows() as i128)
        .map(|row| row / 3 + row / 7 * 2)
        .collect();
    side.code += ".derive(time, fromEpoch(div(id, 3) + div(id, 7) * 2, 1s))";
    let field = format!("{name}({operand}, {seconds}s, on: time, maxRows: 16)");
    along(scene, side, &field, |scene, group, place| {
        let time = |place: usize| times[group[place]];
        let start = (0..=place)
            .rev()
            .take_while(|&earlier| time(earlier) > time(place) - seconds)
            .last()
            .unwrap();
        values(scene, operand, &group[start..=place]).map_or(Cell::Na, |cells| reduce(&cells))
    })
}

fn shifted(scene: &mut Scene) -> (String, Vec<Row>) {
    let side = scene.side("t");
    let rows = scene.dice.pick(&[0, 1, 1, 2, 9]);
    let name = scene.dice.pick(&["shift", "lead"]);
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
            from.and_then(|from| group.get(from).copied())
                .map_or(Cell::Na, |row| scene.t.cells("a")[row].clone())
        },
    )
}
