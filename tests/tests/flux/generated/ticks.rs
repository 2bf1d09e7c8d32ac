//! Queries of quotes and trades give the same bytes whether they use dictionary codes, bounds, indexes and merges, or none.

use flux::{Compiler, Control, Engine, Error, Output, Stage};
use flux_tests::{
    Case, Cell, Dice, Domain, Recipe, Settings, Size, Table, Tally, Ty, for_all, judge, lay_out,
    program,
};

const OPEN: i128 = 1_711_843_200_000_000;
const EXCHANGES: [&str; 6] = ["A", "B", "N", "P", "a long exchange's name", ""];

/// In order of time, unless the dice break that in one row or leave some times out.
fn ticks(dice: &mut Dice, symbols: &Domain, rows: usize) -> Table {
    let unit = dice.pick(&[1, 1_000_000, 7_000_000]);
    let mut time = Domain::ascending(dice, rows, OPEN, unit);
    match dice.below(12) {
        0 if rows > 0 => time[dice.below(rows)] = Cell::Whole(OPEN - 1),
        1 | 2 => (0..rows.div_ceil(20)).for_each(|_| time[dice.below(rows)] = Cell::Na),
        _ => {}
    }
    let missing = dice.pick(&[0, 0, 3, 30]);
    let exchanges = (0..rows).map(|_| Cell::Text(dice.pick(&EXCHANGES).to_owned()));
    let table = Table::numbered("id", rows)
        .with("time", Ty::Time, time)
        .with("ex", Ty::Str, exchanges.collect())
        .with("sym", Ty::Str, symbols.cells_missing(dice, rows, missing));
    [("price", Ty::Float), ("size", Ty::Int), ("note", Ty::Str)]
        .into_iter()
        .fold(table, |table, (name, ty)| {
            table.with(name, ty, Domain::tame(dice, ty, rows).cells(dice, rows))
        })
}

fn symbol(dice: &mut Dice, symbols: &Domain) -> String {
    let cell = symbols.nth(dice.below(symbols.size + 2));
    let text = cell.text().unwrap().replace(char::is_control, "");
    format!("\"{}\"", text.replace('"', "\\\""))
}

fn condition(dice: &mut Dice, symbols: &Domain, rows: usize) -> String {
    let time = |dice: &mut Dice| {
        let seconds = dice.pick(&[1, rows + 1, 7 * rows + 1]);
        format!("@2024-03-31T00:00:00Z + {}s", dice.below(seconds))
    };
    let order = dice.pick(&["<", "<=", ">", ">=", "==", "!="]);
    match dice.below(10) {
        0 | 1 => format!("sym == {}", symbol(dice, symbols)),
        2 => format!("sym {order} {}", symbol(dice, symbols)),
        3 | 4 => {
            let not = dice.pick(&["", "", "not "]);
            let names = (0..dice.pick(&[1, 3, 9, 60])).map(|_| symbol(dice, symbols));
            format!("{not}isIn(sym, [{}])", Vec::from_iter(names).join(", "))
        }
        5 => format!("time >= {} and time < {}", time(dice), time(dice)),
        6 => format!("time {order} {}", time(dice)),
        7 => format!("size {order} {}", dice.below(20)),
        8 => format!("id {order} {}", dice.below(rows + 1)),
        _ => dice
            .pick(&[
                "isNa(sym)",
                r#"contains(sym, "1")"#,
                r#"startsWith(note, "k1")"#,
                r#"fill(sym, "") < ex"#,
                r#"upper(ex) == "N" or isNa(time)"#,
            ])
            .to_owned(),
    }
}

fn as_of_join(dice: &mut Dice, quotes: &str) -> String {
    format!(
        "asofJoin({quotes}, key: time{}, take: {{ at: id, bid: price, said: note, there: ex }}, direction: {}{}{})",
        dice.pick(&[
            "",
            ", by: sym",
            ", by: sym",
            ", by: [sym, ex]",
            ", by: size"
        ]),
        dice.pick(&["Backward", "Backward", "Forward", "Nearest"]),
        dice.pick(&["", "", ", strict: true"]),
        dice.pick(&["", "", ", tolerance: 5s"]),
    )
}

const VERBS: usize = 16;

fn verb(dice: &mut Dice, number: usize, quotes: &str) -> String {
    let by_symbol = "groupBy(sym, maxGroups: 5000)";
    let bars = "groupBy({ sym, bar: truncate(time, 1m) }, maxGroups: 200000)";
    match number % VERBS {
        0..=3 => as_of_join(dice, quotes),
        5 => format!(
            "{by_symbol}.agg({{ n: count(), last: last(note), low: lowest(ex), mid: median(price) }})"
        ),
        6 => format!(
            "{by_symbol}.derive({{ before: shift(ex), held: cumSum(size), mean: sma(price, 3) }})"
        ),
        7 => format!("{by_symbol}.where(size == highest(size))"),
        8 | 9 => {
            format!("{bars}.agg({{ open: first(price), high: highest(price), volume: sum(size) }})")
        }
        10 | 11 => format!(
            r#"pivot(index: sym, on: ex, values: {}, labels: ["A", "B", "N", "P", "Z"], maxGroups: 5000)"#,
            dice.pick(&["sum(size)", "count()", "mean(price)", "last(note)"])
        ),
        4 | 12 => format!(
            "sortBy({})",
            dice.pick(&[
                "sym, time",
                "desc(sym)",
                "ex, desc(size)",
                "sym, price",
                "time",
                "desc(isNa(note)), ex, id"
            ])
        ),
        13 => "groupBy(sym, ex, maxGroups: 40000).agg({ n: count() })".to_owned(),
        14 => format!("semiJoin({quotes}, key: [sym, ex])"),
        _ => "compact()".to_owned(),
    }
}

