//! What is refused at definition, and in which words.

use super::Shop;
use flux_calc::{Definition, FieldType};

const UNSUPPORTED: &[&str] = &[
    "local n = 0\nwhile n < row.v do n = n + 1 end\nreturn n",
    "repeat until true\nreturn 1",
    "::again::\ngoto again",
    "local function fall(n)\n  if n <= 0 then return 0 end\n  return fall(n - 1)\nend\nreturn fall(row.v)",
    "local n = 0\nfor i = 1, row.v do n = n + i end\nreturn n",
    "for i = 1, 10, 0 do end\nreturn 1",
    "local n = row.v\nfor i = 1, 1e9 do n = n + i end\nreturn n",
    "for key in pairs(row) do end\nreturn 1",
    "for word in row.entity:gmatch('%a+') do end\nreturn 1",
    "local function sum(...) return 0 end\nreturn sum(1)",
    "return os.time()",
    "io.write('x')\nreturn 1",
    "return require('json')",
    "return pcall(tostring, 1)",
    "table.insert({}, 1)\nreturn 1",
    "return math.random()",
    "return math.pow(row.v, 2)",
    "return row.entity:gsub('a', 'b')",
    "return string.rep('a', row.v)",
    "return row.entity:find('^a')",
    "return string.format(row.entity, 1)",
    "return string.format('%q', row.entity)",
    "return v * 2",
    "return '`' .. `v`",
    "function compute(r)\n  return row.v\nend",
    "local calls = 0\nfunction compute()\n  calls = calls + 1\n  return calls\nend",
    "local seen = {}\nfunction compute(row)\n  seen.last = row.v\nend",
    "total = (total or 0) + row.v\nreturn total",
    "state.history = {}\nreturn 1",
    "state[row.entity] = 1\nreturn 1",
    "return state.__prev",
    "state.n = 0\nfunction compute() return 1 end",
    "state = {}\nreturn 1",
    "row.v = 1\nreturn 1",
    "local t = {}\nt[row.v] = 1\nreturn 1",
    "return #{ row.v, 2 }",
    "return tostring({})",
    "local rate = nil + 1\nfunction compute() return rate end",
    "compute = 1",
    "function Compute(row) return 1 end",
    "",
    "row.v * 2",
    "if row.v != 1 then return 1 end",
    "return 'é\\xff'",
    "break",
    "local n <const> = 1\nn = 2\nreturn n",
    "return row.f + 1",
];

fn refusal(shop: &mut Shop, script: &str) -> flux::Error {
    shop.calc
        .add("t", &Definition::new("f", FieldType::Int, script))
        .expect_err(script)
}

