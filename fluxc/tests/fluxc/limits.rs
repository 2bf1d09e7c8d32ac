//! Runs under the limits that a shell can set, and with a disk that fails.

use super::{Desk, Ran};
use std::process::Command;

const SORT: &str = "table({ i: range(3_000_000) }).derive({ a: i * 7919 % 3_000_017, b: -i, c: i / 2, d: i / 3, e: i / 5 })
    .sortBy(a).agg({ y: sum(change(b + c + d + e + i)) })";

/// Runs `fluxc run` after a shell command, with `tmp` as the temporary folder.
fn run_after(desk: &Desk, setup: &str, arguments: &[&str]) -> Ran {
    let folder = desk.0.path().join("tmp");
    std::fs::create_dir_all(&folder).unwrap();
    let script = format!("{setup} && exec \"$@\"");
    let output = Command::new("bash")
        .args([
            "-c",
            &script,
            "bash",
            env!("CARGO_BIN_EXE_fluxc"),
            "run",
            "--threads",
            "32",
        ])
        .args(arguments)
        .current_dir(desk.0.path())
        .env("TMPDIR", &folder)
        .output()
        .unwrap();
    assert_eq!(
        std::fs::read_dir(folder).unwrap().count(),
        0,
        "a temporary file is left"
    );
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap_or(-1),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

#[test]
fn the_default_budget_follows_ulimit() {
    let desk = Desk::new();
    let expected = run_after(&desk, "true", &["-e", SORT]).out;
    for limit in ["ulimit -v 600000", "ulimit -d 250000"] {
        let ran = run_after(&desk, limit, &["-e", SORT, "--stats", "stats.json"]);
        assert!(ran.status == 0 && ran.out == expected, "{limit}: {ran:?}");
        assert!(
            !desk.read("stats.json").contains("\"spilled_bytes\": 0,"),
            "{limit}"
        );
    }
    assert_eq!(
        run_after(&desk, "ulimit -v 400000", &["-e", "1 + 1"]).out,
        "2\n"
    );
}

#[test]
fn a_disk_that_fails_is_an_error_and_leaves_no_result() {
    let desk = Desk::new();
    for setup in ["ulimit -f 1000", "TMPDIR=$TMPDIR/gone"] {
        let ran = run_after(
            &desk,
            setup,
            &["-e", SORT, "--budget", "16MiB", "-o", "out.csv"],
        );
        assert!(
            ran.status == 3 && ran.err.contains("[ErrSource]") && ran.err.contains("TMPDIR"),
            "{setup}: {ran:?}"
        );
        assert!(!desk.0.path().join("out.csv").exists());
    }
}

#[test]
fn check_states_the_disk_only_if_the_query_may_need_it() {
    let desk = Desk::new();
    let check = |budget| desk.run(&["check", "-e", SORT, "--budget", budget]).out;
    assert!(
        check("16MiB").contains("memory: at most 16.00 MiB\ndisk: at most "),
        "{}",
        check("16MiB")
    );
    assert!(!check("1GiB").contains("disk"));
}

#[test]
fn a_result_past_the_limit_on_files_is_an_error_and_leaves_nothing() {
    let desk = Desk::new();
    let ran = run_after(
        &desk,
        "ulimit -f 100",
        &["-e", "table({ i: range(100_000) })", "-o", "tmp/out.csv"],
    );
    assert!(ran.status == 3 && ran.err.contains("out.csv"), "{ran:?}");
}

#[test]
fn a_query_with_long_text_fits_every_budget_above_one_that_it_fits() {
    let desk = Desk::new();
    let long = "x".repeat(20_000);
    let rows = format!(
        "table({{ i: range(50_000) }}).derive(s, if i == 7 then \"{long}\" else i.as(str))"
    );
    assert_eq!(desk.run(&["run", "-e", &rows, "-o", "t.parquet"]).status, 0);
    for budget in (32..200).step_by(12).map(|size| format!("{size}MiB")) {
        for output in ["out.csv", "out.json"] {
            let ran = desk.run(&[
                "check",
                "-e",
                "read(\"t.parquet\")",
                "--budget",
                &budget,
                "-o",
                output,
            ]);
            assert_eq!(ran.status, 0, "{budget} to {output}: {ran:?}");
        }
    }
}
