//! Decodes Parquet's hybrid of repeated runs and packed bits, which holds levels and dictionary indices.

use crate::thrift::Thrift;
use bytes::Bytes;

/// Values are unpacked this many at a time.
pub const GROUP: usize = 256;

pub struct RleDecoder {
    data: Bytes,
    width: usize,
    /// Where the next run's header, or the rest of the packed run, starts.
    at: usize,
    repeated: (u32, usize),
    /// Groups of eight values that the packed run still holds.
    packed_groups: usize,
    unpacked: [u32; GROUP],
    unread: std::ops::Range<usize>,
}

pub enum Run<'a> {
    Repeated(u32, usize),
    Listed(&'a [u32]),
}

impl RleDecoder {
    pub fn new(data: Bytes, width: u8) -> Option<RleDecoder> {
        let width = usize::from(width);
        (width <= 32).then_some(RleDecoder {
            data,
            width,
            at: 0,
            repeated: (0, 0),
            packed_groups: 0,
            unpacked: [0; GROUP],
            unread: 0..0,
        })
    }

    /// From one to `most` values. `None` if the data is used up.
    #[inline]
    pub fn next_run(&mut self, most: usize) -> Option<Run<'_>> {
        while self.repeated.1 == 0 && self.unread.is_empty() {
            self.refill()?;
        }
        if self.repeated.1 > 0 {
            let count = self.repeated.1.min(most);
            self.repeated.1 -= count;
            return Some(Run::Repeated(self.repeated.0, count));
        }
        let start = self.unread.start;
        self.unread.start = self.unread.end.min(start + most);
        Some(Run::Listed(&self.unpacked[start..self.unread.start]))
    }

    /// Passes `count` values, and appends those at `offsets`, which ascend.
    pub fn pick(&mut self, count: usize, mut offsets: &[u32], out: &mut Vec<u32>) -> Option<()> {
        let is_sparse = 2 * offsets.len() < count;
        let mut done = 0;
        let mut before = |end: usize| {
            let (own, later) = offsets.split_at(offsets.partition_point(|&at| (at as usize) < end));
            offsets = later;
            own.iter().map(|&at| at as usize)
        };
        while done < count {
            let is_between_runs = self.repeated.1 == 0 && self.unread.is_empty();
            if is_between_runs && self.packed_groups == 0 {
                self.refill()?;
                continue;
            }
            let groups = self.packed_groups.min((count - done) / 8);
            // Whole groups are passed without unpacking them. A value is read as part of a word, which must lie within the data.
            if is_sparse
                && is_between_runs
                && groups > 0
                && let Some(packed) = self.data.get(self.at..self.at + groups * self.width + 8)
            {
                let value = |bit: usize| {
                    u64::from_le_bytes(
                        packed[bit / 8..][..8]
                            .try_into()
                            .expect("it has eight bytes"),
                    ) >> (bit % 8)
                };
                let mask = (1 << self.width) - 1;
                out.extend(
                    before(done + 8 * groups)
                        .map(|at| (value((at - done) * self.width) & mask) as u32),
                );
                self.packed_groups -= groups;
                self.at += groups * self.width;
                done += 8 * groups;
                continue;
            }
            done += match self.next_run(count - done)? {
                Run::Repeated(value, len) => {
                    out.extend(before(done + len).map(|_| value));
                    len
                }
                Run::Listed(values) => {
                    out.extend(before(done + values.len()).map(|at| values[at - done]));
                    values.len()
                }
            };
        }
        Some(())
    }

    fn refill(&mut self) -> Option<()> {
        let rest = self.data.get(self.at..)?;
        if self.packed_groups > 0 {
            // Some writers end the last group with its last value.
            let groups = self.packed_groups.min(GROUP / 8);
            let values = (rest.len() * 8)
                .checked_div(self.width)
                .map_or(8 * groups, |stored| stored.min(8 * groups));
            UNPACKERS[self.width](rest, &mut self.unpacked[..8 * groups]);
            (self.packed_groups, self.at, self.unread) = (
                self.packed_groups - groups,
                self.at + groups * self.width,
                0..values,
            );
            return (values > 0).then_some(());
        }
        let mut reader = Thrift::new(rest);
        let header = usize::try_from(reader.varint()?).ok()?;
        self.at += reader.position();
        if header & 1 == 1 {
            self.packed_groups = header >> 1;
        } else {
            let value = rest[reader.position()..].get(..self.width.div_ceil(8))?;
            self.at += value.len();
            self.repeated = (
                value
                    .iter()
                    .rfold(0, |value, byte| value << 8 | u32::from(*byte)),
                header >> 1,
            );
        }
        Some(())
    }
}

type Unpacker = fn(&[u8], &mut [u32]);

macro_rules! unpackers {
    ($($width:literal)*) => { [$(unpack::<$width>),*] };
}

const UNPACKERS: [Unpacker; 33] = unpackers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

/// With the width a constant, each value is one load, one shift and one mask.
fn unpack<const WIDTH: usize>(packed: &[u8], values: &mut [u32]) {
    for (index, group) in values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let rest = packed.get(index * WIDTH..).unwrap_or_default();
        let mut padded;
        let bytes: &[u8; 40] = match rest.first_chunk() {
            Some(bytes) => bytes,
            None => {
                padded = [0; 40];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        for (place, value) in group.iter_mut().enumerate() {
            let word = u64::from_le_bytes(
                bytes[place * WIDTH / 8..][..8]
                    .try_into()
                    .expect("the slice has eight bytes"),
            );
            *value = (word >> (place * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32;
        }
    }
}
