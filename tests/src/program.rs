//! Writes a whole program, and the two tables that it reads.

use super::case::Case;
use super::dice::{Dice, hash};
use super::domain::Domain;
use super::expression::{Field, Place, Writer, any_kind};
use super::layout::lay_out;
use super::levels::defs_for;
use super::literal::literal;
use super::property::Recipe;
use super::table::{Table, Ty};
use super::verbs::{Frame, Step};

const COLUMNS: [(&str, Ty); 10] = [
    ("i", Ty::Int),
    ("j", Ty::Int),
    ("x", Ty::Float),
    ("y", Ty::Float),
    ("d", Ty::Decimal),
    ("s", Ty::Str),
    ("w", Ty::Str),
    ("b", Ty::Signal),
    ("born", Ty::Date),
    ("seen", Ty::Time),
];

const LARGE_CAP: &str = ", maxRows: 150000";

/// Both draw from the same values, so that their keys meet.
fn tables(dice: &mut Dice, rows: [usize; 2]) -> [Table; 2] {
    // Huge whole numbers and far dates mostly end in an overflow, which hides the rest of the program.
    let is_wild = dice.percent(15);
    let domains = COLUMNS.map(|(_, ty)| {
        match is_wild || matches!(ty, Ty::Float | Ty::Str) && dice.percent(40) {
            true => Domain::wild(dice, ty, rows[0]),
            false => Domain::tame(dice, ty, rows[0]),
        }
    });
    rows.map(|rows| {
        let times = Domain::ascending(dice, rows, 1_711_843_200_000_000, 60_000_000);
        let table = Table::numbered("id", rows).with("ts", Ty::Time, times);
        let add = |table: Table, (&(name, ty), domain): (_, &Domain)| {
            table.with(name, ty, domain.cells(dice, rows))
        };
        COLUMNS.iter().zip(&domains).fold(table, add)
    })
}

fn source(dice: &mut Dice, name: &str, table: &Table) -> Frame {
    // A large capacity gets the plan of a large table, at the cost of a small one.
    let cap = if dice.percent(20) { LARGE_CAP } else { "" };
    let field = |column: &super::Column| Field {
        ascends: column.name == "ts",
        ..Field::new(&column.name, column.ty)
    };
    let fields = table.columns.iter().map(field).collect();
    Frame {
        code: format!("read(\"{name}\"{cap})"),
        fields,
        rows: table.rows(),
    }
}

fn result(dice: &mut Dice, recipe: &Recipe, frames: &[Frame]) -> String {
    let last = &frames[frames.len() - 1];
    let is_shown = |name: &&str| recipe.shown[hash(0, name) as usize % recipe.shown.len()];
    let names = || last.fields.iter().map(|field| field.name.as_str());
    let shown: Vec<&str> = names().filter(is_shown).collect();
    let shown = if shown.is_empty() {
        names().next_back().unwrap().to_owned()
    } else {
        shown.join(", ")
    };
    let table = format!("{}.select({shown})", last.code);
    match dice.below(12) {
        // Two results share the work of an earlier table.
        0 => format!(
            "{{ last: {table}, earlier: {} }}",
            frames[dice.below(frames.len())].code
        ),
        1 => {
            let ty = any_kind(dice);
            let value = Writer {
                dice,
                fields: &last.fields,
                place: Place::Group,
                rows: last.rows,
            }
            .fill("$x", ty, 1);
            format!(
                "{{ last: {table}, value: {}.agg((g) -> {{ z: {value} }}).z.first() }}",
                last.code
            )
        }
        // Nothing of the rows is needed but their number.
        2 if dice.percent(40) => format!("{}.count()", last.code),
        _ => table,
    }
}

/// It reads the tables `t` and `u`. After its defs, each line but the last binds a table.
pub fn program(recipe: &Recipe) -> Case {
    let mut dice = recipe.dice();
    let [t, u] = tables(&mut dice.fork(), recipe.rows);
    let mut frame = source(&mut dice, "t", &t);
    let mut other = source(&mut dice, "u", &u);
    let mut program = String::new();
    let mut frames = vec![frame.clone()];
    if dice.percent(15) {
        let mut step = Step {
            dice: dice.fork(),
            depth: 0,
            frame: other.clone(),
            other: &other,
        };
        step.flatten();
        program += &format!("let u0 = {}\n", step.frame.code);
        other = Frame {
            code: "u0".to_owned(),
            ..step.frame
        };
    }
    for (number, &(seed, depth)) in recipe.steps.iter().enumerate() {
        frame = Step {
            dice: Dice::new(seed),
            depth,
            frame,
            other: &other,
        }
        .any_verb();
        program += &format!("let t{number} = {}\n", frame.code);
        frame.code = format!("t{number}");
        frames.push(frame.clone());
    }
    let tables = vec![("t", lay_out(&mut dice, &t)), ("u", lay_out(&mut dice, &u))];
    program += &result(&mut dice, recipe, &frames);
    Case {
        program: defs_for(&program) + &program,
        tables,
        ..Case::default()
    }
}

/// The text of the recipe's [`program`], with its tables written out in it.
pub fn with_literal_tables(recipe: &Recipe) -> String {
    let tables = tables(&mut recipe.dice().fork(), recipe.rows);
    ["t", "u"]
        .iter()
        .zip(&tables)
        .fold(program(recipe).program, |program, (name, table)| {
            let call = format!("{name}Literal()");
            let program = program
                .replace(&format!("read(\"{name}\")"), &call)
                .replace(&format!("read(\"{name}\"{LARGE_CAP})"), &call);
            format!("def {call} = {}\n{program}", literal(table))
        })
}
