//! The trees of programs that parse.

use super::outline;
use crate::ast::{Form, Item};
use crate::parse;

#[track_caller]
fn program(source: &str, expected: &str) {
    let (module, errors) = parse(source);
    assert_eq!(errors, [], "{source}");
    assert_eq!(outline(&module), expected, "{source}");
}

#[track_caller]
fn result(source: &str, expected: &str) {
    program(source, &format!("result({expected})"));
}

#[test]
fn operators_bind_in_the_stated_order() {
    result(
        "a or b and not c < d + e * -f ^ g",
        "or(a, and(b, not(<(c, +(d, *(e, negate(^(f, g))))))))",
    );
    result("a - b - c / d % e", "-(-(a, b), %(/(c, d), e))");
    result("2 ^ 3 ^ 2", "^(2, ^(3, 2))");
    result("2^-1 * 3", "*(^(2, negate(1)), 3)");
    result("not a and b", "and(not(a), b)");
    result("(a < b) == c", "==(<(a, b), c)");
    result("-r with { a: 1 }.a ^ 2", "negate(^(.a(with(r, a:(1))), 2))");
}

#[test]
fn clauses_reach_as_far_right_as_they_can() {
    result("1 + if a then b else c * 2", "+(1, if(a, b, *(c, 2)))");
    result("1 * let x = 2 in x + 3", "*(1, let x(2, +(x, 3)))");
    result(
        "(a: int, b = 1) -> () -> a",
        "lambda(parameter a: int, parameter b(1), lambda(a))",
    );
    result(
        "if a then if b then 1 else 2 else 3",
        "if(a, if(b, 1, 2), 3)",
    );
}

#[test]
fn calls_fields_and_collections() {
    result("3.f(a, c: e, b,)[0]", "index(call(.f(3), a, c:(e), b), 0)");
    result(
        "{ a, `b c`: [], if: r.in, }",
        "record(a:(a), `b c`:(vector), if:(.in(r)))",
    );
    result("f(with: größe).as", ".as(call(f, with:(größe)))");
}

#[test]
fn literals_keep_their_exact_values() {
    result(
        "[1_000, 2.5e-3, 1.0, 1E3, true, na]",
        "vector(1000, 25e-4, 10e-1, 1e3, true, na)",
    );
    result("1e99999999999999999999", "1e9223372036854775807");
    result(
        "[1.5h, 2ns]",
        "vector(duration 15e-1 x 3600000000000ns, duration 2 x 1ns)",
    );
    result(
        "@2026-03-14T09:30:00.5+01:00",
        "@2026-03-14T09:30:00.5+01:00",
    );
    result(r#""a\n\"\u00e9\ud83d\ude00\\""#, r#""a\n\"é😀\\""#);
}

#[test]
fn kinds() {
    for kind in [
        "price[1INCH/USD]",
        "meas[in]",
        "meas[°C * m^(1/2)]",
        "decimal(2) pv[USD]",
        "vec(time(ns), 3)",
        "{ a: int, `b c`: str }",
        "Table<{ a: num }>[10]",
    ] {
        result(&format!("x.as({kind})"), &format!("as {kind}(x)"));
    }
    result(
        "x.tryAs(f64 a * b^(1/2) / c^-2 / d)",
        "tryAs f64 (a * b^(1/2) * c^2 * d^-1)(x)",
    );
}

#[test]
fn items() {
    program("", "");
    program(
        "\u{feff}import \"a.flux\"\r\n/// One.\r\n///  Two.\r\ndef f(n: int = 2) = n\r\nparam p = 1; f()",
        r#"import "a.flux", def f(doc "One.\n Two.", parameter n: int(2), n), param p(1), result(call(f))"#,
    );
    program("/// Stray.\n\ndef f() = 1", "def f(1)");
    program(
        "let a = 1 let b = 2 a + b",
        "let a(1), let b(2), result(+(a, b))",
    );
    program(
        "let a = 1\nlet b = 2 in\nb",
        "let a(1), result(let b(2, b))",
    );
    program(
        "def f() =\nlet a = 1 in\na\nf()",
        "def f(let a(1, a)), result(call(f))",
    );
}

#[test]
fn a_line_at_the_margin_may_start_an_item() {
    program("let a = b\n(c)", "let a(b), result(c)");
    program("let a = b\n[c]", "let a(b), result(vector(c))");
    program("  let a = b\n  -c", "let a(b), result(negate(c))");
    program("let a = b\n  - c", "let a(-(b, c))");
    program("let a = b *\n(c)", "let a(*(b, c))");
    program("let a = (b\n- c)", "let a(-(b, c))");
    program("let a = b\n.f\n+ c", "let a(+(.f(b), c))");
    program(
        "let a = if b\n- c then 1 else 2\n-3",
        "let a(if(-(b, c), 1, 2)), result(negate(3))",
    );
}

#[test]
fn spans_cover_their_source() {
    let source = "let é = (a + b) * f(c).d // note";
    let (module, _) = parse(source);
    let text = |span: crate::ast::Span| &source[span.start as usize..span.end as usize];
    let [Item::Let { name, value }] = &module.items[..] else {
        panic!("{module:?}")
    };
    let Form::Binary(_, left, right) = &value.form else {
        panic!("{value:?}")
    };
    assert_eq!(
        [name.span, value.span, left.span, right.span].map(text),
        ["é", "(a + b) * f(c).d", "(a + b)", "f(c).d"]
    );
}
