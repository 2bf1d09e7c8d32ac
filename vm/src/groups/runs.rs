//! Numbers keys of two integers, of which one ascends and the other is small, such as a bar's time and a symbol's code.
//!
//! A key from before the ascending lane last rose cannot come again. So it is enough to know each small integer's latest group.

use crate::cells::View;
use crate::space::{Array, Space};

/// The small integers lie below this.
const MAX_SPAN: usize = 1 << 16;

pub struct Runs {
    /// The lane that ascends, and its latest value.
    lane: usize,
    last: i64,
    /// The first group that has that value.
    first: usize,
    /// For each small integer, one more than its latest group.
    latest: Array<u32>,
}

impl Runs {
    /// `None` unless the first keys suit it. Its table takes at most `most_bytes`.
    pub fn new(space: &Space, keys: &[View<'_>], most_bytes: u64) -> Option<Runs> {
        let [a, b] = [keys[0], keys[1]].map(View::cells::<i64>);
        let span = MAX_SPAN.min((most_bytes / 4) as usize);
        let suits = |ascending: &[i64], small: &[i64]| {
            ascending.is_sorted() && small.iter().all(|&cell| (cell as u64) < span as u64)
        };
        let lane = [suits(a, b), suits(b, a)].iter().position(|&suits| suits)?;
        Some(Runs {
            lane,
            last: i64::MIN,
            first: 0,
            latest: Array::zeros(space, span),
        })
    }

    /// Gives rows their groups, of which there are `len` so far, and lists those that are the first of theirs. It stops before a
    /// row that does not suit it, or that would make more than `max_len`, and gives how many it took.
    pub fn number(
        &mut self,
        keys: &[View<'_>],
        mask: Option<&[u8]>,
        first_row: usize,
        (len, max_len): (usize, usize),
        ids: &mut [i64],
        firsts: &mut Vec<usize>,
    ) -> usize {
        let [ascending, small] = [self.lane, 1 - self.lane]
            .map(|lane| &keys[lane].cells::<i64>()[first_row..][..ids.len()]);
        let Runs {
            mut last,
            mut first,
            ..
        } = *self;
        let latest = &mut self.latest[..];
        let mut count = len;
        let mut taken = 0;
        firsts.resize(ids.len() + 1, 0);
        for (row, (id, (&key, &small))) in
            (first_row..).zip(ids.iter_mut().zip(ascending.iter().zip(small)))
        {
            if mask.is_none_or(|mask| mask[row] != 0) {
                let Some(latest) = latest
                    .get_mut(small as usize)
                    .filter(|_| key >= last && count < max_len)
                else {
                    break;
                };
                if key > last {
                    (last, first) = (key, count);
                }
                let is_new = *latest as usize <= first;
                firsts[count - len] = row;
                count += usize::from(is_new);
                *latest = std::hint::select_unpredictable(is_new, count as u32, *latest);
                *id = i64::from(*latest) - 1;
            } else {
                *id = -1;
            }
            taken += 1;
        }
        firsts.truncate(count - len);
        (self.last, self.first) = (last, first);
        taken
    }
}
