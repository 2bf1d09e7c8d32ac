//! Cuts a text file into segments of whole records, and scans them on several threads.
//!
//! A scan starts at a line's start, guessing that a record starts there too. Where the scan before
//! it ended elsewhere, the guess was wrong and the scan is repeated, so threads never change the outcome.

use crate::fault::{Result, line_error};
use crate::read::input::ENCODING_HELP;
use std::ops::Range;

const SEGMENT_BYTES: usize = 512 << 10;
const SEGMENTS_PER_THREAD: usize = 2;
/// Bounds the scans that wait to be merged, and the work done past a fault.
const WAVE_SEGMENTS_PER_THREAD: usize = 128;

#[derive(Clone, Debug)]
pub struct Segment {
    pub bytes: Range<usize>,
    pub rows: u64,
}

/// Skips a byte-order mark.
pub fn text_start(data: &[u8]) -> usize {
    if data.starts_with("\u{feff}".as_bytes()) {
        3
    } else {
        0
    }
}

/// Where the line after the one that holds `at` starts.
pub fn line_end(data: &[u8], at: usize) -> usize {
    let Some(found) = memchr::memchr2(b'\n', b'\r', &data[at..]) else {
        return data.len();
    };
    at + found
        + if data[at + found..].starts_with(b"\r\n") {
            2
        } else {
            1
        }
}

pub fn check_utf8(name: &str, data: &[u8], bytes: Range<usize>) -> Result<()> {
    let Err(fault) = simdutf8::compat::from_utf8(&data[bytes.clone()]) else {
        return Ok(());
    };
    Err(line_error(
        name,
        data,
        bytes.start + fault.valid_up_to(),
        "the text is not UTF-8",
    )
    .help(ENCODING_HELP))
}

/// `scan` takes the records that start in a range, and tells where the last one ends. `merge` takes
/// its findings in order, and makes the diagnostic for a fault, which may be costly.
pub fn scan_segments<T: Send>(
    data: &[u8],
    start: usize,
    threads: usize,
    scan: impl Fn(Range<usize>) -> (Segment, T) + Sync,
    mut merge: impl FnMut(&Segment, T) -> Result<()>,
) -> Result<Vec<Segment>> {
    let mut segments = Vec::new();
    let mut at = start;
    let wave_segments = threads.clamp(1, 1024) * WAVE_SEGMENTS_PER_THREAD;
    let mut cut = start;
    while cut < data.len() {
        let mut guesses = Vec::new();
        while cut < data.len() && guesses.len() < wave_segments {
            let from = cut;
            cut = line_end(data, (from + SEGMENT_BYTES).min(data.len()));
            guesses.push(from..cut);
        }
        let threads = threads.min(guesses.len() / SEGMENTS_PER_THREAD);
        let mut guessed = Vec::new();
        if threads > 1 {
            guessed = flux_pool::map(guesses.len(), threads, |index| scan(guesses[index].clone()));
        }
        let mut guessed = guessed.into_iter();
        for guess in guesses {
            let early = guessed.next().filter(|_| guess.start == at);
            if at < guess.end {
                let (segment, findings) = early.unwrap_or_else(|| scan(at..guess.end));
                merge(&segment, findings)?;
                at = segment.bytes.end;
                segments.extend(Some(segment).filter(|segment| segment.rows > 0));
            }
        }
    }
    Ok(segments)
}
