//! Goldens: each file is a program, and then everything that it must give.

use flux::{Compiler, Control, Error, Format, Output, Query, Report};
use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

const FIRST_SECTION: &str = "\n--- ";

pub struct Golden {
    pub path: PathBuf,
    pub program: String,
    pub expected: String,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// At any depth, in order.
pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let found = |path: PathBuf| match path.is_dir() {
        true => files_in(&path, extension),
        false => Vec::from_iter(
            path.extension()
                .is_some_and(|own| own == extension)
                .then_some(path),
        ),
    };
    paths.into_iter().flat_map(found).collect()
}

/// What a run writes to a stream.
pub fn printed(query: &Query, format: Format) -> Result<(String, Report), Error> {
    let mut file = tempfile::tempfile().unwrap();
    let mut text = String::new();
    let report = query.run(
        Output::Stream(Box::new(file.try_clone().unwrap()), format),
        &Control::new(),
    )?;
    file.rewind()
        .and_then(|()| file.read_to_string(&mut text))
        .unwrap();
    Ok((text, report))
}

impl Golden {
    pub fn all() -> Vec<Golden> {
        let read = |path: PathBuf| {
            let mut program = fs::read_to_string(&path).unwrap();
            let expected = program.split_off(
                program
                    .find(FIRST_SECTION)
                    .map_or(program.len(), |at| at + 1),
            );
            Golden {
                path,
                program,
                expected,
            }
        };
        files_in(&repository().join("goldens"), "golden")
            .into_iter()
            .map(read)
            .collect()
    }

    /// A program that is only the comment `// examples/NAME.flux` stands for that example.
    pub fn compiler(&self) -> Compiler {
        let compiler = Compiler::new()
            .allow_files(|_| true)
            .data_dir(repository().join("examples/data"));
        match self.program.trim().strip_prefix("// examples/") {
            Some(name) => Compiler::new()
                .allow_files(|_| true)
                .file(repository().join("examples").join(name)),
            None => compiler.expression(&self.program),
        }
    }

    /// The sections that follow the program, without the plan, which the optimizer may change.
    pub fn outcome(compiler: &Compiler) -> (String, Option<usize>) {
        let run = |query: Query| {
            let kind = query.kind();
            let is_tabular = kind.starts_with("Table<") || kind.starts_with("Col(");
            let (result, report) = printed(
                &query,
                if is_tabular {
                    Format::Csv
                } else {
                    Format::Json
                },
            )?;
            let digest = query.run(Output::Digest, &Control::new())?.digest.unwrap();
            let warning = |warning: &flux::Diagnostic| format!("--- warning\n{warning}");
            let warnings: String = query
                .warnings()
                .iter()
                .chain(&report.warnings)
                .map(warning)
                .collect();
            let text =
                format!("{warnings}--- kind\n{kind}\n--- result\n{result}--- digest\n{digest}\n");
            Ok((text, Some(report.stats.passes)))
        };
        compiler
            .compile()
            .and_then(run)
            .unwrap_or_else(|error: Error| {
                (
                    format!("--- error\n{error}")
                        .replace(&format!("{}/", repository().display()), ""),
                    None,
                )
            })
    }
}
