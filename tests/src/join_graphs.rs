//! Programs that join several tables, with filters and other verbs before, between and after the joins.
//!
//! Table `a` has the columns `a_id`, `a_k` and so on, so no join has a clash. Keys come from a few values, so that
//! most rows have matches and some have many.

use super::case::Case;
use super::dice::Dice;
use super::layout::Batches;
use super::property::Recipe;
use arrow_array::{ArrayRef, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray};
use std::sync::Arc;

const TABLES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const LONG: &str = "a text that is too long for its cell ";

/// Sums of these depend on their order, and the zeros differ only in their bits.
const FLOATS: [f64; 8] = [0.1, 0.7, 1e16, -1e16, 0.0, -0.0, 3.0, f64::NAN];

pub struct JoinGraph {
    pub case: Case,
    /// The result is every row of a chain of inner joins, so that a cap which is broken shows in it.
    pub is_plain: bool,
}

fn table(name: &str, dice: &mut Dice, rows: usize) -> Batches {
    let column = |dice: &mut Dice, values: usize| {
        let missing = dice.pick(&[0, 0, 15]);
        Vec::from_iter(
            (0..rows).map(|_| (!dice.percent(missing)).then(|| dice.below(values) as i64)),
        )
    };
    let mut ids = Vec::from_iter(0..rows as i64);
    (1..rows).for_each(|at| ids.swap(at, dice.below(at + 1)));
    let text = |number: i64| format!("{}{number}", if number % 2 == 0 { LONG } else { "" });
    let decimals = Decimal128Array::from_iter(
        column(dice, 900)
            .into_iter()
            .map(|cell| cell.map(i128::from)),
    );
    let columns: [(&str, ArrayRef); 7] = [
        ("id", Arc::new(Int64Array::from(ids))),
        (
            "k",
            Arc::new(Int64Array::from(column(dice, rows.clamp(2, 9)))),
        ),
        ("j", Arc::new(Int64Array::from(column(dice, 4)))),
        ("i", Arc::new(Int64Array::from(column(dice, 10)))),
        (
            "s",
            Arc::new(StringArray::from_iter(
                column(dice, 4).into_iter().map(|cell| cell.map(text)),
            )),
        ),
        (
            "x",
            Arc::new(Float64Array::from_iter_values(
                (0..rows).map(|_| dice.pick(&FLOATS)),
            )),
        ),
        (
            "m",
            Arc::new(decimals.with_precision_and_scale(9, 2).unwrap()),
        ),
    ];
    let batch = RecordBatch::try_from_iter(
        columns.map(|(column, cells)| (format!("{name}_{column}"), cells)),
    )
    .unwrap();
    Batches {
        schema: batch.schema(),
        batches: vec![
            batch.slice(0, rows / 2),
            batch.slice(rows / 2, rows - rows / 2),
        ],
    }
}

struct Writer {
    dice: Dice,
    /// The tables whose columns the rows have so far.
    joined: Vec<&'static str>,
    names: usize,
}

impl Writer {
    fn column(&mut self, suffixes: &[&str]) -> String {
        format!(
            "{}_{}",
            self.dice.pick(&self.joined),
            self.dice.pick(suffixes)
        )
    }

    fn whole(&mut self) -> String {
        self.column(&["id", "k", "j", "i"])
    }

    fn key(&mut self) -> String {
        self.column(&["id", "k", "k", "j", "j", "s", "x"])
    }

    fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("z{}", self.names)
    }

    fn condition(&mut self, depth: usize) -> String {
        let sign = self.dice.pick(&["<", ">=", "!=", "!=", "<="]);
        let number = 1 + self.dice.below(7);
        match self.dice.below(if depth == 0 { 11 } else { 16 }) {
            0..=2 => format!("{} {sign} {number}", self.whole()),
            3 => format!(
                "{} {} {}",
                self.whole(),
                self.dice.pick(&["==", "<=", "!="]),
                self.whole()
            ),
            4 => format!(
                "{} {} {}",
                self.column(&["s"]),
                self.dice.pick(&["==", ">="]),
                self.column(&["s"])
            ),
            5 => format!(
                "{} {sign} \"{}2\"",
                self.column(&["s"]),
                self.dice.pick(&["", LONG])
            ),
            6 => format!(
                "{}isNa({})",
                self.dice.pick(&["", "not ", "not "]),
                self.key()
            ),
            7 => format!("1 / {} {sign} 0.5", self.column(&["x"])),
            // These can overflow, and the second does from 9 on.
            8 => format!("{} + {} {sign} {number}", self.whole(), self.whole()),
            9 => format!(
                "{} * 1100000000000000000 {sign} 5",
                self.column(&["k", "k", "i"])
            ),
            10 => format!("fill({}, 3) {sign} {number}", self.whole()),
            11 => format!("not ({})", self.condition(depth - 1)),
            12 => format!(
                "({} and {} or {} and {})",
                self.condition(0),
                self.condition(0),
                self.condition(0),
                self.condition(0)
            ),
            _ => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.dice.pick(&["and", "or"]),
                self.condition(depth - 1)
            ),
        }
    }

    fn sort(&mut self) -> String {
        let key = self.key();
        format!(
            ".sortBy({})",
            if self.dice.percent(50) {
                format!("desc({key})")
            } else {
                key
            }
        )
    }

    /// A verb that keeps the columns. Most of the rarer ones must hold a later filter back.
    fn verb(&mut self, depth: usize) -> String {
        let groups = format!(".groupBy({}, maxGroups: 99)", self.key());
        match self.dice.below(22) {
            0..=9 => format!(".where({})", self.condition(depth)),
            10 | 11 => self.sort(),
            12 => format!(".head({})", 3 + self.dice.below(30)),
            13 => format!(
                ".distinct({}, {}, maxGroups: 999)",
                self.key(),
                self.column(&["i"])
            ),
            14 => format!(".derive({}, cumSum({}))", self.fresh_name(), self.whole()),
            15 => format!(
                "{groups}.derive({}, div(100, count()) + sum({}))",
                self.fresh_name(),
                self.whole()
            ),
            16 => format!("{groups}.where({} >= mean({}))", self.whole(), self.whole()),
            17 => format!("{groups}.head(2)"),
            18 => format!(
                ".assert(fill({}, 0) < {})",
                self.whole(),
                self.dice.pick(&[9, 99, 99])
            ),
            19 => format!(
                ".groupBy({}, maxGroups: 3, overflow: Drop).where(count() > 0)",
                self.key()
            ),
            20 => format!(
                ".derive({}, [1, 2]).explode(z{})",
                self.fresh_name(),
                self.names
            ),
            _ => format!(".tail({})", 3 + self.dice.below(30)),
        }
    }

    /// One table with some verbs on it, and the same columns.
    fn side(&mut self, name: &'static str, is_plain: bool) -> String {
        let outer = std::mem::replace(&mut self.joined, vec![name]);
        let table = format!("read(\"{name}\")");
        let side = match self.dice.below(if is_plain { 1 } else { 12 }) {
            0..=5 => table,
            6 => format!(
                "{table}.where({}).concat({table}.where({}))",
                self.condition(0),
                self.condition(0)
            ),
            7 => {
                let fields = ["k", "j", "i", "s", "x", "m"]
                    .map(|column| format!("{name}_{column}: highest({name}_{column})"));
                format!(
                    "{table}.set({name}_id: {name}_k).groupBy({name}_id, maxGroups: 99).agg({})",
                    fields.join(", ")
                )
            }
            _ => table + &self.verb(1),
        };
        self.joined = outer;
        side
    }

    fn join(&mut self, name: &'static str, is_plain: bool) -> String {
        let right = self.side(name, is_plain);
        let mut pairs = vec![(self.whole(), self.dice.pick(&["id", "id", "k"]))];
        match self.dice.below(8) {
            0 => pairs.push((self.column(&["s"]), "s")),
            1 => pairs.push((self.column(&["j"]), "j")),
            2 => pairs = vec![(self.column(&["x"]), "x"), (self.column(&["j"]), "j")],
            _ => {}
        }
        pairs.dedup_by(|a, b| a.0 == b.0);
        let is_unique = pairs[0].1 == "id";
        let keys = Vec::from_iter(
            pairs
                .iter()
                .map(|(left, right)| format!("{left}: {name}_{right}")),
        )
        .join(", ");
        let take = ["id", "k", "j", "i", "s", "x", "m"]
            .map(|column| format!("{name}_{column}"))
            .join(", ");
        let fanout = self.dice.pick(if is_unique {
            &[1, 1, 1, 3][..]
        } else {
            &[4, 6, 20, 20, 20, 20]
        });
        let call = format!("({right}, key: {{ {keys} }}");
        let verb = match self.dice.below(if is_plain { 1 } else { 24 }) {
            0..=13 => format!(".join{call}, take: [{take}], maxFanout: {fanout})"),
            14..=16 => format!(
                ".join{call}, take: [{take}], maxFanout: {fanout}, kind: {})",
                self.dice.pick(&["Left", "Left", "Full"])
            ),
            17 => format!(".join{call}, take: [{take}], maxFanout: 2, overflow: Drop)"),
            18 => format!(".crossJoin({right}.head(4))"),
            19 => {
                let [on, by] = [self.whole(), self.column(&["s"])];
                format!(
                    ".sortBy({on}).asofJoin({right}.sortBy({name}_k), key: {{ {on}: {name}_k }}, by: {{ {by}: {name}_s }}, take: [{take}])"
                )
            }
            own => {
                self.joined.push(name);
                let condition = if own < 22 {
                    String::new()
                } else {
                    format!(", where: {} and {name}_i != 4", self.condition(1))
                };
                self.joined.pop();
                return format!(
                    ".{}{call}{condition})",
                    self.dice.pick(&["semiJoin", "semiJoin", "antiJoin"])
                );
            }
        };
        self.joined.push(name);
        verb
    }

    fn reductions(&mut self) -> String {
        let each = |_| {
            let reduction = match self.dice.below(12) {
                0..=2 => format!("sum({})", self.column(&["i", "m"])),
                3 => "count()".to_owned(),
                4 => format!("sum({})", self.column(&["x"])),
                5 => format!("countDistinct({})", self.key()),
                6 => format!("median({})", self.whole()),
                7 => format!("maxBy({}, {})", self.whole(), self.whole()),
                _ => format!(
                    "{}({})",
                    self.dice.pick(&["first", "last", "lowest", "highest"]),
                    self.key()
                ),
            };
            format!("{}: {reduction}", self.fresh_name())
        };
        [0, 1].map(each).join(", ")
    }

    fn ending(&mut self) -> String {
        let keys = [self.key(), self.key(), self.key()];
        let count = 1 + self.dice.below(3);
        let named = Vec::from_iter(
            keys[..count]
                .iter()
                .enumerate()
                .map(|(at, key)| format!("g{at}: {key}")),
        );
        let grouped = format!(
            "rows.groupBy({}, maxGroups: 9999).agg({})",
            named.join(", "),
            self.reductions()
        );
        match self.dice.below(12) {
            0 | 1 => "rows".to_owned(),
            2 => format!("rows{}", self.sort()),
            3 => format!("rows{}.head(5)", self.dice.pick(&["", ".sortBy(a_j)"])),
            4 => format!("rows.agg({})", self.reductions()),
            5 | 6 => grouped,
            7 => format!("{grouped}.sortBy(desc(z{})).head(4)", self.names),
            8 => format!(
                "{grouped}.where(g0 == g0 or isNa(z{})).sortBy(g0)",
                self.names
            ),
            9 => format!("{grouped}.where(not isNa(g0))"),
            10 => format!(
                "{{ some: rows.where({}), all: rows.count() }}",
                self.condition(0)
            ),
            _ => format!("rows.where({} > mean({}))", self.whole(), self.whole()),
        }
    }
}

