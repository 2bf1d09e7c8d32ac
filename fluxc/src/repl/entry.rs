//! Tells the REPL's commands from programs, and a whole entry from one that needs more lines.

pub const COMMANDS: [&str; 8] = [
    ":explain", ":help", ":kind", ":library", ":load", ":quit", ":reset", ":table",
];

/// A command and what follows it.
pub fn command(entry: &str) -> Option<(&str, &str)> {
    let entry = Some(entry.trim()).filter(|entry| entry.starts_with(':'))?;
    let (name, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
    Some((name, rest.trim()))
}

pub fn is_unfinished(entry: &str) -> bool {
    match command(entry) {
        Some((":kind" | ":explain", program)) => flux::shell::is_unfinished(program),
        Some(_) => false,
        None => flux::shell::is_unfinished(entry),
    }
}
