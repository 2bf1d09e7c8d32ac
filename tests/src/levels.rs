//! Forms that mix levels: `map`, loops with reductions in them, defs, and groupings within groupings.
//!
//! They are written as in `grammar`.

use super::table::Ty;

/// Each def, and the same with its loop written out.
const DEFS: &[(&str, &str, Option<&str>)] = &[
    ("centred", "(v) = v - mean(v)", None),
    ("rowsHere", "(this) = this.count()", None),
    (
        "fromEnd",
        "(this) = this.count() - this.derive(k: rowIndex()).k",
        None,
    ),
    (
        "early",
        "(this, v) = this.derive(z: v).head(3).z.sum()",
        None,
    ),
    ("others", r#"() = read("u").head(6)"#, None),
    (
        "thrice",
        "(s, f) = iterate(3, s, (a, k) -> f(a))",
        Some("(s, f) = f(f(f(s)))"),
    ),
    (
        "each",
        "(a, b, f) = map([a, b], f)",
        Some("(a, b, f) = [f([a, b][0]), f([a, b][1])]"),
    ),
    (
        "upTo3",
        "(f) = map(range(3), f)",
        Some("(f) = [f(0.as(int)), f(1.as(int)), f(2.as(int))]"),
    ),
    (
        "both",
        "(s, f) = fold([1.5, 2].as(vec(num, 2)), s, f)",
        Some("(s, f) = f(f(s, 1.5.as(num)), 2.as(num))"),
    ),
];

/// The lines that define the defs which `code` calls.
pub fn defs_for(code: &str) -> String {
    let called = DEFS
        .iter()
        .filter(|(name, ..)| code.contains(&format!("{name}(")));
    called
        .map(|(name, def, _)| format!("def {name}{def}\n"))
        .collect()
}

/// The same program, with the loops in its defs written out.
pub fn written_out(program: &str) -> String {
    let both = DEFS
        .iter()
        .filter_map(|&(_, def, plain)| Some((def, plain?)));
    both.fold(program.to_owned(), |program, (def, plain)| {
        program.replace(def, plain)
    })
}

/// Columns.
pub fn in_rows(ty: Ty) -> &'static [&'static str] {
    match ty {
        Ty::Int => &[
            "($i + ~rowsHere|fromEnd~())",
            "($i + early($i % 1000))",
            "map($i, (e) -> e % 5 + $R)",
            "map($i, (e) -> others().where(j <= e).count())",
            "each($i, ?i, (e) -> ~e - lowest(e)|shift(e)|e % 7 + rowIndex()~)[~0|1|$i % 2~]",
            "($i + upTo3((n) -> count($i % 3 == n))[~1|$i % 3~])",
            "map(range(3), (n) -> highest($i, n + 1))[~2|$i % 3~]",
            "thrice($i % 1000, (a) -> ~a - first(a)|a + rowIndex()|fill(shift(a), 1)~)",
            "thrice(1.as(int), (a) -> a + $i % 9 + ~0|count(a + rowIndex())~)",
            "scan($i % 100, ~0|first($i % 100)|count()~, (a, v) -> a + v - lowest($i % 100))",
            r#"($i + read("u").groupBy(b, maxGroups: 3).agg(n: count(x) + rowsHere()).n.highest())"#,
        ],
        Ty::Float => &[
            "centred($f)",
            "map($f, (e) -> e * e - $R)",
            "map($f, (e) -> ~sum|highest|variance~(others().y * e))",
            "each($f, ?f, (e) -> ~centred(e)|e * $f|mean(e, 2)|e * sum(others().x)~)[~0|1~]",
            "map([$f, $f], (e) -> sum(others().y * e))[~0|1~]",
            "($f * each(0.5.as(num), $R, (e) -> ~sum|median~($f * e))[~0|1~])",
            "thrice($f, (a) -> ~centred(a)|a / 2 + $R|ema(a, 2)|a + 1~)",
            "($f + thrice($R, (a) -> a / 2 + ~mean|highest|median~($f * a)))",
            "thrice(1.as(num), (a) -> a * $f + ~0|mean(a * $f)~)",
            "both($f, (a, v) -> a * v + ~1|mean(a)|sum($f * v)~)",
            "scan($f, ~0.0|mean($f)~, (a, v) -> a / 2 + v - $R)",
            "foldWindow($f, 3, 0.0, (a, v) -> a / 2 + v * ~$f|$R~)",
            "mergeWindow($f, ~2|3|5~, (p, q) -> p / 2 + q)",
            r#"($f - read("u").groupBy(b, maxGroups: 3).derive(z: centred(x)).z.highest())"#,
            r#"(if $b then $f else read("u").groupBy(i, maxGroups: 2).agg(z: sum(y)).z.first())"#,
        ],
        _ => &[],
    }
}

/// Single values, or a group's.
pub fn reductions(ty: Ty) -> &'static [&'static str] {
    match ty {
        Ty::Int => &[
            "(count() + sum(upTo3((n) -> count($i % 3 == n))))",
            "thrice(0.as(int), (a) -> a + sum($i % 10 > a))",
            "fold($i % 100, ~count()|lowest($i % 10)~, (a, v) -> a + v)",
        ],
        Ty::Float => &[
            "sum(map(range(20), (n) -> mean($f + n)))",
            "iterate(~2|101~, 1.0, (a, k) -> ~mean|lowest~($f * a + k) / 4)",
            "iterate(5, mean($f), (a, k) -> a / 2 + sum($f - a), until: (a) -> fill(abs(a) > 1000, true))",
            "fold($f, ~first|mean~($f), (a, v) -> a / 2 + v - mean($f))",
        ],
        _ => &[],
    }
}
