//! Lists the rows of each key, so that a query for a few keys reads no others.

use flux_ir::footprint::ROWS_PER_LISTED;
use flux_ir::{CellTest, for_each_flagged};

/// With this many rows for each one that is found, sorting those is quicker than marking them in a bitmap.
const SPARSE: usize = 2048;

pub struct KeyIndex {
    /// Each one once, in order. For text, they are its codes.
    keys: Vec<i64>,
    /// Where each key's rows start, and then their number in all.
    starts: Vec<u32>,
    rows: Vec<u32>,
    table_rows: usize,
}

impl KeyIndex {
    /// `places` has each row's place among `keys`, unless it is `na`.
    pub fn new(
        keys: Vec<i64>,
        places: impl ExactSizeIterator<Item = Option<usize>> + Clone,
    ) -> KeyIndex {
        // Each key's count is two places on, so that the sums leave its cursor one place on, where its end belongs.
        let mut starts = vec![0; keys.len() + 2];
        places
            .clone()
            .flatten()
            .for_each(|place| starts[place + 2] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut rows = vec![0; starts[keys.len() + 1] as usize];
        let table_rows = places.len();
        for (row, place) in (0..)
            .zip(places)
            .filter_map(|(row, place)| Some((row, place?)))
        {
            rows[starts[place + 1] as usize] = row;
            starts[place + 1] += 1;
        }
        starts.pop();
        KeyIndex {
            keys,
            starts,
            rows,
            table_rows,
        }
    }

    pub fn of_ints(cells: &[i64], valid: Option<&[u8]>) -> KeyIndex {
        let mut keys = Vec::from_iter(foldhash::HashSet::from_iter(cells.iter().copied()));
        keys.sort_unstable();
        let place_of = foldhash::HashMap::from_iter(keys.iter().copied().zip(0..));
        KeyIndex::new(
            keys,
            cells.iter().enumerate().map(|(row, cell)| {
                valid
                    .is_none_or(|valid| valid[row] != 0)
                    .then(|| place_of[cell])
            }),
        )
    }

    /// The most heap that [`KeyIndex::passing`] takes: the keys' flags, a bitmap and the list.
    pub fn search_bytes(&self) -> u64 {
        (self.keys.len() + self.table_rows / 8 + 8) as u64
            + 8 * (self.table_rows as u64 / ROWS_PER_LISTED)
    }

    /// The rows that pass, in order, unless they are more than `most`.
    pub fn passing(&self, test: &CellTest<'_>, most: u64) -> Option<Vec<u64>> {
        let first = self.keys.partition_point(|key| key < test.within.start());
        let keys = &self.keys[first..];
        let keys = &keys[..keys.partition_point(|key| key <= test.within.end())];
        let mut flags = vec![0; keys.len()];
        (test.flag)(keys, &mut flags);
        let list = |place: usize| {
            &self.rows[self.starts[first + place] as usize..self.starts[first + place + 1] as usize]
        };
        let mut count = 0;
        let mut lists = 0;
        for_each_flagged(&flags, |place| {
            (count, lists) = (count + list(place).len(), lists + 1)
        });
        let mut rows = Vec::with_capacity((count as u64 <= most).then_some(count)?);
        if lists == 1 || count * SPARSE < self.table_rows {
            for_each_flagged(&flags, |place| {
                rows.extend(list(place).iter().map(|&row| u64::from(row)))
            });
            rows.sort_unstable();
            return Some(rows);
        }
        let mut words = vec![0u64; self.table_rows.div_ceil(64)];
        for_each_flagged(&flags, |place| {
            list(place)
                .iter()
                .for_each(|&row| words[row as usize / 64] |= 1 << (row % 64))
        });
        for (first, mut word) in (0..).step_by(64).zip(words) {
            while word != 0 {
                rows.push(first + u64::from(word.trailing_zeros()));
                word &= word - 1;
            }
        }
        Some(rows)
    }
}
