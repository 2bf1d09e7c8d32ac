//! Properties of the indicators and of the numeric layer, over data made from seeds.

mod charts;
mod indicators;
mod numerics;

use flux::{Compiler, Format};
use flux_tests::{Settings, printed};
use serde_json::Value;

fn text_of(program: &str, settings: Settings, format: Format) -> Result<String, flux::Error> {
    settings
        .apply(Compiler::new().expression(program))
        .compile()
        .and_then(|query| Ok(printed(&query, format)?.0))
}

fn value_of(program: &str, settings: Settings) -> Value {
    let text = text_of(program, settings, Format::Json)
        .unwrap_or_else(|error| panic!("{program}\n{error}"));
    serde_json::from_str(&text).unwrap()
}
