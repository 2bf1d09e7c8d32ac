//! Finds a CSV file's separator and header, from its first lines.

use super::records::{CellRange, Content, Fault, Records, clean, is_blank, unescape};
use crate::read::part::MAX_COLUMNS;
use crate::read::text::{Evidence, Marks, TextOptions, line_end, text_start};
use flux_kinds::{Kind, Name};
use std::ops::Range;

/// In order of preference, where the lines fit several equally well.
const SEPARATORS: [u8; 4] = *b"\t;,|";
const SAMPLE_LINES: usize = 40;
const MAX_TITLE_LINES: usize = 20;

pub struct Layout {
    pub separator: u8,
    /// `None` for a column that the file does not name.
    pub names: Vec<Option<Name>>,
    /// From the start of the header's first cell to the end of its last. Empty without a header.
    pub header: Range<usize>,
    pub data_start: usize,
}

/// A record that is not blank.
struct Line {
    cells: Vec<CellRange>,
    /// The cells up to the last one that is not blank.
    used: usize,
    follows_blank: bool,
    end: usize,
}

/// The first lines, as one separator splits them.
struct Sample<'a> {
    data: &'a [u8],
    separator: u8,
    lines: Vec<Line>,
    /// What ended the sample early.
    fault: Option<Fault>,
    /// Which line is the header, or else the first row.
    first: usize,
}

/// Drops the closing code fence of a table that was copied out of Markdown. The opening one needs
/// no handling, since it is skipped as a title line.
pub fn without_closing_fence(data: &[u8]) -> &[u8] {
    const FENCE: &[u8] = b"```";
    let inside = data
        .trim_ascii_end()
        .strip_suffix(FENCE)
        .filter(|inside| inside.ends_with(b"\n"));
    inside
        .filter(|inside| inside[text_start(inside)..].starts_with(FENCE))
        .unwrap_or(data)
}

impl Layout {
    pub fn find(
        data: &[u8],
        implied_separator: Option<u8>,
        options: &TextOptions,
    ) -> Result<Layout, Fault> {
        let mut start = text_start(data);
        for _ in 0..options.skip_rows.unwrap_or(0).min(data.len() as u64) {
            start = line_end(data, start);
        }
        let mut stated = options.separator;
        // Excel's way to state the separator.
        if let [
            b's' | b'S',
            b'e' | b'E',
            b'p' | b'P',
            b'=',
            mark,
            b'\r' | b'\n',
            ..,
        ] = data[start..]
            && SEPARATORS.contains(&mark)
        {
            (stated, start) = (stated.or(Some(mark)), line_end(data, start));
        }
        let sample = match stated.or(implied_separator) {
            Some(separator) => Sample::take(data, start, separator, options),
            None => Sample::best(data, start, options),
        };
        let separator = sample.separator;
        let Some(first) = sample.lines.get(sample.first) else {
            return sample.fault.map_or(
                Ok(Layout {
                    separator,
                    names: Vec::new(),
                    header: 0..0,
                    data_start: data.len(),
                }),
                Err,
            );
        };
        if options.has_no_header {
            return Ok(Layout {
                separator,
                names: vec![None; first.cells.len()],
                header: 0..0,
                data_start: first.cells[0].0,
            });
        }
        let name = |cell: &CellRange| {
            let content = Content::of(data, *cell);
            let text = String::from_utf8_lossy(&data[content.range.clone()]);
            (!text.is_empty()).then(|| {
                if content.is_quoted {
                    unescape(&text).into()
                } else {
                    text.into()
                }
            })
        };
        let header = first.cells[0].0..first.cells[first.cells.len() - 1].1;
        Ok(Layout {
            separator,
            names: first.cells.iter().map(name).collect(),
            header,
            data_start: first.end,
        })
    }
}

