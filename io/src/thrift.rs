//! Walks Thrift's compact encoding, for the parts of Parquet that the `parquet` crate keeps private.
//!
//! Invariant: nothing is allocated, and every step consumes input, so damaged bytes cost only their length.

const MAX_DEPTH: usize = 32;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
pub const STRUCT: u8 = 12;

pub struct Thrift<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Thrift<'a> {
    pub fn new(bytes: &'a [u8]) -> Thrift<'a> {
        Thrift { bytes, at: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    fn advance(&mut self, len: u64) -> Option<&'a [u8]> {
        let taken = self.bytes[self.at..].get(..usize::try_from(len).ok()?)?;
        self.at += taken.len();
        Some(taken)
    }

    fn byte(&mut self) -> Option<u8> {
        Some(self.advance(1)?[0])
    }

    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub fn int(&mut self) -> Option<i64> {
        self.varint()
            .map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Calls `visit` with each field's id and type. It must consume the value.
    pub fn fields(
        &mut self,
        mut visit: impl FnMut(&mut Self, i64, u8) -> Option<()>,
    ) -> Option<()> {
        let mut id = 0i64;
        loop {
            let header = self.byte()?;
            if header == 0 {
                return Some(());
            }
            id = if header < 16 {
                self.int()?
            } else {
                id.checked_add((header >> 4).into())?
            };
            visit(self, id, header & 15)?;
        }
    }

    /// A list's length and the type of its elements.
    pub fn list(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        Some((
            if header >> 4 == 15 {
                self.varint()?
            } else {
                u64::from(header >> 4)
            },
            header & 15,
        ))
    }

    pub fn binary(&mut self) -> Option<&'a [u8]> {
        self.varint().and_then(|len| self.advance(len))
    }

    pub fn skip(&mut self, ty: u8) -> Option<()> {
        self.skip_within(ty, MAX_DEPTH)
    }

    fn skip_within(&mut self, ty: u8, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        match ty {
            TRUE | FALSE => Some(()),
            BYTE => self.byte().map(drop),
            I16..=I64 => self.varint().map(drop),
            DOUBLE => self.advance(8).map(drop),
            BINARY => self.binary().map(drop),
            LIST | SET => match self.list()? {
                (len, TRUE | FALSE) => self.advance(len).map(drop),
                (len, element) => (0..len).try_for_each(|_| self.skip_within(element, depth)),
            },
            STRUCT => self.fields(|thrift, _, ty| thrift.skip_within(ty, depth)),
            _ => None,
        }
    }
}

pub fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn write_list_header(len: u64, element: u8, out: &mut Vec<u8>) {
    out.push((len.min(15) as u8) << 4 | element);
    if len >= 15 {
        write_varint(len, out);
    }
}
