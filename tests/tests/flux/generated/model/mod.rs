//! Judges joins, sorts, groups and windows by a naive model that goes row by row.
//! Both engines share the VM's tables and sorts, so only this can catch a fault there.

mod groups;
mod joins;
mod sorts;
mod windows;

use flux::{Control, Output};
use flux_tests::{
    Case, Cell, Dice, Domain, Row, Settings, Size, Table, Tally, Ty, for_all, lay_out,
};

/// The tables `t` and `u`. Each has `id`, which numbers its rows, the keys `a` and `b`, the
/// ascending `at`, the small whole numbers `n`, the floats `x`, and the signal `keep`.
struct Scene {
    dice: Dice,
    t: Table,
    u: Table,
}

/// A table as a program reads it, and the rows that are live there.
struct Side {
    code: String,
    rows: Vec<usize>,
}

impl Scene {
    fn new(mut dice: Dice, rows: [usize; 2]) -> Scene {
        let mut any = || {
            let ty = dice.pick(&Ty::STORED);
            Domain::wild(&mut dice, ty, rows[0])
        };
        let domains = [any(), any()];
        let tame = [("n", Ty::Int), ("x", Ty::Float), ("keep", Ty::Signal)]
            .map(|(name, ty)| (name, Domain::tame(&mut dice, ty, rows[0])));
        let [t, u] = rows.map(|rows| {
            let start = dice.below(9) as i128 - 4;
            let unit = dice.pick(&[1, 1, 2, 30]);
            let mut times = Domain::ascending(&mut dice, rows, start, unit);
            let gaps = dice.pick(&[0, 0, 10]);
            times
                .iter_mut()
                .filter(|_| dice.percent(gaps))
                .for_each(|time| *time = Cell::Na);
            let table = Table::numbered("id", rows).with("at", Ty::Int, times);
            let columns = ["a", "b"]
                .into_iter()
                .zip(&domains)
                .chain(tame.iter().map(|(name, domain)| (*name, domain)));
            columns.fold(table, |table, (name, domain)| {
                table.with(name, domain.ty, domain.cells(&mut dice, rows))
            })
        });
        Scene { dice, t, u }
    }

    fn side(&mut self, name: &str) -> Side {
        let table = if name == "t" { &self.t } else { &self.u };
        // A large capacity gets the plan of a large table.
        let mut code = format!(
            "read(\"{name}\"{})",
            self.dice.pick(&["", ", maxRows: 700000"])
        );
        let mut rows: Vec<usize> = (0..table.rows()).collect();
        if self.dice.percent(35) {
            code += ".where(keep or id % 3 != 0)";
            rows.retain(|&row| table.cells("keep")[row] == Cell::Whole(1) || row % 3 != 0);
        }
        Side { code, rows }
    }

    fn keys(&mut self) -> &'static [&'static str] {
        self.dice.pick(&[
            &["a"][..],
            &["a"],
            &["a", "b"],
            &["n"],
            &["at"],
            &["b", "n", "a"],
        ])
    }
}

/// The rows of each key, in order of first appearance.
fn groups_of(table: &Table, keys: &[&str], rows: &[usize]) -> Vec<Vec<usize>> {
    let mut groups = std::collections::BTreeMap::<Row, Vec<usize>>::new();
    rows.iter()
        .for_each(|&row| groups.entry(table.row(keys, row)).or_default().push(row));
    let mut groups: Vec<Vec<usize>> = groups.into_values().collect();
    groups.sort();
    groups
}

fn is_close(found: &Cell, expected: &Cell) -> bool {
    match (found, expected) {
        (Cell::Float(a), Cell::Float(b)) => a == b || (a - b).abs() <= 1e-9 * b.abs().max(1.0),
        _ => std::mem::discriminant(found) == std::mem::discriminant(expected) && found == expected,
    }
}

/// `model` gives a program and the rows that it must give.
fn judge(size: Size, model: fn(&mut Scene) -> (String, Vec<Row>)) {
    let gave_rows = Tally::default();
    let make = |recipe: &flux_tests::Recipe| {
        let mut scene = Scene::new(recipe.dice(), recipe.rows);
        let (program, expected) = model(&mut scene);
        let Scene { mut dice, t, u } = scene;
        let tables = vec![("t", lay_out(&mut dice, &t)), ("u", lay_out(&mut dice, &u))];
        let settings = if dice.percent(15) {
            Settings::JUDGE
        } else {
            Settings::any_fast(&mut dice, t.rows())
        };
        (
            Case {
                program,
                tables,
                ..Case::default()
            },
            (expected, settings),
        )
    };
    for_all(
        if size == Size::Small { 60 } else { 2 },
        size,
        make,
        |case, (expected, settings)| {
            let report = case
                .compiler(settings)
                .compile()
                .and_then(|query| query.run(Output::Memory, &Control::new()));
            let found = Cell::rows_of(&report.map_err(|error| error.to_string())?.tables[0].1);
            gave_rows.add(!found.is_empty());
            let agree = |a: &Row, b: &Row| {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_close(a, b))
            };
            match found
                .iter()
                .zip(&expected)
                .position(|(found, expected)| !agree(found, expected))
            {
                Some(at) => Err(format!(
                    "with {settings}, row {at} is {:?}, not {:?}",
                    found[at], expected[at]
                )),
                None if found.len() == expected.len() => Ok(()),
                None => Err(format!(
                    "with {settings}, there are {} rows, not {}",
                    found.len(),
                    expected.len()
                )),
            }
        },
    );
    gave_rows.expect(50, "programs gave rows");
}

/// A test on small tables, and one on large ones, for each model.
macro_rules! judged {
    ($($model:ident),*) => {$(
        mod $model {
            #[test]
            fn on_small_tables() {
                super::super::judge(flux_tests::Size::Small, super::$model);
            }

            #[test]
            fn on_large_tables() {
                super::super::judge(flux_tests::Size::Large, super::$model);
            }
        }
    )*};
}
use judged;
