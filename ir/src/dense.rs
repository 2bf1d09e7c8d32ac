//! Rust functions from many floats to many floats: decompositions, transforms and fits.

use std::fmt;
use std::hash::{Hash, Hasher};

type Function = dyn Fn(&[f64]) -> Option<Vec<f64>> + Send + Sync;

/// A total, pure function. Its name, which spells out its sizes, is its identity.
pub struct Dense {
    name: String,
    /// The most floats that it gives.
    pub results: u64,
    /// The most floats that it holds at once, besides its operands and results.
    pub scratch: u64,
    function: Box<Function>,
}

impl Dense {
    /// Where `function` gives `None`, every result is NaN.
    pub fn new(
        name: String,
        results: u64,
        scratch: u64,
        function: impl Fn(&[f64]) -> Option<Vec<f64>> + Send + Sync + 'static,
    ) -> Dense {
        Dense {
            name,
            results,
            scratch,
            function: Box::new(function),
        }
    }

    pub fn call(&self, operands: &[f64]) -> Vec<f64> {
        (self.function)(operands).unwrap_or_else(|| vec![f64::NAN; self.results as usize])
    }

    /// The heap of a call, with its operands.
    pub fn bytes(&self, operands: u64) -> u64 {
        [operands, self.results, self.scratch]
            .into_iter()
            .fold(0, u64::saturating_add)
            .saturating_mul(8)
    }
}

impl PartialEq for Dense {
    fn eq(&self, other: &Dense) -> bool {
        self.name == other.name
    }
}

impl Eq for Dense {}

impl Hash for Dense {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Dense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
