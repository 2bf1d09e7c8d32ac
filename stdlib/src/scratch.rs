//! Text on the stack, for routines that go through a number's digits and must not allocate.

use std::fmt;

pub struct Scratch<const BYTES: usize> {
    bytes: [u8; BYTES],
    len: usize,
}

impl<const BYTES: usize> Scratch<BYTES> {
    /// The caller picks `BYTES` to fit the longest text.
    pub fn of(text: fmt::Arguments) -> Self {
        let mut scratch = Scratch {
            bytes: [0; BYTES],
            len: 0,
        };
        let written = fmt::write(&mut scratch, text);
        debug_assert!(written.is_ok(), "{BYTES} bytes are too few");
        scratch
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The double nearest to the number that the text spells.
    pub fn to_float(&self) -> f64 {
        fast_float2::parse(self.bytes()).unwrap_or(f64::NAN)
    }
}

impl<const BYTES: usize> fmt::Write for Scratch<BYTES> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.len + text.len();
        self.bytes
            .get_mut(self.len..end)
            .ok_or(fmt::Error)?
            .copy_from_slice(text.as_bytes());
        self.len = end;
        Ok(())
    }
}
