//! A query that the compiler agrees to split gives the same bytes from its shares as it does whole.

use flux::host::{Held, Split};
use flux::{Compiler, Control, Error, Output};
use flux_tests::{Case, Dice, Recipe, Settings, Size, Tally, for_all, program};

fn in_shares(split: &Split, count: u64) -> Result<String, Error> {
    // An even number of shares goes through a shuffle.
    let dealers = split
        .most_dealers(count)
        .filter(|_| count.is_multiple_of(2))
        .unwrap_or(0)
        .min(3);
    let deal = |index| {
        let mut tables = split
            .dealer((index, dealers), count, |same| same)?
            .run(Output::Memory, &Control::new())?
            .tables;
        Ok(Split::deal(tables.remove(0), count))
    };
    let dealt = (0..dealers).map(deal).collect::<Result<Vec<_>, Error>>()?;
    let share = |index| {
        let own = dealt.iter().map(|tables| tables[index as usize].clone());
        Ok(split
            .share(index, count, own.collect(), |same| same)?
            .run(Output::Memory, &Control::new())?
            .tables)
    };
    let merge = split.merge((0..count).map(share).collect::<Result<_, Error>>()?)?;
    Ok(merge.run(Output::Digest, &Control::new())?.digest.unwrap())
}

fn whole(compiler: &Compiler) -> Result<String, Error> {
    Ok(compiler
        .compile()?
        .run(Output::Digest, &Control::new())?
        .digest
        .unwrap())
}

/// Gives whether it was split.
fn compare(case: &Case, settings: Settings, count: u64) -> Result<bool, String> {
    let Ok(split) = Split::new(&case.compiler(settings)) else {
        return Ok(false);
    };
    match (
        whole(&case.compiler(Settings::JUDGE)),
        in_shares(&split, count),
    ) {
        (Ok(expected), Ok(found)) if expected == found => Ok(true),
        // The optimizer may spare a fault in a value that no result needs.
        (Err(_), found) if found.is_err() || whole(&case.compiler(Settings::FAST)).is_ok() => {
            Ok(true)
        }
        (expected, found) => Err(format!(
            "whole, it gives {expected:?}\nbut in {count} shares {found:?}"
        )),
    }
}

#[test]
fn generated_programs_give_the_same_bytes_in_shares() {
    let was_split = Tally::default();
    // Few long programs can be split.
    let short = |recipe: &Recipe| Recipe {
        steps: recipe.steps[..recipe.steps.len().min(2)].to_vec(),
        ..recipe.clone()
    };
    let make = |recipe: &Recipe| (program(&short(recipe)), Dice::new(!recipe.seed));
    for_all(200, Size::Small, make, |case, mut dice| {
        let settings = Settings {
            engine: flux::Engine::Vm,
            ..dice.pick(&[Settings::JUDGE, Settings::FAST])
        };
        compare(case, settings, dice.pick(&[1, 2, 3, 4, 5])).map(|split| was_split.add(split))
    });
    was_split.expect(20, "programs were split");
}

const TABLES: &str = r#"
let t = read("trades.csv")
let u = read("companies.csv")
let bySymbol = t.groupBy(symbol, maxGroups: 20)
"#;

fn compiler(result: &str) -> Compiler {
    let data = flux_tests::repository().join("examples/data");
    Compiler::new()
        .allow_files(|_| true)
        .data_dir(data)
        .expression(format!("{TABLES}{result}"))
}

