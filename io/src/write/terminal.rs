//! Draws a table for a terminal. Only its first and last rows are kept, with each cell cut short.

use super::cell::{Column, Value};
use super::sheet::{Load, Rows, Sheet};
use crate::budget::{KIB, Size, size};
use crate::fault::printable;
use comfy_table::{CellAlignment, Table, presets};
use flux_kinds::Kind;
use std::collections::VecDeque;

const HEAD_ROWS: usize = 20;
const TAIL_ROWS: usize = 10;
const MAX_COLUMNS: usize = 40;
const MAX_CELL_CHARS: usize = 60;

type Row = Vec<String>;

/// The ends of some consecutive rows.
#[derive(Default)]
pub struct Excerpt {
    head: Vec<Row>,
    /// The last rows that are not in the head.
    tail: VecDeque<Row>,
    rows: u64,
}

impl Excerpt {
    pub fn heap_bound(sheet: &Sheet, load: &Load, threads: Size) -> Size {
        let rows = load.rows.min(size(HEAD_ROWS + TAIL_ROWS)) + size(3);
        let longest = |(_, kind): &(_, Kind)| match kind {
            // An escape takes up to eight bytes.
            Kind::Str | Kind::Vector(..) | Kind::Record(_) => 8 * MAX_CELL_CHARS as u64,
            _ => MAX_CELL_CHARS as u64,
        };
        let row: u64 = sheet.columns.iter().take(MAX_COLUMNS).map(|column| longest(column) + 128).sum();
        // Drawing copies each cell several times, and the borders take three bytes a character.
        let header = size(sheet.columns.len().min(MAX_COLUMNS)) * size(8 * KIB);
        let preparing =
            rows * size(2 * row) + load.reshaping + load.leaves * size(4 * size_of::<Column>()) + size(8 * KIB);
        rows * size(10 * row) + header + preparing * threads
    }

    pub fn of(sheet: &Sheet, rows: &Rows) -> Excerpt {
        let columns = Column::all(sheet.columns.iter().map(|(_, kind)| kind), &rows.leaves);
        let draw = |row| {
            let mut rest = &columns[..];
            let cell = |(_, kind): &(_, Kind)| {
                let (own, mut text) = (rest.split_off(..kind.leaf_count() as usize).unwrap_or_default(), Vec::new());
                write_cell(kind, &mut own.iter(), row, &mut text);
                printable(&String::from_utf8_lossy(&text), MAX_CELL_CHARS)
            };
            sheet.columns.iter().take(MAX_COLUMNS).map(cell).collect::<Row>()
        };
        let head = rows.count.min(HEAD_ROWS);
        let tail = rows.count.saturating_sub(TAIL_ROWS).max(head)..rows.count;
        Excerpt { head: (0..head).map(draw).collect(), tail: tail.map(draw).collect(), rows: rows.count as u64 }
    }

    pub fn extend(&mut self, later: Excerpt) {
        self.rows += later.rows;
        for row in later.head.into_iter().chain(later.tail) {
            if self.head.len() < HEAD_ROWS {
                self.head.push(row);
                continue;
            }
            if self.tail.len() == TAIL_ROWS {
                self.tail.pop_front();
            }
            self.tail.push_back(row);
        }
    }

    pub fn draw(self, sheet: &Sheet) -> String {
        let shown = &sheet.columns[..sheet.columns.len().min(MAX_COLUMNS)];
        let is_elided = self.rows > (self.head.len() + self.tail.len()) as u64;
        let mut table = Table::new();
        table.load_preset(presets::UTF8_FULL_CONDENSED);
        let title = |(name, kind): &(flux_kinds::Name, Kind)| {
            format!("{}\n{}", printable(name, MAX_CELL_CHARS), printable(&kind.to_string(), MAX_CELL_CHARS))
        };
        table.set_header(shown.iter().map(title));
        table.add_rows(
            self.head.into_iter().chain(is_elided.then(|| vec!["…".to_owned(); shown.len()])).chain(self.tail),
        );
        for (column, (_, kind)) in table.column_iter_mut().zip(shown) {
            if matches!(kind, Kind::Number(..)) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        let size = match sheet.columns.len() {
            columns if columns > MAX_COLUMNS => {
                format!("{} rows; {MAX_COLUMNS} of {columns} columns shown\n", self.rows)
            }
            _ if is_elided || self.rows == 0 => format!("{} rows\n", self.rows),
            _ => String::new(),
        };
        format!("{table}\n{size}")
    }
}

/// Stops once there is more than a cell can show.
fn write_cell(kind: &Kind, columns: &mut std::slice::Iter<Column>, row: usize, out: &mut Vec<u8>) {
    const ENOUGH_BYTES: usize = 4 * (MAX_CELL_CHARS + 1);
    let start_of = |text: &str, out: &mut Vec<u8>| {
        out.extend_from_slice(&text.as_bytes()[..text.floor_char_boundary(ENOUGH_BYTES)])
    };
    let mut write_parts = |parts: &mut dyn Iterator<Item = (Option<&str>, &Kind)>, [open, close]: [u8; 2]| {
        out.push(open);
        for (index, (name, kind)) in parts.enumerate() {
            if out.len() > ENOUGH_BYTES {
                return;
            }
            out.extend_from_slice(if index > 0 { b", " } else { b"" });
            if let Some(name) = name {
                start_of(name, out);
                out.extend_from_slice(b": ");
            }
            write_cell(kind, columns, row, out);
        }
        out.push(close);
    };
    match kind {
        Kind::Vector(element, len) => write_parts(&mut (0..*len).map(|_| (None, &**element)), *b"[]"),
        Kind::Record(fields) => write_parts(&mut fields.iter().map(|(name, kind)| (Some(&**name), kind)), *b"{}"),
        _ => match columns.next().map_or(Value::Na, |column| column.value(row)) {
            Value::Na => out.extend_from_slice(b"na"),
            Value::Text(text) => start_of(text, out),
            value => value.write_plain(out),
        },
    }
}
