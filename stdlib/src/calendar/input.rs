//! Scans the pieces of a written time: numbers, names of months and days, and UTC offsets.

/// The text that is still to be read.
pub struct Input<'a>(pub &'a [u8]);

impl Input<'_> {
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.0.first() == Some(&byte);
        self.0 = &self.0[usize::from(is_next)..];
        is_next
    }

    pub fn skip_spaces(&mut self) {
        self.0 = self.0.trim_ascii_start();
    }

    pub fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Option<i64> {
        let count = self
            .0
            .iter()
            .take(most_digits)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        (count >= fewest_digits).then(|| {
            digits
                .iter()
                .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
        })
    }

    /// The place, from 1, of the name that comes next: whole or as its first three letters, in any case.
    pub fn name(&mut self, names: &[&str]) -> Option<i64> {
        names.iter().zip(1..).find_map(|(name, place)| {
            let is_next = |spelling: &&[u8]| {
                self.0
                    .get(..spelling.len())
                    .is_some_and(|next| next.eq_ignore_ascii_case(spelling))
            };
            let spelling = [name.as_bytes(), &name.as_bytes()[..name.len().min(3)]]
                .into_iter()
                .find(is_next)?;
            self.0 = &self.0[spelling.len()..];
            Some(place)
        })
    }

    /// `Z`, or a sign and hours, then perhaps minutes and seconds, with or without colons.
    pub fn offset(&mut self) -> Option<i64> {
        if self.eat(b'Z') || self.eat(b'z') {
            return Some(0);
        }
        let sign = if self.eat(b'-') {
            -1
        } else {
            self.eat(b'+').then_some(1)?
        };
        let mut seconds = 3_600 * self.number(2, 2).filter(|&hours| hours < 24)?;
        for unit in [60, 1] {
            if self.eat(b':') || self.0.first().is_some_and(u8::is_ascii_digit) {
                seconds += unit * self.number(2, 2).filter(|&count| count < 60)?;
            }
        }
        Some(sign * seconds)
    }
}

/// The seconds east of UTC, if all of `text` is an offset.
pub fn whole_offset(text: &str) -> Option<i64> {
    let mut input = Input(text.as_bytes());
    input.offset().filter(|_| input.0.is_empty())
}
