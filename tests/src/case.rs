//! A program with its tables, and the ways to run it.

use super::dice::Dice;
use super::layout::Batches;
use arrow_ipc::writer::StreamWriter;
use flux::{Compiler, Engine};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Far more than any case uses, so that no result depends on the machine's memory.
const BUDGET: u64 = 1 << 50;

/// The options that change no byte of a result.
#[derive(Clone, Copy)]
pub struct Settings {
    pub engine: Engine,
    pub optimize: bool,
    pub threads: usize,
    pub morsel_rows: Option<usize>,
    /// Makes the planner's estimates wrong.
    pub error_seed: Option<u64>,
    /// The heap that tables may take before they go to disk.
    pub heap_for_tables: Option<u64>,
}

impl Settings {
    /// The plainest reading of a program.
    pub const JUDGE: Settings = Settings {
        engine: Engine::Vm,
        optimize: false,
        threads: 1,
        morsel_rows: None,
        error_seed: None,
        heap_for_tables: None,
    };
    pub const FAST: Settings = Settings {
        engine: Engine::Jit,
        optimize: true,
        threads: 1,
        morsel_rows: None,
        error_seed: None,
        heap_for_tables: None,
    };

    /// Optimized native code on several threads, with morsels that cut `rows` rows into pieces, wrong estimates and often little heap.
    pub fn any_fast(dice: &mut Dice, rows: usize) -> Settings {
        let morsel_rows = dice
            .pick(&[1, 2, 3, 7, 16, 64, 100, 1000, 4096])
            .max(rows / 100);
        Settings {
            threads: dice.pick(&[2, 2, 3, 4, 8, 8, 16, 64]),
            morsel_rows: Some(morsel_rows),
            error_seed: Some(dice.bits()),
            heap_for_tables: dice
                .pick(&[None, None, None, Some(0), Some(16), Some(64)])
                .map(|bytes| bytes * rows as u64),
            ..Settings::FAST
        }
    }

    pub fn apply(self, compiler: Compiler) -> Compiler {
        let compiler = compiler
            .engine(self.engine)
            .optimize(self.optimize)
            .threads(self.threads)
            .budget(BUDGET);
        let compiler = self
            .error_seed
            .into_iter()
            .fold(compiler, flux::front::with_wrong_estimates);
        let compiler = self
            .heap_for_tables
            .into_iter()
            .fold(compiler, flux::front::with_heap_for_tables);
        self.morsel_rows
            .into_iter()
            .fold(compiler, Compiler::morsel_rows)
    }
}

/// As the flags of `fluxc`.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let engine = if self.engine == Engine::Vm {
            "--engine vm "
        } else {
            ""
        };
        write!(
            f,
            "{engine}{}--threads {}",
            if self.optimize { "" } else { "--no-optimize " },
            self.threads
        )?;
        self.morsel_rows
            .iter()
            .try_for_each(|rows| write!(f, " --morsel {rows}"))?;
        self.error_seed
            .iter()
            .try_for_each(|seed| write!(f, " # and wrong estimates from the seed {seed}"))?;
        self.heap_for_tables
            .iter()
            .try_for_each(|bytes| write!(f, " # and {bytes} bytes of heap for tables"))
    }
}

#[derive(Default)]
pub struct Case {
    pub program: String,
    pub tables: Vec<(&'static str, Batches)>,
    /// Files, by their paths within a data folder.
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

impl Case {
    pub fn compiler(&self, settings: Settings) -> Compiler {
        let bind = |compiler: Compiler, (name, table): &(&str, Batches)| {
            compiler.table(*name, table.schema.clone(), table.batches.clone())
        };
        self.tables.iter().fold(
            settings.apply(Compiler::new().expression(&self.program)),
            bind,
        )
    }

    pub fn write_files(&self, folder: &Path) {
        for (path, bytes) in &self.files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }

    /// Writes the program and its tables to `folder`, and gives the command that runs them.
    pub fn save(&self, folder: &Path) -> String {
        fs::create_dir_all(folder).unwrap();
        self.write_files(folder);
        fs::write(folder.join("case.flux"), &self.program).unwrap();
        let mut command = format!("cd {} && fluxc run case.flux", folder.display());
        for (name, table) in &self.tables {
            // A stream keeps each batch, with its own dictionaries.
            let file = File::create(folder.join(format!("{name}.arrow"))).unwrap();
            let mut writer = StreamWriter::try_new(file, &table.schema).unwrap();
            table
                .batches
                .iter()
                .for_each(|batch| writer.write(batch).unwrap());
            writer.finish().unwrap();
            command += &format!(" --table {name}={name}.arrow");
        }
        command
    }
}
