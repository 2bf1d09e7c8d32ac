//! Gathers a chart's rows, and draws them as SVG.
//!
//! The axes are known only after the last row, so every point is held until then.

mod axis;
mod draw;
mod thin;

use super::sheet::{Load, Rows, Sheet};
use crate::budget::{KIB, Size, size};
use crate::cell::{Column, Value};
use crate::fault::{Result, argument_error, printable};
use flux_ir::{Chart, ChartStyle};
use flux_stdlib::decimal;

/// The size of the picture, in pixels.
const WIDTH: u32 = 960;
const HEIGHT: u32 = 540;
const MAX_LABEL_CHARS: usize = 20;

pub struct Plot {
    chart: Chart,
    /// Times are in seconds. What cannot be drawn is NaN.
    columns: Vec<Vec<f64>>,
    /// The first column as text, where it names the rows.
    labels: Vec<String>,
}

impl Plot {
    pub fn heap_bound(chart: &Chart, load: &Load, threads: Size) -> Size {
        // While a vector doubles, it holds three times its cells.
        const GROWTH: usize = 3;
        const MARK_BYTES: usize = 160;
        let label = if chart.style == ChartStyle::Bars {
            GROWTH * size_of::<String>() + 16 * MAX_LABEL_CHARS
        } else {
            0
        };
        let held =
            (load.rows + size(4)) * (load.leaves * size(GROWTH * size_of::<f64>()) + size(label));
        let marks = match chart.style {
            ChartStyle::Scatter => load.rows.min(size(thin::MOST_DOTS)),
            ChartStyle::Histogram { .. } => size(2 * WIDTH),
            _ => load.rows.min(size(2 * WIDTH)),
        };
        let drawing = marks * load.leaves * size(GROWTH * MARK_BYTES)
            + load.leaves * size(8 * KIB)
            + size(512 * KIB);
        held + drawing + size(GROWTH) * load.row_text + load.reshaping * threads
    }

    pub fn new(chart: Option<&Chart>, sheet: &Sheet) -> Result<Plot> {
        let chart = chart.ok_or_else(|| {
            argument_error("only a chart can be written as SVG")
                .help("make the result one, as in `viz.line(t, x: day, y: close)`")
        })?;
        Ok(Plot {
            chart: chart.clone(),
            columns: vec![Vec::new(); sheet.columns.len()],
            labels: Vec::new(),
        })
    }

    pub fn add(&mut self, sheet: &Sheet, rows: &Rows) {
        let columns = Column::all(sheet.columns.iter().map(|(_, kind)| kind), &rows.leaves);
        for (held, column) in self.columns.iter_mut().zip(&columns) {
            held.extend((0..rows.count).map(|row| coordinate(column.value(row))));
        }
        if self.chart.style == ChartStyle::Bars {
            self.labels
                .extend((0..rows.count).map(|row| label(columns[0].value(row))));
        }
    }
}

fn coordinate(value: Value<'_>) -> f64 {
    match value {
        Value::Signal(signal) => f64::from(u8::from(signal)),
        Value::Int(int) => int as f64,
        Value::Float(float) if float.is_finite() => float,
        Value::Decimal(scaled, places) => decimal::to_float(scaled, places),
        Value::Date(days) => days as f64 * axis::DAY,
        Value::Time(ticks, tick) => ticks as f64 / tick.per_second() as f64,
        Value::Duration(nanos) => nanos as f64 / 1e9,
        Value::Na | Value::Float(_) | Value::Text(_) => f64::NAN,
    }
}

fn label(value: Value<'_>) -> String {
    match value {
        Value::Na => "na".to_owned(),
        known => legible(&known.to_string(), MAX_LABEL_CHARS),
    }
}

/// Text that XML can hold.
fn legible(text: &str, most_chars: usize) -> String {
    printable(text, most_chars).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