#[test]
fn unsupported_lua_is_refused_with_its_line_and_a_fix() {
    let mut shop = Shop::series();
    let errors: Vec<_> = UNSUPPORTED
        .iter()
        .map(|script| refusal(&mut shop, script))
        .collect();
    assert!(
        errors
            .iter()
            .all(|error| error.diagnostics()[0].help().is_some() && !error.code().is_data_fault())
    );
    assert_eq!(
        shop.show(
            "SELECT count(*), (SELECT count(*) FROM pragma_table_info('t')) FROM x_calc_columns"
        ),
        "0,3"
    );
    insta::assert_snapshot!(Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n"));
}

#[test]
fn huge_scripts_are_refused_without_a_crash() {
    let mut shop = Shop::series();
    let nested = |open: &str, close: &str, levels| {
        format!("return {}1{}", open.repeat(levels), close.repeat(levels))
    };
    let doubling: String = (1..60)
        .map(|n| {
            format!(
                "local function f{n}(x) return f{0}(x) + f{0}(x + {n}) end\n",
                n - 1
            )
        })
        .collect();
    let scripts = [
        nested("(", ")", 30_000),
        nested("(", "", 60_000),
        nested("{", "}", 30_000),
        nested("- ", "", 30_000),
        nested("1+", "", 30_000),
        nested("1 ..", "", 15_000),
        nested("function() return ", " end", 2_500),
        format!("return row{}", ".a".repeat(30_000)),
        format!("local function f0(x) return x end\n{doubling}return f59(row.v)"),
        "for i = 1, math.huge do end return 1".to_owned(),
        "local t = {} for i = 1, 1e6 do t[i] = i if row.v == i then return i end end".to_owned(),
        format!("return 1 --{}", " ".repeat(70_000)),
    ];
    for script in scripts {
        let code = refusal(&mut shop, &script).code();
        assert!(
            matches!(code, flux::Code::ErrLimit | flux::Code::ErrSyntax),
            "{code} for {script:.60}"
        );
    }
}

#[test]
fn a_bad_row_of_definitions_is_named_and_stops_no_other() {
    let mut shop = Shop::series();
    shop.insert("('a', 1, 5)");
    shop.sql(
        r#"INSERT INTO x_calc_columns (target_table, col, script, type, trigger_cols, on_events, enabled) VALUES
        ('t', 'V', 'return 1', 'int', NULL, NULL, 1), ('t', 'rev', 'return 1', 'int', NULL, NULL, 1),
        ('t', '_own', 'return 1', 'int', NULL, NULL, 1), ('t', 'typo', 'return 1', 'integer', NULL, NULL, 1),
        ('t', 'listless', 'return 1', 'int', 'v', NULL, 1), ('t', 'lost', 'return 1', 'int', '["w"]', NULL, 1),
        ('t', 'odd', 'return 1', 'int', NULL, '["upsert"]', 1), ('t', 'unsure', 'return 1', 'int', NULL, NULL, 'maybe'),
        ('t', 'off', 'while', 'nothing', NULL, NULL, 0), ('gone', 'orphan', 'return 1', 'int', NULL, NULL, 1),
        ('x_calc_columns', 'meta', 'return 1', 'int', NULL, NULL, 1), ('t', 'fine', 'return row.v', 'INT', '[]', '', 'true')"#,
    );
    let errors: Vec<_> = shop
        .calc
        .run()
        .unwrap()
        .into_iter()
        .flat_map(|summary| summary.errors)
        .collect();
    let mut named: Vec<_> = errors
        .iter()
        .map(|error| error.diagnostics()[0].message().split('`').nth(1).unwrap())
        .collect();
    named.sort();
    assert_eq!(
        named,
        [
            "V", "_own", "listless", "lost", "meta", "odd", "orphan", "rev", "typo", "unsure"
        ]
    );
    assert_eq!(shop.show("SELECT v, fine FROM t"), "5,5");
}

#[test]
fn recursion_is_refused_however_it_is_reached() {
    let scripts = [
        "local function fall(n) if n <= 0 then return 0 end return fall(n - 1) end return fall(3)",
        "local even local function odd(n) return n > 0 and even(n - 1) end
         even = function(n) return n == 0 or odd(n - 1) end return even(row.v) and 1",
        "local function depth(t) return t and 1 + depth(t.next) or 0 end return depth({ next = {} })",
        "local function again(f) return f(f) end return again(again)",
        "local function grow(f) return grow(function() return f() + 1 end) end return grow(math.abs)",
        "local function make() return function() return make()() end end return make()()",
    ];
    let mut shop = Shop::series();
    for script in scripts {
        let error = shop
            .calc
            .add("t", &Definition::new("f", FieldType::Int, script))
            .unwrap_err();
        assert_eq!(error.code(), flux::Code::ErrCycle, "{script}");
    }
}

#[test]
fn a_helper_nests_32_levels_deep() {
    let nested = |levels| {
        let calls = format!(
            "{}1{}",
            "run(function() return ".repeat(levels),
            " end)".repeat(levels)
        );
        Definition::new(
            "f",
            FieldType::Int,
            format!("local function run(f) return f() end return {calls}"),
        )
    };
    let mut shop = Shop::series();
    assert_eq!(
        shop.calc.add("t", &nested(33)).unwrap_err().code(),
        flux::Code::ErrCycle
    );
    shop.calc.add("t", &nested(32)).unwrap();
}
