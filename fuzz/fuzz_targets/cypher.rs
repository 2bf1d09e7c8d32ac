#![no_main]

use flux::{Compiler, Control, Output};
use flux_fuzz::{SCRATCH, compare, examples};
use flux_lake::{Lake, Outcome};
use std::sync::LazyLock;

const CREATE: &str = "CREATE OR REPLACE NODE LABEL Frame VIRTUAL FROM PARTITION 'lake://frames/{day}/{shard}' COMPUTE ";

fn lake(workspace: &str) -> Lake {
    Lake::new(SCRATCH.join(workspace)).root(examples().join("workspace/lake"))
}

static READY: LazyLock<Lake> = LazyLock::new(|| {
    let (lake, statement) = (
        lake("read"),
        format!("{CREATE} height = position[2] - target[2]"),
    );
    lake.execute(
        &statement,
        &Compiler::new(),
        &Output::Digest,
        &Control::new(),
    )
    .map(|_| lake)
    .unwrap()
});

// The text is a `MATCH`, or else computed columns. So no input names a folder.
libfuzzer_sys::fuzz_target!(|text: &str| {
    if !text.starts_with("MATCH") {
        let created = lake("written").execute(
            &format!("{CREATE}{text}"),
            &Compiler::new(),
            &Output::Digest,
            &Control::new(),
        );
        return created.err().iter().for_each(flux_fuzz::check_wording);
    }
    compare(|compiler| {
        match READY.execute(
            text,
            &compiler.set("day", "2026-03-14"),
            &Output::Digest,
            &Control::new(),
        )? {
            Outcome::Rows(query) => Ok(*query),
            _ => unreachable!("`MATCH` gives rows"),
        }
    });
});
