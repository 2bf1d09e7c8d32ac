//! The host's say over files and over a run.

use super::refusal;
use flux::{Code, Compiler, Control, Engine, Output};
use std::time::Duration;

#[test]
fn a_program_reads_and_imports_only_what_the_host_allows() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("open.csv", "x\n1\n"),
        ("secret.csv", "x\n2\n"),
        ("secret.flux", "let x = 1"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let closed = Compiler::new().data_dir(folder.path());
    let open = closed
        .clone()
        .allow_files(|path| path.ends_with("open.csv"));
    assert!(
        open.clone()
            .expression(r#"read("open.csv")"#)
            .compile()
            .is_ok()
    );
    refusal(
        closed.expression(r#"read("open.csv")"#).compile(),
        Code::ErrSource,
    );

    let import = format!("import {:?}\nx", folder.path().join("secret.flux"));
    for program in [
        r#"read("secret.csv")"#,
        r#"read("*.csv")"#,
        r#"read(".")"#,
        r#"series("secret")"#,
        &import,
    ] {
        let message = refusal(open.clone().expression(program).compile(), Code::ErrSource);
        assert!(
            message.contains("may not read") || message.contains("does not let"),
            "{program}: {message}"
        );
    }
}

#[test]
fn an_error_says_where_it_is() {
    let program = "table({ price: [1] }).select(prise)";
    let error = Compiler::new().expression(program).compile().err().unwrap();
    let found = &error.diagnostics()[0];
    assert_eq!(
        (found.code(), &program[found.span().unwrap().1]),
        (Code::ErrField, "prise")
    );
    assert_eq!(found.help(), Some("did you mean `price`?"));
}

#[test]
fn a_run_that_would_take_days_ends_when_it_is_cancelled() {
    let programs = [
        "table({ i: range(10^16) }).agg({ odd: sum(i % 2) })",
        "table({ x: [0.5, 0.6] }).select(y: iterate(10^15, x, (s, i) -> 3.9 * s * (1 - s)))",
        "fold(range(10^15), 0.5, (s, i) -> 3.9 * s * (1 - s))",
    ];
    for (program, engine) in programs
        .into_iter()
        .flat_map(|program| [(program, Engine::Jit), (program, Engine::Vm)])
    {
        let query = Compiler::new()
            .expression(program)
            .engine(engine)
            .compile()
            .unwrap();
        let control = Control::new();
        std::thread::scope(|scope| {
            let run = scope.spawn(|| query.run(Output::Digest, &control));
            // Any moment will do. This one is most likely within the loop.
            std::thread::sleep(Duration::from_millis(50));
            control.cancel();
            refusal(run.join().unwrap(), Code::ErrCancelled);
        });
    }
}
