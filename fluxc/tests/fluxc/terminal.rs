//! `fluxc` on a real terminal.

use super::Desk;
use rexpect::session::{PtySession, spawn_command};
use std::process::Command;

/// Only so that a hang fails the test.
const PATIENCE_MS: u64 = 120_000;
/// What the line editor sends as it starts to read an entry.
const READY: &str = "\x1b[?2004h";
const ENDLESS: &str = "table({ i: range(10^16) }).agg({ odd: sum(i % 2) })";

struct Terminal(PtySession);

impl Terminal {
    fn open(command: Command) -> Terminal {
        Terminal(spawn_command(command, Some(PATIENCE_MS)).unwrap())
    }

    fn repl(command: Command) -> Terminal {
        let mut terminal = Terminal::open(command);
        terminal.expect(READY);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.0.send(keys).and_then(|_| self.0.flush()).unwrap();
    }

    /// Gives what came before it.
    fn expect(&mut self, text: &str) -> String {
        self.0.exp_string(text).unwrap()
    }

    /// Everything up to the next prompt.
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        self.expect(READY)
    }
}

#[test]
fn entries_are_coloured_completed_and_shown_with_their_kinds() {
    let desk = Desk::new();
    let mut terminal = Terminal::repl(desk.command(&[]));
    let shown = terminal.enter("let sales = read(\"sal\t\")");
    assert!(shown.contains("\x1b[35mlet\x1b[0m"), "{shown:?}");
    assert!(
        shown.contains("sales: Table<{ city: str, amount: int, `Unit Price`: num }>[3]"),
        "{shown:?}"
    );
    assert!(
        terminal
            .enter("sales.amout")
            .contains("did you mean `amount`?")
    );

    let shown = terminal.enter("sale\t.sel\t(\rrunning: cumSu\t(amo\t) *\rUni\t)");
    assert!(
        ["running", " num ", " 42.0 "]
            .iter()
            .all(|cell| shown.contains(cell)),
        "{shown:?}"
    );
    assert!(terminal.enter(".running.sum()").contains("64.0"));
    assert!(terminal.enter("(1 +\r").contains("[ErrSyntax]"));
    assert!(terminal.enter(":ki\t2h").contains("duration"));
}

#[test]
fn a_grouping_waits_for_its_verb() {
    let desk = Desk::new();
    let mut terminal = Terminal::repl(desk.command(&[]));
    terminal.enter("read(\"sales.csv\")");
    assert!(
        terminal
            .enter(".groupBy(city, maxGroups: 9)")
            .contains("on the next line")
    );
    assert!(terminal.enter(".agg({ n: count() })").contains("Lima"));
}

#[test]
fn history_lasts_from_one_session_to_the_next() {
    let desk = Desk::new();
    let mut first = Terminal::repl(desk.command(&[]));
    first.enter("6 *\r7");
    first.press("\x04");
    first.0.exp_eof().unwrap();
    assert!(
        Terminal::repl(desk.command(&[]))
            .enter("\x1b[A")
            .contains("42")
    );
}

#[test]
fn ctrl_c_stops_the_query_and_not_the_repl() {
    let desk = Desk::new();
    let mut terminal = Terminal::repl(desk.command(&[]));
    terminal.enter("let kept = 41");
    terminal.press(&format!("{ENDLESS}\r"));
    // The time that the progress display shows.
    terminal.0.exp_regex(r" [1-9]s").unwrap();
    terminal.press("\x03");
    assert!(terminal.expect(READY).contains("Interrupted."));
    terminal.press("half a line\x03");
    terminal.expect(READY);
    assert!(terminal.enter("kept + 1").contains("42"));
}

#[test]
fn ctrl_c_leaves_no_file() {
    let desk = Desk::new();
    let mut terminal = Terminal::open(desk.command(&["run", "-e", ENDLESS, "-o", "out.csv"]));
    terminal.0.exp_regex(r" [1-9]s").unwrap();
    terminal.press("\x03");
    terminal.0.exp_eof().unwrap();
    assert_eq!(std::fs::read_dir(desk.0.path()).unwrap().count(), 1);
}

#[test]
fn no_color_holds() {
    let desk = Desk::new();
    let mut command = desk.command(&[]);
    command.env("NO_COLOR", "1");
    let shown = Terminal::repl(command).enter("let x = \"a\" + 1");
    assert!(
        shown.contains("[ErrKind]") && !shown.contains("\x1b[0m"),
        "{shown:?}"
    );
}
