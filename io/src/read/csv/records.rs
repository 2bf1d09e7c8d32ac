//! Splits CSV into records and cells, a block of records at a time.
//!
//! A cell is a range of the text that still has its padding and quotes. Separators, line ends and
//! quotes are found 64 bytes at a time, so the bytes between them cost almost nothing.

use flux_ir::Text;

/// Enough cells to amortize a column's dispatch, and few enough to stay in the first-level cache.
const BLOCK_CELLS: usize = 1536;

pub type CellRange = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Problem {
    UnclosedQuote,
    TextAfterQuote,
    /// The record has a value past the last column.
    TooManyCells,
    CellTooLong,
    RepeatedHeader,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub at: usize,
    pub problem: Problem,
}

/// The cells of some records, row by row. A short record is padded with empty cells.
pub struct Block {
    width: usize,
    rows: usize,
    cells: Vec<CellRange>,
}

impl Block {
    pub fn new(width: usize) -> Block {
        Block { width, rows: 0, cells: vec![(0, 0); Block::cell_count(width)] }
    }

    pub fn cell_count(width: usize) -> usize {
        (BLOCK_CELLS / width).max(4) * width
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn column(&self, column: usize) -> impl Iterator<Item = CellRange> + Clone {
        self.records().map(move |record| record[column])
    }

    #[inline]
    pub fn records(&self) -> std::slice::ChunksExact<'_, CellRange> {
        self.cells[..self.rows * self.width].chunks_exact(self.width)
    }
}

/// The positions of separators, line ends and quotes.
#[derive(Clone, Copy)]
struct Marks<'a> {
    data: &'a [u8],
    separator: u8,
    base: usize,
    /// A bit for each mark in the 64 bytes from `base` that is yet to be given.
    pending: u64,
}

impl Marks<'_> {
    #[inline(always)]
    fn next(&mut self) -> usize {
        while self.pending == 0 {
            self.base += 64;
            self.pending = find_marks(self.data, self.base, self.separator);
        }
        let at = self.base + self.pending.trailing_zeros() as usize;
        self.pending &= self.pending - 1;
        at
    }
}

/// Past its end, the text counts as line ends.
#[inline]
fn find_marks(data: &[u8], base: usize, separator: u8) -> u64 {
    let rest = data.get(base..).unwrap_or_default();
    match rest.first_chunk() {
        Some(bytes) => mark_bits(bytes, separator),
        None => {
            let mut bytes = [b'\n'; 64];
            bytes[..rest.len()].copy_from_slice(rest);
            mark_bits(&bytes, separator)
        }
    }
}

/// Kept apart so that the compiler turns the comparisons into vector instructions.
#[inline(never)]
fn mark_bits(bytes: &[u8; 64], separator: u8) -> u64 {
    let mut flags = [0u8; 64];
    for (flag, &byte) in flags.iter_mut().zip(bytes) {
        *flag = u8::from((byte == separator) | (byte == b'\n') | (byte == b'\r') | (byte == b'"'));
    }
    // The product gathers the low bit of each of eight bytes in its top byte.
    let gather = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |bits, (index, word)| bits | gather(word) << (8 * index))
}

pub struct Records<'a> {
    marks: Marks<'a>,
    /// Where the next record starts.
    at: usize,
}

