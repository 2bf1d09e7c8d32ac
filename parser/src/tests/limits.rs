//! The stated limits hold exactly, on a small stack.

use crate::{MAX_BRACKET_NESTING, MAX_ERRORS, MAX_LINKS, MAX_SOURCE_BYTES, parse, print};

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}

/// Checks the source that repeats `before` and `after` around `middle`, at `limit` and past it.
fn check_limit(limit: usize, (before, middle, after): (&str, &str, &str)) {
    let source = |count: usize| format!("{}{middle}{}", before.repeat(count), after.repeat(count));
    let (module, errors) = parse(&source(limit));
    assert_eq!(errors, [], "{before}{middle}{after}");
    assert!(print(&module).len() < 500 * limit);
    assert!(format!("{module:?}").len() < 1_000 * limit);
    let (_, errors) = parse(&source(limit + 1));
    assert!(
        matches!(&errors[..], [error] if error.past_limit),
        "{before}{middle}{after}: {errors:?}"
    );
}

#[test]
fn chains() {
    on_small_stack(|| {
        for shape in [
            ("a * b + ", "1", ""),
            ("a ^ ", "1", ""),
            ("-", "1", ""),
            ("not ", "a", ""),
            ("", "a", ".f(1)"),
            ("", "a", "[0]"),
            ("", "a", " with {}"),
            ("let a = 1 in ", "-a + 1", ""),
            ("if a then 1 else ", "2", ""),
            ("(a) -> ", "a", ""),
            ("let a = ", "1", " in a"),
            ("if a then ", "1", " else 2"),
        ] {
            check_limit(MAX_LINKS, shape);
        }
    });
}

#[test]
fn brackets() {
    on_small_stack(|| {
        for shape in [
            ("(", "1", ")"),
            ("[", "", "]"),
            ("{ a: ", "1", "}"),
            ("f(a: ", "1", ")"),
            ("(a = ", "1", ") -> a"),
        ] {
            check_limit(MAX_BRACKET_NESTING, shape);
            let broken = format!(
                "{}1 +{}",
                shape.0.repeat(MAX_BRACKET_NESTING),
                shape.2.repeat(MAX_BRACKET_NESTING)
            );
            assert_eq!(parse(&broken).1.len(), 1);
        }
        let depth = MAX_BRACKET_NESTING - 1;
        let (module, errors) = parse(&format!(
            "x.as({}num{})",
            "f64 a * vec(".repeat(depth),
            ", 2)".repeat(depth)
        ));
        assert_eq!(errors, []);
        assert_eq!(print(&module).matches("vec").count(), depth);
    });
}

#[test]
fn source_size() {
    let mut source = format!("1 //{}", "x".repeat(MAX_SOURCE_BYTES - 4));
    assert_eq!(parse(&source).1, []);
    source.push('x');
    assert!(parse(&source).1[0].past_limit);
}

#[test]
fn items_and_elements_are_not_links() {
    let count = 2 * MAX_LINKS;
    let (module, errors) = parse(&format!(
        "{}[{}]",
        "let a = 1 ".repeat(count) + ";",
        "1, ".repeat(count)
    ));
    assert_eq!((module.items.len(), errors), (count, vec![]));
}

#[test]
fn errors_are_capped() {
    for line in ["let a = &&\n", "# note\n"] {
        assert_eq!(parse(&line.repeat(1_000)).1.len(), MAX_ERRORS);
    }
}

#[test]
fn a_run_of_results_is_one_error() {
    assert_eq!(parse(&"a ".repeat(200_000)).1.len(), 1);
}
