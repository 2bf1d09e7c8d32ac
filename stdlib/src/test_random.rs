//! A repeatable stream of numbers for tests that compare a routine with a naive model.

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        let mut half = || {
            self.0 = self
                .0
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            self.0 >> 32
        };
        half() << 32 | half()
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.bits() % bound
    }

    /// Either sign, and any length up to `bits`.
    pub fn signed(&mut self, bits: u64) -> i128 {
        let wide = u128::from(self.bits()) << 64 | u128::from(self.bits());
        wide as i128 >> (127 - self.below(bits + 1))
    }
}
