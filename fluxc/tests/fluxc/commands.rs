//! The commands that run once and exit.

use super::Desk;

#[test]
fn each_outcome_has_its_exit_status() {
    let desk = Desk::new();
    let outcomes = [
        (
            &["run", "-e", "read(\"sales.csv\").amount.sum()"][..],
            0,
            "",
        ),
        (&["run", "-e", "read(\"sales.csv\").amout"], 1, "[ErrField]"),
        (&["run", "--threads", "0", "-e", "1"], 2, "--threads"),
        (&["run", "-e", "read(\"gone.csv\")"], 3, "[ErrSource]"),
        (
            &["run", "-e", "1", "--expect", &"0".repeat(64)],
            4,
            "not the expected",
        ),
        (&["doc", "avg"], 1, "did you mean `mean`?"),
    ];
    for (arguments, status, complaint) in outcomes {
        let ran = desk.run(arguments);
        assert!(
            ran.status == status && ran.err.contains(complaint) && !ran.err.contains('\x1b'),
            "{ran:?}"
        );
    }
}

#[test]
fn a_digest_is_the_same_from_another_format() {
    let desk = Desk::new();
    assert_eq!(
        desk.run(&["run", "-e", "read(\"sales.csv\")", "-o", "sales.parquet"])
            .status,
        0
    );
    let digest = desk
        .run(&["run", "-e", "read(\"sales.csv\")", "--digest"])
        .out;
    let again = desk.run(&[
        "run",
        "-e",
        "read(\"sales.parquet\")",
        "--engine",
        "vm",
        "--expect",
        digest.trim(),
    ]);
    assert_eq!((again.status, again.out.len()), (0, 65));
}

#[test]
fn several_programs_share_one_scan() {
    let desk = Desk::new();
    desk.write(
        "total.flux",
        "read(\"sales.csv\").agg({ total: sum(amount) })",
    );
    desk.write(
        "cities.flux",
        "read(\"sales.csv\").groupBy(city, maxGroups: 5).agg({ n: count() })",
    );
    let plan = desk.run(&["explain", "total.flux", "cities.flux"]).out;
    assert!(
        plan.contains("passes: 1\n") && plan.matches("over sales.csv").count() == 1,
        "{plan}"
    );
    assert_eq!(
        desk.run(&[
            "run",
            "total.flux",
            "cities.flux",
            "-o",
            "out",
            "--stats",
            "stats.json"
        ])
        .status,
        0
    );
    assert_eq!(
        [desk.read("out/total.csv"), desk.read("out/cities.csv")],
        ["total\n12\n", "city,n\nOslo,2\nLima,1\n"]
    );
    assert!(desk.read("stats.json").contains("\"rows_read\": 3,"));
}

#[test]
fn the_reference_and_the_completions_are_built_in() {
    let desk = Desk::new();
    for (arguments, expected) in [
        (&["doc"][..], "asofJoin"),
        (
            &["doc", "ta.ema"],
            "ema(x, n)\n\n  The exponential moving average",
        ),
        (&["doc", "ta"], "\n  trueRange   The bar's range"),
        (&["completions", "bash"], "--deny-warnings"),
        (&["completions", "zsh"], "#compdef fluxc"),
        (&["--help"], "fluxc doc asofJoin"),
    ] {
        let ran = desk.run(arguments);
        assert!(
            ran.status == 0 && ran.out.contains(expected),
            "{arguments:?}: {ran:?}"
        );
    }
}

#[test]
fn a_sheet_is_edited_and_no_workbook_is_overwritten() {
    let desk = Desk::new();
    let ran = desk.run(&[
        "sheet",
        "sales.csv",
        "--set",
        "D1==SUM(B:B)",
        "--set",
        "B2=10",
        "--get",
        "D1",
        "--stats",
        "s.json",
    ]);
    assert!(
        ran.out == "19\n" && desk.read("s.json").contains("\"cells_recomputed\": 2"),
        "{ran:?}"
    );
    assert_eq!(
        desk.run(&["sheet", "sales.csv", "-o", "./sales.csv"])
            .status,
        2
    );
    let model = std::fs::read(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/samples/sheet/model.xlsx"
    ))
    .unwrap();
    std::fs::write(desk.0.path().join("model.xlsx"), &model).unwrap();
    assert!(
        desk.run(&["run", "-e", "read(\"model.xlsx\")", "-o", "model.xlsx"])
            .err
            .contains("2 sheets")
    );
    assert_eq!(
        std::fs::read(desk.0.path().join("model.xlsx")).unwrap(),
        model
    );
}
