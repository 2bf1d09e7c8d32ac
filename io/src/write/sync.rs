//! Locks a writer's state, ignoring poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one commit already ends the run, so a poisoned lock has nothing more to tell.
pub fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn unlock<T>(state: Mutex<T>) -> T {
    state.into_inner().unwrap_or_else(PoisonError::into_inner)
}