fn tick_case(recipe: &Recipe) -> (Case, Dice) {
    with_verb(recipe, recipe.dice().below(VERBS))
}

fn with_verb(recipe: &Recipe, number: usize) -> (Case, Dice) {
    let mut dice = Dice::new(recipe.seed.wrapping_add(number as u64 + 1));
    let mut symbols = Domain::wild(&mut dice, Ty::Str, 0);
    symbols.size = dice.pick(&[1, 3, 40, 300]);
    let mut filtered = |name: &str, rows: usize, filters: &[usize]| {
        let mut text = format!("read(\"{name}\")");
        for _ in 0..dice.pick(filters) {
            text += &format!(".where({})", condition(&mut dice, &symbols, rows));
        }
        text
    };
    let trades = filtered("trades", recipe.rows[0], &[0, 0, 1, 1, 2]);
    let quotes = filtered("quotes", recipe.rows[1], &[0, 0, 0, 1]);
    let mut table = |rows: usize| {
        let table = ticks(&mut dice, &symbols, rows);
        lay_out(&mut dice, &table)
    };
    let tables = vec![
        ("trades", table(recipe.rows[0])),
        ("quotes", table(recipe.rows[1])),
    ];
    let case = Case {
        program: format!("{trades}.{}", verb(&mut dice, number, &quotes)),
        tables,
        files: Vec::new(),
    };
    (case, dice)
}

fn digest(compiler: &Compiler) -> Result<String, Error> {
    let report = compiler.compile()?.run(Output::Digest, &Control::new())?;
    Ok(report.digest.unwrap())
}

/// With each table loaded, and with indexes on some of the columns that can have one.
fn loaded(case: &Case, settings: Settings, dice: &mut Dice) -> Compiler {
    use flux::arrow_schema::DataType::{Boolean, Decimal128, Float64};
    let plain = case.compiler(settings);
    case.tables
        .iter()
        .fold(plain.clone(), |compiler, (name, table)| {
            let keys = table.schema.fields().iter().filter(|field| {
                !matches!(field.data_type(), Boolean | Decimal128(..) | Float64) && dice.percent(60)
            });
            let keys = Vec::from_iter(keys.map(|field| field.name().as_str()));
            compiler.loaded(*name, &plain.load(name, &keys).unwrap())
        })
}

/// Rows that go unread may take their faults with them, so only an answer binds the fast plans.
fn compare(case: &Case, dice: &mut Dice, gave_answer: &Tally) -> Result<(), String> {
    let expected = digest(&case.compiler(Settings::JUDGE));
    gave_answer.add(expected.is_ok());
    let Ok(expected) = expected else {
        return Ok(());
    };
    let rows = case.tables.iter().flat_map(|(_, table)| &table.batches);
    let threaded = Settings {
        engine: dice.pick(&[Engine::Vm, Engine::Jit]),
        ..Settings::any_fast(dice, rows.map(|batch| batch.num_rows()).sum())
    };
    let runs = [
        ("plain", threaded, case.compiler(threaded)),
        ("loaded", threaded, loaded(case, threaded, dice)),
        ("loaded", Settings::FAST, loaded(case, Settings::FAST, dice)),
    ];
    for (form, settings, compiler) in runs {
        let found = digest(&compiler);
        if found.as_ref().ok() != Some(&expected) {
            return Err(format!("{settings} on {form} tables gives {found:?}"));
        }
    }
    Ok(())
}

#[test]
fn tick_queries_give_the_plainest_bytes_on_small_tables() {
    let [gave_answer, merged] = [(); 2].map(|()| Tally::default());
    for_all(200, Size::Small, tick_case, |case, mut dice| {
        let plan = case.compiler(Settings::FAST).emit(Stage::Logical);
        merged.add(
            plan.map_err(|error| error.to_string())?
                .contains("as-of merge"),
        );
        compare(case, &mut dice, &gave_answer)
    });
    gave_answer.expect(70, "programs gave an answer");
    merged.expect(5, "plans merged their tables");
}

#[test]
fn tick_queries_give_the_plainest_bytes_on_large_tables() {
    let gave_answer = Tally::default();
    for number in 0..VERBS {
        for_all(
            1,
            Size::Large,
            |recipe| with_verb(recipe, number),
            |case, mut dice| compare(case, &mut dice, &gave_answer),
        );
    }
    gave_answer.expect(70, "programs gave an answer");
}

#[test]
fn tick_queries_give_the_naive_evaluators_bytes() {
    for_all(200, Size::Small, tick_case, |case, mut dice| {
        let verdict = judge(&case.compiler(Settings::JUDGE)).map_err(|error| error.to_string())?;
        let settings = Settings {
            engine: Engine::Vm,
            ..Settings::any_fast(&mut dice, 500)
        };
        let found = digest(&loaded(case, settings, &mut dice));
        match verdict.allows(&found) {
            true => Ok(()),
            false => Err(format!(
                "expected {verdict:?}\nbut {settings} gives {found:?}"
            )),
        }
    });
}

#[test]
fn loading_changes_the_result_of_no_program() {
    let gave_answer = Tally::default();
    let make = |recipe: &Recipe| (program(recipe), Dice::new(!recipe.seed));
    for_all(80, Size::Small, make, |case, mut dice| {
        compare(case, &mut dice, &gave_answer)
    });
    gave_answer.expect(60, "programs gave an answer");
}
