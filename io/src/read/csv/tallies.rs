//! Classifies the cells of a CSV block 64 bytes at a time, with bit arithmetic alone.
//!
//! Adding a bit to a run of set bits carries it to the run's end. So a fact about any byte of a cell
//! is moved to the mark that ends the cell, and the marks come in the order of the columns.

#![cfg_attr(
    not(target_arch = "x86_64"),
    expect(dead_code, reason = "only `avx2` is quick enough to be worth it")
)]

/// Lengths are compared this many records at a time, which fills whole vectors.
const RECORDS_AT_ONCE: usize = 8;

/// A bit for each of 64 bytes.
pub struct Classes {
    pub marks: u64,
    /// The quote and every byte below it, which include spaces and tabs.
    pub padding: u64,
    pub digits: u64,
    pub zeros: u64,
    pub points: u64,
    pub minuses: u64,
}

#[derive(Default)]
pub struct Tallies {
    /// Indexed by the column of the first cell that ends in a 64-byte chunk. Bit `n` of each mask
    /// stands for the `n`th cell from that one. The three masks are the cells that are not plain
    /// numbers, those with a fraction, and those without one.
    pub by_first_column: Vec<[u64; 3]>,
    /// The least and the greatest distance from one mark to the next, which is a cell's length plus
    /// one, for each cell position in a run of [`RECORDS_AT_ONCE`] records.
    pub least_steps: Vec<u32>,
    pub most_steps: Vec<u32>,
}

/// What one chunk's last byte passes on to the next chunk.
#[derive(Default)]
struct Carry(bool);

impl Carry {
    /// Moves each bit to the next byte's position, carrying across chunks.
    #[inline(always)]
    fn after(&mut self, bits: u64) -> u64 {
        bits << 1 | u64::from(std::mem::replace(&mut self.0, bits >> 63 != 0))
    }

    /// Has a bit right after each of the `runs` that holds one of `seeds`, and no other outside them.
    #[inline(always)]
    fn past(&mut self, runs: u64, seeds: u64) -> u64 {
        let sum;
        (sum, self.0) = runs.carrying_add(seeds, self.0);
        sum
    }
}

impl Tallies {
    /// Tallies the cells between `edges`. `extract(bits, mask)` is x86's `pext`: it packs together
    /// the bits that `mask` selects. `None` if a cell starts with padding or a quote, or the text
    /// ends within a chunk.
    #[inline(always)]
    pub fn count(
        &mut self,
        data: &[u8],
        edges: &[usize],
        classify: impl Fn(&[u8; 64]) -> Classes,
        extract: impl Fn(u64, u64) -> u64,
    ) -> Option<()> {
        let start = edges[0].wrapping_add(1);
        let end = edges[edges.len() - 1] + 1;
        let stride = self.by_first_column.len();
        let [
            mut digit,
            mut point,
            mut minus,
            mut zero,
            mut fraction,
            mut wrong,
            mut pointed,
        ] = <[Carry; 7]>::default();
        let mut mark = Carry(true);
        let mut column = 0;
        let mut padded = 0;
        for base in (start..end).step_by(64) {
            let Classes {
                marks,
                padding,
                digits,
                zeros,
                points,
                minuses,
            } = classify(data.get(base..)?.first_chunk()?);
            let inside = !marks;
            let within_block = u64::MAX >> (64 - (end - base).min(64));
            let digits = digits & inside;
            let points = points & inside;
            let minuses = minuses & inside;
            let starts = mark.after(marks);
            let after_digit = digit.after(digits);
            let after_point = point.after(points);
            let after_minus = minus.after(minuses);
            let after_leading_zero = zero.after(zeros & inside & (starts | after_minus));
            let second_points = fraction.past(digits, after_point & digits) & points;
            let misplaced = minuses & !starts
                | points & !after_digit
                | digits & after_leading_zero
                | second_points;
            let others = wrong.past(inside, inside & !(digits | points | minuses) | misplaced)
                | after_point
                | after_minus;
            let fractions = pointed.past(inside, points);
            let ends = marks & within_block;
            let tally = &mut self.by_first_column[column as usize];
            tally[0] |= extract(others, ends);
            tally[1] |= extract(fractions, ends);
            tally[2] |= extract(after_digit & !fractions, ends);
            padded |= starts & padding & inside & within_block;
            column = (column + ends.count_ones()) % stride as u32;
        }
        self.measure(edges, RECORDS_AT_ONCE * stride);
        (padded == 0).then_some(())
    }

    #[inline(always)]
    fn measure(&mut self, edges: &[usize], cells: usize) {
        for (steps, start) in [(&mut self.least_steps, u32::MAX), (&mut self.most_steps, 0)] {
            steps.clear();
            steps.resize(cells, start);
        }
        for (starts, ends) in edges.chunks(cells).zip(edges[1..].chunks(cells)) {
            let extremes = self.least_steps.iter_mut().zip(&mut self.most_steps);
            for ((start, end), (least, most)) in starts.iter().zip(ends).zip(extremes) {
                let step = end.wrapping_sub(*start) as u32;
                (*least, *most) = (step.min(*least), step.max(*most));
            }
        }
    }
}
