//! Whatever a generated condition prunes, the rows are those of a run that reads everything.

use super::Desk;
use flux::Compiler;
use flux_tests::{Dice, Tally};

const COMPUTE: &str = "COMPUTE d = sqrt(v[0] ^ 2 + v[1] ^ 2), w = v * k - 3, odd = i % 2 = 1 AND x > 0, third = i / 3 - k,
    tag = s + toString(k), cents = cost * 100, due = on + duration('P30D'), twice = k * 2, nothing = null, pair = { i: i, s: s }";

fn number(dice: &mut Dice, depth: usize) -> String {
    let leaves = [
        "f.i",
        "f.x",
        "f.v[0]",
        "f.v[1]",
        "f.v[-1]",
        "f.d",
        "f.w[1]",
        "f.third",
        "f.k",
        "f.twice",
        "f.pair.i",
        "toFloat(f.cents)",
    ];
    match if depth == 0 { 0 } else { dice.below(6) } {
        0..=2 => dice.pick(&leaves).to_owned(),
        3 => format!(
            "{}({})",
            dice.pick(&["abs", "floor", "round", "sqrt", "-", "toInteger", "sin"]),
            number(dice, depth - 1)
        ),
        4 => {
            format!(
                "({} {} {})",
                number(dice, depth - 1),
                dice.pick(&["/", "%", "^"]),
                dice.pick(&["2", "-3", "2.5"])
            )
        }
        _ => format!(
            "({} {} {})",
            number(dice, depth - 1),
            dice.pick(&["+", "-", "*"]),
            number(dice, depth - 1)
        ),
    }
}

fn condition(dice: &mut Dice, depth: usize) -> String {
    let operator = dice.pick(&["<", "<=", "=", "<>", ">", ">="]);
    match dice.below(if depth == 0 { 8 } else { 12 }) {
        0..=3 => format!(
            "{} {operator} {}",
            number(dice, 2),
            dice.below(60) as i64 - 10
        ),
        4 => format!(
            "{} IS {}NULL",
            dice.pick(&[
                "f.x",
                "f.d",
                "f.v",
                "f.odd",
                "f.tag",
                "f.k",
                "f.nothing",
                "f.third"
            ]),
            dice.pick(&["", "NOT "])
        ),
        5 => {
            format!(
                "{} {operator} '{}'",
                dice.pick(&["f.tag", "f.s", "f.pair.s"]),
                dice.pick(&["a", "a1", "b2", "c"])
            )
        }
        6 => format!("f.due {operator} '2026-02-{:02}'", 1 + dice.below(28)),
        7 => dice
            .pick(&[
                "f.odd",
                "f.cents > 2000",
                "f.k IN [1, null]",
                "f.twice = 4",
                "3 IN f.v",
            ])
            .to_owned(),
        8 => format!("NOT ({})", condition(dice, depth - 1)),
        _ => format!(
            "({} {} {})",
            condition(dice, depth - 1),
            dice.pick(&["AND", "AND", "OR", "XOR"]),
            condition(dice, depth - 1)
        ),
    }
}

#[test]
fn pruning_changes_no_row() {
    let desk = Desk::new();
    for (shift, key) in ["0", "1", "2", "__HIVE_DEFAULT_PARTITION__"]
        .iter()
        .enumerate()
    {
        let program = format!(
            r#"table({{ n: range(40) }}).select({{
                i: if n % 17 == {shift} or (n >= 30 and {shift} == 1) then na else n + {shift} * 9,
                x: if n % 13 == {shift} or n < {shift} * 5 then na else if n == 33 then math.inf else 20.0 - n,
                v: [n * 1.5 - {shift} * 10, if n > 28 + {shift} * 3 then na else 40.0 - n],
                s: if n == 7 then na else if n < 20 then "a" else "b",
                cost: (n * 1.25).as(decimal(2)),
                on: addDays(@2026-01-01, n),
            }})"#
        );
        desk.write(
            &format!("t/{key}.parquet").replace("/__", "/k=__"),
            &program,
        );
    }
    desk.create("t/{k}", COMPUTE);
    desk.run("ANALYZE L");
    let mut dice = Dice::new(7);
    let pruned = Tally::default();
    let rounds = std::env::var("FLUX_SOAK").map_or(1, |times| times.parse().unwrap());
    for _ in 0..200 * rounds {
        let statement = format!(
            "MATCH (f:L) WHERE {} RETURN f.k, f.i, f.cost",
            condition(&mut dice, 2)
        );
        pruned.add(desk.measure(&statement, Compiler::new()).1.row_groups_read < 16);
    }
    pruned.expect(50, "conditions pruned something");
}
