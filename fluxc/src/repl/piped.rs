//! Cuts piped text into entries. There are no prompts, and each entry is answered as soon as it is whole.

use super::entry::{command, is_unfinished};
use super::evaluate::Repl;
use std::io::{BufRead, BufReader};

/// A script of up to the largest size that a program may have is read at once.
const BUFFER_BYTES: usize = 16 << 20;

pub fn read(repl: &mut Repl) -> std::io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, std::io::stdin());
    let mut entry = String::new();
    while !repl.has_ended {
        let is_last = input.read_line(&mut entry)? == 0;
        // Waiting for the next line would stall a host that waits for the answer, so only what has arrived counts.
        if is_last || !(goes_on(&entry, input.buffer()) || is_unfinished(&entry)) {
            repl.take(&std::mem::take(&mut entry));
            repl.has_ended |= is_last;
        }
    }
    Ok(())
}

/// Whether the next line of code is indented further than the entry, or starts with a dot.
fn goes_on(entry: &str, ahead: &[u8]) -> bool {
    let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let is_code =
        |line: &&[u8]| !line.trim_ascii().is_empty() && !line.trim_ascii_start().starts_with(b"//");
    let lines = |text| <[u8]>::split(text, |byte| *byte == b'\n').filter(is_code);
    let (Some(first), Some(next)) = (lines(entry.as_bytes()).next(), lines(ahead).next()) else {
        return false;
    };
    let takes_program =
        command(entry).is_none_or(|(name, _)| [":kind", ":explain"].contains(&name));
    takes_program && (indent(next) > indent(first) || next.trim_ascii_start().starts_with(b"."))
}
