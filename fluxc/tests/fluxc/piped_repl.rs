//! The REPL with its entries on a pipe.

use super::Desk;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

#[test]
fn bindings_outlive_errors_and_later_ones_shadow_them() {
    let script = "let a = 2\ndef twice(x) = 2 * x\nlet a = nothing\n1 +* 2\n:nope\nlet b = a\nlet a = a + 5\ntwice(a) + b\n:reset\na";
    let ran = Desk::new().run_with_input(&[], script);
    assert_eq!((ran.status, ran.out.as_str()), (0, "16\n"));
    let codes: Vec<&str> = ran
        .err
        .lines()
        .filter_map(|line| line.strip_prefix('[')?.split(']').next())
        .collect();
    assert_eq!(codes, ["ErrName", "ErrSyntax", "ErrName"]);
    assert!(ran.err.contains("there is no command `:nope`"));
}

#[test]
fn an_entry_may_take_several_lines() {
    let script = r#"
let sales = read("sales.csv")
  // Only the large ones.
  .where(amount > 3)

sales
.select(
  city,

  double: amount *
2)
if true
  then 1
  else 2
:quit
3
"#;
    let ran = Desk::new().run_with_input(&["repl"], script);
    assert_eq!(
        (ran.out.as_str(), ran.err.as_str()),
        ("city,double\nLima,8\nOslo,10\n1\n", "")
    );
}

#[test]
fn commands_inspect_and_load() {
    let desk = Desk::new();
    desk.write("other/rates.csv", "rate\n10\n");
    desk.write(
        "other/rates.flux",
        "param extra = 0\nlet rate = read(\"rates.csv\").rate.sum() + extra",
    );
    let script = ":load other/rates.flux\nread(\"sales.csv\").amount.sum() * rate\n:kind rate / 2\n:explain rate\n:help ema\n:load gone.flux";
    let ran = desk.run_with_input(&["repl", "--set", "extra=1", "--format", "json"], script);
    assert!(
        ran.out.starts_with("132\nnum\nresult: int\npasses: 1\n") && ran.out.contains("ema(x, n)"),
        "{ran:?}"
    );
    assert!(
        ran.err
            .starts_with("[ErrSource] Error: cannot read the program gone.flux"),
        "{ran:?}"
    );
}

#[test]
fn each_entry_is_answered_at_once_from_the_files_as_they_are_then() {
    let desk = Desk::new();
    let mut child = desk
        .command(&["repl", "--format", "json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut ask = |entries: &str| {
        input.write_all(entries.as_bytes()).unwrap();
        answers.next().unwrap().unwrap()
    };
    assert_eq!(
        ask("let sales = read(\"sales.csv\")\nsales.amount.sum()\n"),
        "12"
    );
    assert_eq!(ask(".sqrt().floor()\n"), "3.0");
    desk.write("sales.csv", "amount\n0.5\n");
    assert_eq!(ask("sales.amount.sum()\n"), "0.5");
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_later_entry_hides_an_import_where_a_later_file_does_not() {
    let desk = Desk::new();
    desk.write("a.flux", "def helper(x) = x + 1");
    desk.write("b.flux", "def helper(x) = x + 2");
    desk.write("c.flux", "import \"a.flux\"");
    let ran = desk.run_with_input(&[], "import \"a.flux\"\nimport \"b.flux\"\nhelper(1)");
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("3\n", ""));
    let ran = desk.run(&["run", "a.flux", "b.flux", "-e", "helper(1)"]);
    assert!(ran.err.contains("both a.flux and b.flux"), "{ran:?}");
    let ran = desk.run(&["run", "c.flux", "a.flux", "-e", "helper(1)"]);
    assert_eq!(ran.out, "2\n");
}

#[test]
fn a_loaded_table_keeps_its_rows_when_its_name_is_taken() {
    let script = r#":table t by city = read("sales.csv")
let oslo = t.where(city == "Oslo")
:table t = t.head(1)
[oslo.count(), t.count()]
:table t by town = t
:table t = 5
t.count()
"#;
    let ran = Desk::new().run_with_input(&["repl", "--format", "json"], script);
    assert!(ran.out.ends_with("[2,1]\n1\n"), "{ran:?}");
    assert!(ran.err.contains("there is no column `town` to index"));
    assert!(ran.err.contains("`:table` needs a name and a table"));
}