impl<'a> Records<'a> {
    pub fn new(data: &'a [u8], start: usize, separator: u8) -> Records<'a> {
        Records {
            marks: Marks { data, separator, base: start, pending: find_marks(data, start, separator) },
            at: start,
        }
    }

    pub fn position(&self) -> usize {
        self.at.min(self.marks.data.len())
    }

    /// Fills `block` with up to `most_rows` records that start before `limit`. Blank ones are passed over.
    pub fn fill(&mut self, block: &mut Block, limit: usize, most_rows: usize) -> Result<(), Fault> {
        let (mut marks, mut at) = (self.marks, self.at);
        let (data, width) = (marks.data, block.width);
        let most_rows = most_rows.min(block.cells.len() / width);
        let mut rows = 0;
        while rows < most_rows && at < limit {
            let (start, record) = (at, &mut block.cells[rows * width..][..width]);
            let mut count = 0;
            at = split(&mut marks, start, |cell| {
                match record.get_mut(count) {
                    Some(slot) => *slot = cell,
                    None if is_blank(data, cell) => {}
                    None => return Err(Fault { at: start, problem: Problem::TooManyCells }),
                }
                count += 1;
                Ok(())
            })?;
            if count < width {
                let end = record[count - 1].1;
                record[count..].fill((end, end));
            }
            if at - start > Text::MAX_BYTES && record.iter().any(|(start, end)| end - start > Text::MAX_BYTES) {
                return Err(Fault { at: start, problem: Problem::CellTooLong });
            }
            let starts_with_value = data[start] > b' ' && record[0].1 > start;
            rows += usize::from(starts_with_value || !record.iter().all(|cell| is_blank(data, *cell)));
        }
        (self.marks, self.at, block.rows) = (marks, at, rows);
        Ok(())
    }

    /// The next record, blank or not, if it has at most `most_cells` cells.
    pub fn next_record(&mut self, most_cells: usize) -> Result<Vec<CellRange>, Fault> {
        let (start, mut cells) = (self.at, Vec::new());
        self.at = split(&mut self.marks, start, |cell| {
            cells.push(cell);
            if cells.len() > most_cells { Err(Fault { at: start, problem: Problem::TooManyCells }) } else { Ok(()) }
        })?;
        Ok(cells)
    }
}

/// Gives each cell of the record at `start` to `take`, and returns where the next record starts.
#[inline(always)]
fn split(
    marks: &mut Marks,
    mut start: usize,
    mut take: impl FnMut(CellRange) -> Result<(), Fault>,
) -> Result<usize, Fault> {
    let (data, separator) = (marks.data, marks.separator);
    loop {
        let mut end = marks.next();
        let mut mark = data.get(end).copied().unwrap_or(b'\n');
        if mark == b'"' {
            (*marks, end) = pass_quotes(*marks, start, end)?;
            mark = data.get(end).copied().unwrap_or(b'\n');
        }
        take((start, end))?;
        start = end + 1;
        if mark != separator {
            return Ok(if mark == b'\r' && data.get(start) == Some(&b'\n') { marks.next() + 1 } else { start });
        }
    }
}

/// Finds the end of the cell at `start`, whose first quote is at `quote`.
#[inline(never)]
fn pass_quotes(mut marks: Marks, start: usize, quote: usize) -> Result<(Marks, usize), Fault> {
    let data = marks.data;
    let is_quote = |at: usize| data.get(at) == Some(&b'"');
    if !is_blank(data, (start, quote)) {
        // Within a cell, as in `5" pipe`, a quote is an ordinary character.
        loop {
            let end = marks.next();
            if !is_quote(end) {
                return Ok((marks, end));
            }
        }
    }
    loop {
        let closing = marks.next();
        if closing >= data.len() {
            return Err(Fault { at: quote, problem: Problem::UnclosedQuote });
        }
        if !is_quote(closing) {
            continue;
        }
        let end = marks.next();
        if is_quote(end) && end == closing + 1 {
            continue;
        }
        if is_quote(end) || !is_blank(data, (closing + 1, end)) {
            return Err(Fault { at: quote, problem: Problem::TextAfterQuote });
        }
        return Ok((marks, end));
    }
}

#[inline]
fn is_padding(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

#[inline]
pub fn is_blank(data: &[u8], (start, end): CellRange) -> bool {
    data[start..end].iter().all(|byte| is_padding(*byte))
}

/// A cell without its padding and outer quotes.
pub struct Content {
    pub range: std::ops::Range<usize>,
    pub is_quoted: bool,
}

impl Content {
    #[inline]
    pub fn of(data: &[u8], (mut start, mut end): CellRange) -> Content {
        while start < end && is_padding(data[start]) {
            start += 1;
        }
        while start < end && is_padding(data[end - 1]) {
            end -= 1;
        }
        let is_quoted = end - start >= 2 && data[start] == b'"';
        Content { range: start + usize::from(is_quoted)..end - usize::from(is_quoted), is_quoted }
    }

    pub fn is_missing(&self) -> bool {
        self.range.is_empty() && !self.is_quoted
    }

    #[inline]
    pub fn has_escapes(&self, data: &[u8]) -> bool {
        self.is_quoted && memchr::memchr(b'"', &data[self.range.clone()]).is_some()
    }
}

/// `raw` without its padding and outer quotes.
pub fn clean(raw: &[u8]) -> &[u8] {
    &raw[Content::of(raw, (0, raw.len())).range]
}

/// Turns each doubled quote into one.
pub fn unescape(quoted: &str) -> String {
    let mut text = String::with_capacity(quoted.len());
    for (index, piece) in quoted.split("\"\"").enumerate() {
        text.extend((index > 0).then_some('"'));
        text.push_str(piece);
    }
    text
}