impl<'a> Sample<'a> {
    fn take(data: &'a [u8], start: usize, separator: u8, options: &TextOptions) -> Sample<'a> {
        let mut sample = Sample {
            data,
            separator,
            lines: Vec::new(),
            fault: None,
            first: 0,
        };
        let mut records = Records::new(data, start, separator);
        let mut follows_blank = false;
        while sample.lines.len() < SAMPLE_LINES
            && records.position() < data.len()
            && sample.fault.is_none()
        {
            match records.next_record(MAX_COLUMNS) {
                Err(fault) => sample.fault = Some(fault),
                Ok(cells) => {
                    let last = cells.iter().rposition(|cell| !is_blank(data, *cell));
                    let end = records.position();
                    sample.lines.extend(last.map(|last| Line {
                        cells,
                        used: last + 1,
                        follows_blank,
                        end,
                    }));
                    follows_blank = last.is_none();
                }
            }
        }
        if !options.has_no_header && options.skip_rows.is_none() {
            let mut candidates = 1..sample.lines.len().min(MAX_TITLE_LINES + 1);
            sample.first = candidates
                .find(|line| sample.is_header_under_title(*line))
                .unwrap_or(0);
        }
        sample
    }

    fn best(data: &'a [u8], start: usize, options: &TextOptions) -> Sample<'a> {
        let usual = if options.decimal_mark == Some(b',') {
            b';'
        } else {
            b','
        };
        let usual = Sample::take(data, start, usual, options);
        let seen = match usual.lines.last() {
            Some(last) if usual.fault.is_none() => &data[start..last.end],
            _ => &data[start..],
        };
        let rivals = SEPARATORS
            .into_iter()
            .filter(|mark| *mark != usual.separator && memchr::memchr(*mark, seen).is_some());
        let rivals = rivals.map(|mark| Sample::take(data, start, mark, options));
        let mut samples: Vec<Sample> = rivals.filter(|rival| rival.width() > 1).collect();
        if samples.is_empty() {
            return usual;
        }
        if usual.width() > 1 {
            samples.push(usual);
        }
        samples
            .into_iter()
            .max_by_key(Sample::score)
            .expect("there is a sample")
    }

    fn width(&self) -> usize {
        self.lines
            .get(self.first)
            .map_or(0, |line| line.cells.len())
    }

    /// Prefers lines of one width, then fewer title lines, then cells that are numbers or dates.
    fn score(&self) -> impl Ord + use<> {
        let lines = &self.lines[self.first..];
        let regular = lines
            .iter()
            .filter(|line| (line.used..=line.cells.len()).contains(&self.width()))
            .count();
        let last_cells = lines.iter().rev().take(8).flat_map(|line| &line.cells);
        let values = last_cells
            .clone()
            .filter(|cell| self.is_value(**cell))
            .count();
        let preference = SEPARATORS
            .iter()
            .rev()
            .position(|mark| *mark == self.separator);
        let regularity = 100 * regular / (lines.len() + usize::from(self.fault.is_some()));
        (
            self.fault.is_none(),
            regularity,
            std::cmp::Reverse(self.first),
            100 * values / last_cells.count(),
            self.width(),
            preference,
        )
    }

    /// Whether the cell is a number or a date, which a column's name rarely is.
    fn is_value(&self, (start, end): CellRange) -> bool {
        let mut evidence = Evidence::default();
        let options = TextOptions::default();
        evidence.observe(clean(&self.data[start..end]), &options);
        !evidence.is_text() && evidence.conclude(None, Marks::POINT, &options).kind != Kind::Any
    }

    /// Whether the lines above `index` are a title, and not a short header over longer rows. Being
    /// narrower is not enough: there must also be a blank line between them, or names on this line
    /// with values under them.
    fn is_header_under_title(&self, index: usize) -> bool {
        let title = &self.lines[..index];
        let header = &self.lines[index];
        let rows = &self.lines[index + 1..];
        // A line that is one cell short may be a header that does not name the rows' labels.
        let is_title = |line: &Line| {
            line.used < header.used
                && (line.cells.len() + 1 < header.used || line.used == 1 || header.follows_blank)
        };
        if !title.iter().all(is_title) {
            return false;
        }
        let names = &header.cells[..header.used];
        let is_name = |cell: &CellRange| !is_blank(self.data, *cell) && !self.is_value(*cell);
        let as_wide = rows
            .iter()
            .filter(|row| row.cells.len() >= header.used)
            .count();
        let has_values = || {
            rows.iter()
                .any(|row| row.cells.iter().any(|cell| self.is_value(*cell)))
        };
        // A table's own rows are not a title.
        let is_prose = title.iter().all(|line| !self.is_value(line.cells[0]));
        // Under a plain title and a blank line, even years can be names.
        let is_set_apart = header.follows_blank && title.iter().all(|line| line.used == 1);
        let has_names =
            !self.is_value(names[0]) && (is_set_apart || names[1..].iter().all(is_name));
        is_prose && has_names && 2 * as_wide >= rows.len() && (header.follows_blank || has_values())
    }
}
