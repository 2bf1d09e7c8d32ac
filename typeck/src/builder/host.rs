//! The front end's side of checking a function that the program passed in.

use super::{Builder, Checked};

/// A front end that can check a function while the builder is in the middle of a loop or a recurrence.
pub trait Host {
    fn builder(&mut self) -> &mut Builder;

    /// Runs a check whose failure is no fault of the program's.
    fn attempt<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Option<T>;
}
