//! What a command says back: its text, its diagnostics and its exit status.

use flux::{Code, Diagnostic};
use std::io::{IsTerminal, Write};

pub const REJECTED: u8 = 1;
pub const WRONG_USAGE: u8 = 2;
pub const DATA_FAULT: u8 = 3;
pub const DIGEST_MISMATCH: u8 = 4;
pub const INTERRUPTED: u8 = 130;

pub fn status_of(error: &flux::Error) -> u8 {
    if error.code().is_data_fault() {
        DATA_FAULT
    } else {
        REJECTED
    }
}

/// Reports the error, and gives the exit status.
pub fn fail(error: &flux::Error) -> u8 {
    report(error.diagnostics());
    status_of(error)
}

/// Gives the exit status. A reader that has left is no fault.
pub fn print(text: &str) -> u8 {
    match std::io::stdout()
        .write_all(text.as_bytes())
        .and_then(|()| std::io::stdout().flush())
    {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            cannot_write("standard output", &error)
        }
        _ => 0,
    }
}

pub fn cannot_write(place: &str, error: &std::io::Error) -> u8 {
    complain(&format!(
        "[{}] Error: cannot write {place}: {error}\n",
        Code::ErrSource
    ));
    DATA_FAULT
}

pub fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn report(diagnostics: &[Diagnostic]) {
    let colour = std::io::stderr().is_terminal() && wants_colour();
    diagnostics
        .iter()
        .for_each(|diagnostic| complain(&diagnostic.render(colour)));
}

pub fn complain(text: &str) {
    // With standard error gone, the exit status is all that is left to tell.
    _ = std::io::stderr().write_all(text.as_bytes());
}
