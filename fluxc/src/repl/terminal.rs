//! Edits entries on a terminal, with history, colours and completion.

use super::entry::{COMMANDS, command, is_unfinished};
use super::evaluate::Repl;
use flux::shell::Session;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, Editor};
use std::borrow::Cow;
use std::cell::RefCell;

const PROMPT: &str = "flux> ";
const HISTORY_FILE: &str = ".flux_history";
const HISTORY_ENTRIES: usize = 1000;

struct Helper(RefCell<Session>);

pub fn read(repl: &mut Repl) -> rustyline::Result<()> {
    let config = Config::builder()
        .auto_add_history(true)
        .max_history_size(HISTORY_ENTRIES)?
        .completion_type(CompletionType::List)
        .color_mode(if crate::reply::wants_colour() {
            ColorMode::Enabled
        } else {
            ColorMode::Disabled
        });
    let mut editor = Editor::<Helper, _>::with_config(config.build())?;
    // History is a convenience: the REPL works without a home, or with one that cannot be written.
    let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    history
        .iter()
        .for_each(|path| _ = editor.load_history(path));
    while !repl.has_ended {
        editor.set_helper(Some(Helper(RefCell::new(repl.session.clone()))));
        match editor.readline(PROMPT) {
            Ok(entry) => {
                history
                    .iter()
                    .for_each(|path| _ = editor.append_history(path));
                // Completing may have opened a file that the entry now needs.
                editor
                    .helper()
                    .into_iter()
                    .for_each(|helper| repl.session = helper.0.borrow().clone());
                repl.take(&entry);
            }
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                crate::reply::complain("that line is not UTF-8; check the terminal's encoding\n");
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl rustyline::Helper for Helper {}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let goes_on = is_unfinished(context.input()) && !context.input().ends_with('\n');
        Ok(if goes_on {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Highlighter for Helper {
    fn highlight<'l>(&self, line: &'l str, _cursor: usize) -> Cow<'l, str> {
        if matches!(command(line), Some((":load", _))) {
            line.into()
        } else {
            flux::shell::highlight(line).into()
        }
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(
        &'s self,
        prompt: &'p str,
        _is_default: bool,
    ) -> Cow<'b, str> {
        format!("\x1b[1m{prompt}\x1b[0m").into()
    }

    fn highlight_char(&self, _line: &str, _cursor: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        let name = command(typed).map_or("", |(name, _)| name);
        let skipped = typed.find(name).unwrap_or(0) + name.len();
        let (start, words) = if skipped == cursor && !name.is_empty() {
            (
                cursor - name.len(),
                COMMANDS
                    .iter()
                    .filter(|own| own.starts_with(name))
                    .map(|own| format!("{own} "))
                    .collect(),
            )
        } else if name == ":load" || typed.matches('"').count() % 2 == 1 {
            return FilenameCompleter::new().complete_path(line, cursor);
        } else {
            let (start, words) = self.0.borrow_mut().complete(&typed[skipped..]);
            (skipped + start, words)
        };
        // A file's column names must not drive the terminal.
        let words = words
            .into_iter()
            .filter(|word: &String| !word.contains(char::is_control));
        Ok((
            start,
            words
                .map(|word| Pair {
                    display: word.clone(),
                    replacement: word,
                })
                .collect(),
        ))
    }
}