#[test]
fn everyday_work_is_split() {
    let by_rows = [
        "t.where(size > 100).derive(value, price * size)",
        "t.join(u, key: symbol, maxFanout: 2)",
        "t.assert(price > 0, \"free\").head(7)",
        "t.tail(7).derive(n, t.count() + size)",
        "t.agg({ n: sum(size), most: max(price), who: maxBy(symbol, size), at: last(time), cents: sum(size.as(decimal(2))) })",
        "t.where(size > 100).agg({ mean: mean(price), spread: stdev(price), mid: median(price), names: countDistinct(symbol) })",
        "t.sortBy(desc(size)).head(9)",
        "t.sortBy(symbol).derive(n, rowIndex())",
        "t.where(size > 100).concat(t.head(3)).groupBy(symbol, maxGroups: 20).agg({ total: sum(price) })",
    ];
    let by_key = [
        "bySymbol.agg({ vwap: sum(price * size) / sum(size), mid: median(price), sizes: countDistinct(size) })",
        "bySymbol.agg({ total: sum(size.as(decimal(2))) }).sortBy(desc(total)).head(2).derive(running, cumSum(total))",
        "bySymbol.agg({ n: count() }).agg({ most: max(n) })",
        "bySymbol.derive(e, ema(price, 5)).derive(gap, price - e).where(gap > 0)",
        "bySymbol.derive({ next: lead(price), place: rank(size), part: size / sum(size) })",
        "bySymbol.tail(2)",
        "bySymbol.derive(e, ema(price, 5)).sortBy(round(e)).head(4)",
        "t.where(size > 100).groupBy(symbol, maxGroups: 20).derive(e, ema(price, 5)).agg({ a: sum(e), b: first(e) })",
        "bySymbol.derive(e, ema(price, 5)).join(u, key: symbol, maxFanout: 2).groupBy(symbol, maxGroups: 20).agg({ e: last(e) })",
        "{ t, bySector: t.crossJoin(u, take: [sector]).groupBy(sector, maxGroups: 20).derive(n, rowIndex()) }",
        "t.distinct(symbol, maxGroups: 20)",
        "t.join(u, key: symbol, maxFanout: 2).groupBy(symbol, maxGroups: 20).agg({ n: count() })",
        "read(\"quotes.csv\").asofJoin(t, key: time, by: symbol)",
        "{ a: bySymbol.agg({ n: count() }), b: t.groupBy({ symbol, big: size > 100 }, maxGroups: 40).agg({ n: count() }) }",
    ];
    for (result, is_by_key) in by_rows
        .map(|result| (result, false))
        .into_iter()
        .chain(by_key.map(|result| (result, true)))
    {
        let split =
            Split::new(&compiler(result)).unwrap_or_else(|error| panic!("{result}\n{error}"));
        assert_eq!(split.is_by_key(), is_by_key, "{result}");
        assert_eq!(split.most_dealers(4).is_some(), is_by_key, "{result}");
        for count in [3, 4] {
            assert_eq!(
                in_shares(&split, count).unwrap(),
                whole(&compiler(result)).unwrap(),
                "{result}"
            );
        }
    }
}

#[test]
fn work_across_keys_is_refused_with_its_reason() {
    for (result, reason) in [
        ("t.derive(e, ema(price, 5))", "`e` is a window"),
        ("t.derive(part, price / sum(price))", "`part` brings values"),
        (
            "t.derive(next, lead(price))",
            "`next` ranks all the rows, or looks from one to another",
        ),
        (
            "u.join(t, key: symbol, maxFanout: 2000)",
            "right side of a join",
        ),
        (
            "t.groupBy(symbol, maxGroups: 2, overflow: Drop).agg({ n: count() })",
            "`overflow: Drop`",
        ),
        (
            "t.derive(top, max(bySymbol.agg({ n: count() }).n))",
            "`top` brings values",
        ),
        (
            "{ a: bySymbol.agg({ n: count() }), b: t.groupBy(size, maxGroups: 999).agg({ n: count() }) }",
            "no key in common",
        ),
        ("1 + 1", "reads no table"),
    ] {
        let error = Split::new(&compiler(result))
            .err()
            .unwrap_or_else(|| panic!("{result} was split"));
        assert!(error.to_string().contains(reason), "{result}\n{error}");
    }
}

#[test]
fn a_cap_holds_for_the_shares_together() {
    let split = Split::new(&compiler(
        "t.groupBy(size, maxGroups: 3).agg({ n: count() })",
    ))
    .unwrap();
    assert_eq!(
        in_shares(&split, 64).unwrap_err().code(),
        flux::Code::ErrCap
    );
}

#[test]
fn a_share_needs_memory_for_its_own_keys_only() {
    let many = compiler(
        "read(\"trades.csv\", maxRows: 9000000).groupBy(time, maxGroups: 8000000).agg({ n: count() })",
    );
    let bound = |count| {
        Split::new(&many)
            .unwrap()
            .share(0, count, Vec::new(), |same| same)
            .unwrap()
            .memory_bound(&Output::Memory)
            .unwrap()
    };
    assert!(bound(8) < bound(1) / 4);
}

#[test]
fn a_held_result_has_the_digest_of_its_run() {
    let make = |recipe: &Recipe| (program(recipe), ());
    let same_digest = |compiler: Compiler| {
        let Ok(query) = compiler.engine(flux::Engine::Vm).compile() else {
            return Ok(());
        };
        let Ok(report) = query.run(Output::Memory, &Control::new()) else {
            return Ok(());
        };
        let held = Held::new(&query, report.tables).write(Output::Digest);
        let run = query.run(Output::Digest, &Control::new());
        if held.unwrap() == run.unwrap().digest {
            Ok(())
        } else {
            Err("the digests differ".to_owned())
        }
    };
    for_all(40, Size::Small, make, |case, ()| {
        same_digest(case.compiler(Settings::FAST))
    });
    for result in [
        "[1, na]",
        "[[1.5, 2], [3, 4]]",
        "{ a: 1m, b: { c: \"x\", d: [@2025-01-02] } }",
        "{ t, v: [1, 2], n: na }",
        "t.price",
    ] {
        compiler(result).compile().unwrap();
        same_digest(compiler(result)).unwrap();
    }
}
