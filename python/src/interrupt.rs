//! Runs the engine without the GIL, and so that Ctrl-C stops it.
//!
//! Python sees a signal only when its main thread asks. So long work goes to another thread, while the caller keeps asking.

use crate::errors::raised;
use flux::{Control, Error};
use pyo3::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

const ASK_EVERY: Duration = Duration::from_millis(20);
/// Work that cannot be cancelled, such as binding a file, is left to end by itself after this long.
const GRACE: Duration = Duration::from_secs(1);
pub fn interruptibly<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Control) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let control = Arc::new(Control::new());
    let (sender, receiver) = channel();
    let shared = control.clone();
    flux_pool::spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(|| work(&shared)))));
    py.detach(move || {
        loop {
            match receiver.recv_timeout(ASK_EVERY) {
                Ok(outcome) => {
                    return outcome
                        .unwrap_or_else(|panic| resume_unwind(panic))
                        .map_err(raised);
                }
                Err(RecvTimeoutError::Disconnected) => unreachable!("even a panic is sent"),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                    .inspect_err(|_| {
                        control.cancel();
                        _ = receiver.recv_timeout(GRACE);
                    })?,
            }
        }
    })
}

/// Handing it to a thread would take longer than brief work does.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    is_brief: bool,
    work: impl FnOnce(&Control) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    if is_brief {
        py.detach(|| work(&Control::new())).map_err(raised)
    } else {
        interruptibly(py, work)
    }
}
