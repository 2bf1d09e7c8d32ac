//! What the user is told about a program that does not parse.

use super::outline;
use crate::parse;

#[test]
fn each_mistake_gives_one_error_at_its_place_with_its_fix() {
    for (source, place, words) in [
        ("let x = (1 +\nx", "(", "never closed"),
        ("let x = f(1,\nlet y = 2\ny", "(", "add the missing `)`"),
        ("f([1, 2)", "[", "never closed"),
        ("f(1))", ")", "closes nothing"),
        ("a < b <= c", "<=", "`and`"),
        ("t.where(a = 1)", "=", "`==`"),
        ("if a = 1 then 2 else 3", "=", "`==`"),
        ("x = 1\nx", "=", "`let x = …`"),
        ("a && b", "&&", "`and`"),
        ("a || b", "||", "`or`"),
        ("!a", "!", "`not`"),
        ("a ** 2", "**", "`^`"),
        ("f((a) => a)", "=>", "(x) -> …"),
        ("f((a, b) => a)", "=>", "(x) -> …"),
        ("f('a)b')", "'a)b'", "\"a)b\""),
        ("# it's (\n1", "# it's (", "`//`"),
        ("/* a\nb */ 1", "/* a\nb */", "`//`"),
        ("map(v, x -> x)", "x", "(x) -> …"),
        ("if a then b", "if", "no `else`"),
        ("if a { b }", "if", "no `then`"),
        (
            "def f() =\n  let a = 1\n  let b = 2\n  a + b\nf()",
            "let",
            "no `in`",
        ),
        ("mean(x, 5min)", "5min", "`5m`"),
        ("1\n2\n3", "2", "one result"),
        ("1\nlet a = 2\na", "let a = 2", "after the result"),
        ("f(\"abc)", "\"abc)", "never closed"),
        (r#""é\d+""#, r"\d", r"`\\`"),
        (r#""\ud83d""#, r"\u", "four hexadecimal"),
        ("@2026-3-1", "@2026-3-1", "@2026-03-14"),
        ("let if = 1", "if", "keyword"),
        ("f(a b)", "b", "comma"),
        ("let a = 1 +\nlet b = 2\nb", "+", "expected an expression"),
        ("x * .5", ".", "`0.5`"),
        ("x.as(m^(1/0))", "^(1/0)", "zero"),
        ("x.as(\"int\")", "\"int\"", "without quotes"),
        ("def f = 1", "=", "def name(a, b)"),
        ("a € b", "€", "no meaning"),
    ] {
        let (_, errors) = parse(source);
        let [error] = &errors[..] else {
            panic!("{source}: {errors:#?}")
        };
        let span = error.labels[0].0;
        assert_eq!(
            &source[span.start as usize..span.end as usize],
            place,
            "{source}: {error:?}"
        );
        let said = format!("{} {}", error.message, error.help.as_deref().unwrap_or(""));
        assert!(
            said.contains(words) && !error.past_limit,
            "{source}: {said}"
        );
    }
}

#[test]
fn broken_items_keep_their_names_and_spare_their_neighbours() {
    let (module, errors) =
        parse("let a = (1 +\ndef f(x) = x && y\nlet b = 2\nparam c = 5min\na + b");
    assert_eq!(errors.len(), 3, "{errors:#?}");
    assert_eq!(
        outline(&module),
        "let a(<error>), def f(parameter x, <error>), let b(2), param c(<error>), result(+(a, b))"
    );
}

#[test]
fn any_run_of_tokens_gives_a_tree_or_a_well_placed_error() {
    let pieces: Vec<_> =
        "def let param import in if then else with not a a a 1 \"é\" ( ( ) ) [ ] { } , : ; . -> = < > - ^ \
                          .as( Table \n \n ' ` \" @ => é€ 5min"
            .split(' ')
            .collect();
    let mut seed = 1_u64;
    let mut pick = |count: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % count
    };
    for _ in 0..20_000 {
        let source: String = (0..pick(12))
            .flat_map(|_| [pieces[pick(pieces.len())], " "])
            .collect();
        let (module, errors) = parse(&source);
        assert!(
            !errors.is_empty() || !crate::print(&module).contains("<error>"),
            "{source}"
        );
        for error in errors {
            assert!(
                !error.message.contains("something else"),
                "{source}: {error:?}"
            );
            for (span, _) in error.labels {
                assert!(
                    source.get(span.start as usize..span.end as usize).is_some(),
                    "{source}"
                );
            }
        }
    }
}
