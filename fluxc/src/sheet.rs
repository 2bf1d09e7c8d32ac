//! `fluxc sheet`.

use crate::args::pair;
use crate::reply::{WRONG_USAGE, cannot_write, complain, print};
use clap::Args;
use flux_sheet::Workbook;
use std::path::PathBuf;
use std::time::Instant;

pub const EXAMPLES: &str = "\
Examples:
  fluxc sheet loan.xlsx --set B2=0.05 --get B7
  fluxc sheet model.ods --set 'Inputs!C3==C2*2' --get 'Results!A1:D9' -o changed.xlsx
  fluxc sheet formulas.csv";

#[derive(Args)]
pub struct Sheet {
    /// An .xlsx or .ods file, or a CSV of values and formulas
    file: PathBuf,
    /// Type a value or a formula into a cell. Edits are made in order
    #[arg(long, value_name = "CELL=ENTRY", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Print the value of a cell, or of each cell of a range, after all the edits [default: the first sheet as CSV]
    #[arg(long, value_name = "CELL")]
    get: Vec<String>,
    /// Write the workbook as .xlsx, or the first sheet's values as .csv or .tsv
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Write how many formulas the edits recomputed, and the times, to a JSON file
    #[arg(long, value_name = "PATH")]
    stats: Option<PathBuf>,
}

pub fn execute(args: &Sheet) -> Result<u8, flux::Error> {
    let output = args.output.as_ref().filter(|path| *path != "-");
    if output
        .and_then(|path| path.canonicalize().ok())
        .is_some_and(|path| args.file.canonicalize().is_ok_and(|own| own == path))
    {
        complain(
            "error: `-o` names the file that is read, which would lose its formatting or its formulas\n\nWrite to another name.\n",
        );
        return Ok(WRONG_USAGE);
    }
    let start = Instant::now();
    let mut book = Workbook::open(&args.file)?;
    let loaded = start.elapsed();
    let mut recomputed = 0;
    for (cell, entry) in &args.set {
        recomputed += book.set(cell, entry)?.recomputed;
    }
    let edited = start.elapsed() - loaded;
    let mut text = String::new();
    for range in &args.get {
        text.extend(
            book.values(range)?
                .concat()
                .iter()
                .map(|value| format!("{value}\n")),
        );
    }
    if args.get.is_empty() && output.is_none() {
        text = book.to_csv()?;
    }
    if let Some(path) = &args.stats {
        let [load_ms, edit_ms] = [loaded, edited].map(|time| time.as_micros() as f64 / 1000.0);
        let json = serde_json::json!({ "cells_recomputed": recomputed, "load_ms": load_ms, "edit_ms": edit_ms });
        if let Err(error) = std::fs::write(path, format!("{json:#}\n")) {
            return Ok(cannot_write(&path.display().to_string(), &error));
        }
    }
    output.map_or(Ok(()), |path| book.save(path))?;
    Ok(print(&text))
}
