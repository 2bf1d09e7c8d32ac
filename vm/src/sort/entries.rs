//! Sorts rows by one word of their key.
//!
//! This is a sample sort. A large input is first partitioned into buckets that each fit the cache,
//! between splitters drawn from a sample. Within a bucket the words are spread almost evenly, so a
//! counting sort on their leading bits nearly sorts them, and an insertion sort finishes.

use crate::counting_sort::CountingSort;
use crate::golden_ratio::spread_sample;
use crate::parallel::{each, pieces};
use flux_ir::footprint::{MAX_SORT_BUCKETS, SORT_SCRATCH_ROWS};

/// One word of a row's key in the high 64 bits, and the row's index in the low 64, so that
/// comparing entries gives a stable sort.
pub type Entry = u128;

const ROWS_PER_BUCKET: usize = 8192;
const SAMPLES_PER_BUCKET: usize = 8;
/// Up to this many entries, a comparison sort is faster than a counting sort.
const FEW_ENTRIES: usize = 24;

pub fn entry(word: u64, row: usize) -> Entry {
    Entry::from(word) << 64 | row as Entry
}

pub fn row_of(entry: &Entry) -> usize {
    *entry as u64 as usize
}

pub fn word_of(entry: &Entry) -> u64 {
    (*entry >> 64) as u64
}

/// Each bucket's lowest word, as a search tree: the children of place `i` are at `2i` and `2i + 1`.
pub fn splitters(rows: usize, buckets: usize, word: impl Fn(usize) -> u64) -> Vec<u64> {
    let mut sample = Vec::from_iter(
        spread_sample(rows)
            .take(buckets * SAMPLES_PER_BUCKET)
            .map(word),
    );
    sample.sort_unstable();
    let lowest = |bucket: usize| {
        let own = sample[bucket * SAMPLES_PER_BUCKET];
        let before = sample[(bucket - 1) * SAMPLES_PER_BUCKET];
        // A very common word gets a bucket to itself.
        if own == before && bucket > 1 {
            own.saturating_add(1)
        } else {
            own
        }
    };
    let node = |at: usize| (2 * (at - (1 << at.ilog2())) + 1) * (buckets >> (at.ilog2() + 1));
    (0..buckets)
        .map(|at| if at == 0 { 0 } else { lowest(node(at)) })
        .collect()
}

/// Finds each row's bucket. Eight searches of the tree share a loop, so that their loads overlap.
pub fn classify(tree: &[u64], word: impl Fn(usize) -> u64, buckets: &mut [u16]) {
    let last = tree.len() - 1;
    for (start, buckets) in (0..).step_by(8).zip(buckets.chunks_mut(8)) {
        let words: [u64; 8] = std::array::from_fn(|lane| word(start + lane.min(buckets.len() - 1)));
        let mut nodes = [1; 8];
        for _ in 0..tree.len().ilog2() {
            nodes = std::array::from_fn(|lane| {
                2 * nodes[lane] + usize::from(words[lane] >= tree[nodes[lane] & last])
            });
        }
        for (bucket, node) in buckets.iter_mut().zip(nodes) {
            *bucket = (node & last) as u16;
        }
    }
}

/// Fills `entries` with the `nth` entry of each index, and gives its buckets in order. Equal words share a bucket.
pub fn partition(
    entries: &mut [Entry],
    nth: impl Fn(usize) -> Entry + Sync,
    threads: usize,
) -> Vec<&mut [Entry]> {
    let count = (entries.len() / ROWS_PER_BUCKET)
        .next_power_of_two()
        .clamp(2, MAX_SORT_BUCKETS as usize);
    let tree = splitters(entries.len(), count, |at| word_of(&nth(at)));
    let share = entries.len().div_ceil(threads);
    let mut buckets = vec![0u16; entries.len()];
    each(
        threads,
        buckets.chunks_mut(share).enumerate(),
        |(at, buckets)| {
            classify(&tree, |row| word_of(&nth(at * share + row)), buckets);
        },
    );
    let mut sort = CountingSort::new(&buckets, tree.len(), threads);
    sort.place(entries, nth);
    pieces(entries, sort.into_lengths().iter().copied()).collect()
}

#[derive(Default)]
pub struct Scratch {
    entries: Vec<Entry>,
    ends: Vec<u32>,
}

impl Scratch {
    pub fn sort(&mut self, entries: &mut [Entry]) {
        if entries.len() <= 2 * FEW_ENTRIES
            || entries.len() as u64 > SORT_SCRATCH_ROWS
            || entries.is_sorted()
        {
            return entries.sort_unstable();
        }
        let words = entries.iter().map(word_of);
        let (low, high) = words.fold((u64::MAX, 0), |(low, high), word| {
            (low.min(word), high.max(word))
        });
        let shift = (64 - (high - low).leading_zeros()).saturating_sub(entries.len().ilog2() + 1);
        let digit = |entry: &Entry| ((word_of(entry) - low) >> shift) as usize;
        self.ends.clear();
        self.ends
            .reserve_exact(((high - low) >> shift) as usize + 1);
        self.ends.resize(((high - low) >> shift) as usize + 1, 0);
        self.entries.clear();
        self.entries.reserve_exact(entries.len());
        self.entries.extend_from_slice(entries);
        entries
            .iter()
            .for_each(|entry| self.ends[digit(entry)] += 1);
        let mut start = 0;
        let mut most = 0;
        for count in &mut self.ends {
            most = most.max(*count);
            start += std::mem::replace(count, start);
        }
        for entry in &self.entries {
            let end = &mut self.ends[digit(entry)];
            entries[*end as usize] = *entry;
            *end += 1;
        }
        if most as usize > FEW_ENTRIES {
            let crowds = entries
                .chunk_by_mut(|a, b| digit(a) == digit(b))
                .filter(|run| run.len() > FEW_ENTRIES);
            crowds.for_each(<[Entry]>::sort_unstable);
        }
        insertion_sort(entries);
    }
}

/// Takes linear time here, since no entry is more than `FEW_ENTRIES` from its sorted position.
fn insertion_sort(entries: &mut [Entry]) {
    for next in 1..entries.len() {
        let entry = entries[next];
        let mut at = next;
        while at > 0 && entries[at - 1] > entry {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = entry;
    }
}
