//! Runs `fluxc calc`. Rows go to standard output, and summaries to standard error.

mod apply;
pub mod args;

use crate::args::{Destination, Record};
use crate::{complain, fail, run};
use args::{Command, Formula, Target};
use flux::arrow_array::RecordBatch;
use flux::arrow_schema::SchemaRef;
use flux::{Code, Compiler, Error};
use flux_calc::{Applied, Database, Definition, Summary};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const WATCH_STEP: Duration = Duration::from_millis(100);
/// A fault such as a full disk can pass without any commit to show it.
const STEPS_BETWEEN_RETRIES: u32 = 50;
const READ_ROWS: &str = r#"read("rows")"#;

pub fn execute(command: Command) -> Result<u8, Error> {
    match command {
        Command::Init { database } => Database::init(database).map(|_| 0),
        Command::Run { database, watch, execution } => {
            let mut database = Database::open(database)?.compiler(execution.compiler());
            if watch { Ok(keep_running(&mut database)) } else { database.run().map(|summaries| tell_all(&summaries)) }
        }
        Command::Add { target, name, formula, replace } => add(&target, formula.definition(name)?, replace),
        Command::List { database, table, destination } => {
            let fields = Database::open(database)?.list(table.as_deref())?;
            write(fields.schema(), vec![fields], &destination)
        }
        Command::Rename { target, name, new_name } => {
            Database::open(target.database)?.rename(&target.table, &name, &new_name).map(|()| 0)
        }
        Command::Remove { target, name } => Database::open(target.database)?.remove(&target.table, &name).map(|()| 0),
        Command::Preview { target, name, formula, rows, destination } => {
            let draft = formula.definition(name)?;
            show(Database::open(target.database)?.preview(&target.table, draft.as_ref(), rows)?, &destination)
        }
        Command::Recompute { target, execution } => {
            Ok(tell(&Database::open(target.database)?.compiler(execution.compiler()).recompute(&target.table)?))
        }
        Command::Apply { target, input, destination, execution } => {
            let mut database = Database::open(target.database)?.compiler(execution.compiler());
            apply::apply(&mut database, &target.table, &input, &destination)
        }
    }
}

impl Formula {
    fn definition(self, name: String) -> Result<Option<Definition>, Error> {
        let from_file = self.file.as_deref().map(flux::front::read_text).transpose()?;
        Ok(self.field_type.zip(self.script.or(from_file)).map(|(field_type, script)| {
            let mut definition = Definition::new(name, field_type, script);
            (definition.triggers, definition.events) = (self.triggers, self.on);
            definition
        }))
    }
}

fn add(Target { database, table }: &Target, definition: Option<Definition>, replaces: bool) -> Result<u8, Error> {
    let (mut database, definition) = (Database::open(database)?, definition.expect("`add` requires a script"));
    let warnings = if replaces { database.replace(table, &definition) } else { database.add(table, &definition) }?;
    warnings.iter().for_each(|warning| complain(&format!("warning: {warning}\n")));
    let name = definition.name.escape_debug();
    complain(&format!(
        "`{name}` is defined. `fluxc calc run` computes it for new rows, and `fluxc calc recompute` for all.\n"
    ));
    Ok(0)
}

/// Gives the exit status.
fn tell(summary: &Summary) -> u8 {
    let status = summary.errors.iter().map(fail).max().unwrap_or(0);
    if status == 0 || summary.rows > 0 {
        complain(&summary.to_string());
    }
    status
}

fn tell_all(summaries: &[Summary]) -> u8 {
    if summaries.is_empty() {
        complain("no fields are defined: add one with `fluxc calc add`\n");
    }
    summaries.iter().map(tell).max().unwrap_or(0)
}

/// Ends between two runs, with the status of the last. An error or a warning is told once, and not again while it lasts.
fn keep_running(database: &mut Database) -> u8 {
    let (is_interrupted, mut told) = (run::catch_signals(), Vec::new());
    let _announcement = database
        .announce_watching()
        .inspect_err(|cause| complain(&format!("warning: the console will not see this run: {cause}\n")));
    let (mut status, mut retry_in) = (0, None);
    while !is_interrupted.load(Relaxed) {
        retry_in = retry_in.map(|steps: u32| steps.saturating_sub(1));
        if retry_in == Some(0) || database.has_changed().unwrap_or(true) {
            let (mut summaries, mut errors) =
                database.run().map_or_else(|error| (Vec::new(), vec![error]), |all| (all, Vec::new()));
            errors.extend(summaries.iter_mut().flat_map(|summary| std::mem::take(&mut summary.errors)));
            let lasting = errors
                .iter()
                .map(Error::to_string)
                .chain(summaries.iter().flat_map(|summary| summary.warnings.clone()));
            let earlier = std::mem::replace(&mut told, lasting.collect());
            errors.iter().filter(|error| !earlier.contains(&error.to_string())).for_each(|error| _ = fail(error));
            summaries.iter_mut().for_each(|summary| summary.warnings.retain(|warning| !earlier.contains(warning)));
            summaries
                .iter()
                .filter(|summary| summary.rows > 0 || !summary.warnings.is_empty())
                .for_each(|summary| _ = tell(summary));
            status = errors.iter().map(crate::status_of).max().unwrap_or(0);
            retry_in = errors.iter().any(|error| error.code() == Code::ErrSource).then_some(STEPS_BETWEEN_RETRIES);
        }
        std::thread::sleep(WATCH_STEP);
    }
    status
}

fn write(schema: SchemaRef, batches: Vec<RecordBatch>, destination: &Destination) -> Result<u8, Error> {
    let query = Compiler::new().table("rows", schema, batches).expression(READ_ROWS).compile()?;
    run::run(&query, destination.output(destination.format), &Record::default())
}

fn show(applied: Applied, destination: &Destination) -> Result<u8, Error> {
    Ok(write(applied.schema, applied.batches, destination)?.max(tell(&applied.summary)))
}
