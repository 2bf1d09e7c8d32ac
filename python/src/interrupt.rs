//! Runs the engine without the GIL, and so that Ctrl-C stops it.
//!
//! Python sees a signal only when its main thread asks. So long work goes to another thread, while the caller keeps asking.

use crate::errors::raised;
use flux::{Control, Error};
use pyo3::prelude::*;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

const ASK_EVERY: Duration = Duration::from_millis(20);
/// Work that cannot be cancelled, such as binding a file, is left to end by itself after this long.
const GRACE: Duration = Duration::from_secs(1);
/// That of a process's main thread.
const STACK_BYTES: usize = 8 << 20;

pub fn interruptibly<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Control) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let control = Arc::new(Control::new());
    let (sender, receiver) = channel();
    let shared = control.clone();
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || _ = sender.send(work(&shared)))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(ASK_EVERY) {
                Ok(outcome) => return outcome.map_err(raised),
                Err(RecvTimeoutError::Disconnected) => std::panic::resume_unwind(
                    thread.join().expect_err("only a panic sends nothing"),
                ),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                    .inspect_err(|_| {
                        control.cancel();
                        _ = receiver.recv_timeout(GRACE);
                    })?,
            }
        }
    })
}

/// Starting a thread would take longer than brief work does.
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
