//! Watches a run from another thread: shows its progress, and cancels it on a signal.

use flux::{Control, Format, Output, Query};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const QUIET_START: Duration = Duration::from_secs(1);
/// How often a signal is looked for.
pub const STEP: Duration = Duration::from_millis(25);

/// Rows that are printed as they come would be mixed up with the bar.
fn has_room_for_progress(output: &Output) -> bool {
    let prints_rows = !matches!(
        output,
        Output::Stream(_, Format::Table | Format::TableWithin(_))
    );
    std::io::stderr().is_terminal()
        && !(matches!(output, Output::Stream(..)) && prints_rows && std::io::stdout().is_terminal())
}

fn progress_bar(rows: u64) -> ProgressBar {
    let template = if rows == 0 {
        "{spinner} {elapsed}"
    } else {
        "{bar:32} {human_pos} of {human_len} rows, {elapsed}"
    };
    ProgressBar::new(rows)
        .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
}

/// Has `run` run the query, which is cancelled once `interrupted` is set.
pub fn watch<T>(
    query: &Query,
    output: Output,
    control: &Control,
    interrupted: Option<&AtomicBool>,
    run: impl FnOnce(Output, &Control) -> T,
) -> T {
    let shows_progress = has_room_for_progress(&output);
    if interrupted.is_none() && !shows_progress {
        return run(output, control);
    }
    let bar = &progress_bar(query.rows_to_read());
    let start = Instant::now();
    let output = match output {
        Output::Stream(stream, format) if shows_progress && std::io::stdout().is_terminal() => {
            Output::Stream(Box::new(AfterBar(stream, bar.clone())), format)
        }
        output => output,
    };
    let (done, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while waiting.recv_timeout(STEP) == Err(RecvTimeoutError::Timeout) {
                if interrupted.is_some_and(|interrupted| interrupted.load(Relaxed)) {
                    control.cancel();
                }
                if shows_progress && start.elapsed() > QUIET_START && !bar.is_finished() {
                    bar.set_position(control.rows_read());
                    bar.tick();
                }
            }
            bar.finish_and_clear();
        });
        let _done = done;
        run(output, control)
    })
}

/// Takes the bar off the terminal before the result is drawn there.
struct AfterBar(Box<dyn std::io::Write + Send>, ProgressBar);

impl std::io::Write for AfterBar {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.1.finish_and_clear();
        self.1
            .set_draw_target(indicatif::ProgressDrawTarget::hidden());
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}