pub fn join_graph(recipe: &Recipe) -> JoinGraph {
    let mut dice = recipe.dice();
    let sized = |(at, &name): (usize, &&'static str)| {
        let rows = recipe.rows[at % 2].div_ceil(dice.pick(&[1, 1, 1, 2, 4]));
        (name, table(name, &mut dice.fork(), rows))
    };
    let tables = TABLES.iter().enumerate().map(sized).collect();
    let is_plain = dice.percent(10);
    let mut writer = Writer {
        dice: dice.fork(),
        joined: vec![TABLES[0]],
        names: 0,
    };
    let mut program = format!("let rows = {}", writer.side(TABLES[0], is_plain));
    let mut others = TABLES[1..].iter();
    for &(seed, depth) in &recipe.steps {
        writer.dice = Dice::new(seed);
        for name in others.by_ref().take(1 + usize::from(depth == 2)) {
            program += &format!("\n  {}", writer.join(name, is_plain));
        }
        if !is_plain && writer.dice.percent(35) {
            program += &format!("\n  {}", writer.verb(depth));
        }
    }
    writer.dice = dice;
    if !is_plain && writer.dice.percent(60) {
        program += &format!("\n  .where({})", writer.condition(1));
    }
    program += &format!(
        "\n{}",
        if is_plain {
            "rows".to_owned()
        } else {
            writer.ending()
        }
    );
    JoinGraph {
        case: Case {
            program,
            tables,
            ..Case::default()
        },
        is_plain,
    }
}
