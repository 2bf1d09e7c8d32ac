//! `fluxc run`: the run itself, its progress, Ctrl-C, the digest and the statistics.

use crate::args::Run;
use crate::{DIGEST_MISMATCH, HEAP, INTERRUPTED, cannot_write, complain, print, report};
use flux::{Code, Control, Output, Query, Report, Stats};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

const QUIET_START: Duration = Duration::from_secs(1);
const PROGRESS_STEP: Duration = Duration::from_millis(100);

static CONTROL: LazyLock<Control> = LazyLock::new(Control::new);
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn run(args: &Run) -> Result<u8, flux::Error> {
    let query = crate::compile(&args.inspect.program)?;
    // A run that cannot write its statistics must leave no result, so that is tried first.
    if let Some((path, Err(error))) = args.stats.as_ref().map(|path| (path, can_write(path))) {
        return Ok(cannot_write(&path.display().to_string(), &error));
    }
    let output =
        if args.digest || args.expect.is_some() { Output::Digest } else { args.inspect.output(args.inspect.format) };
    // Only a file needs cleaning up. Anywhere else, Ctrl-C may end the process at once.
    if let Output::Path(_) = output {
        _ = ctrlc::set_handler(|| {
            if WAS_INTERRUPTED.swap(true, Relaxed) {
                std::process::exit(INTERRUPTED.into());
            }
            CONTROL.cancel();
        });
    }
    let shares_terminal =
        std::io::stdout().is_terminal() && matches!(output, Output::Stream(_, format) if format != flux::Format::Table);
    let run = || match &args.stats {
        Some(_) => HEAP.measure(|| query.run(output, &CONTROL)),
        None => (query.run(output, &CONTROL), 0),
    };
    let (outcome, peak_bytes) =
        if std::io::stderr().is_terminal() && !shares_terminal { with_progress(&query, run) } else { run() };
    let Report { digest, warnings, stats, .. } = match outcome {
        // Otherwise it was the reader of the output that left.
        Err(error) if error.code() == Code::ErrCancelled => {
            return Ok(if WAS_INTERRUPTED.load(Relaxed) { INTERRUPTED } else { 0 });
        }
        outcome => outcome?,
    };
    report(&warnings);
    if let Some((path, Err(error))) = args.stats.as_ref().map(|path| (path, write_stats(path, &stats, peak_bytes))) {
        return Ok(cannot_write(&path.display().to_string(), &error));
    }
    let status = digest.as_ref().map_or(0, |digest| print(&format!("{digest}\n")));
    if let Some(expected) = args.expect.as_ref().filter(|expected| digest.as_ref() != Some(expected)) {
        complain(&format!("the digest is not the expected {expected}\n"));
        return Ok(DIGEST_MISMATCH);
    }
    Ok(status)
}

/// Shows a bar on standard error once `work` has taken a while.
fn with_progress<T>(query: &Query, work: impl FnOnce() -> T) -> T {
    let (done, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let is_running = |wait| waiting.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout);
            if !is_running(QUIET_START) {
                return;
            }
            let rows = query.rows_to_read();
            let template =
                if rows == 0 { "{spinner} {elapsed}" } else { "{bar:32} {human_pos} of {human_len} rows, {elapsed}" };
            let bar = ProgressBar::new(rows)
                .with_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            while is_running(PROGRESS_STEP) {
                bar.set_position(CONTROL.rows_read());
                bar.tick();
            }
            bar.finish_and_clear();
        });
        let _done = done;
        work()
    })
}

fn can_write(path: &Path) -> std::io::Result<()> {
    match std::fs::File::create_new(path) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
        created => created.and_then(|_| std::fs::remove_file(path)),
    }
}

fn write_stats(path: &Path, stats: &Stats, peak_bytes: u64) -> std::io::Result<()> {
    let milliseconds = |time: Duration| time.as_micros() as f64 / 1000.0;
    let json = serde_json::json!({
        "passes": stats.passes,
        "columns_read": stats.columns_read,
        "rows_read": stats.rows_read,
        "row_groups_read": stats.row_groups_read,
        "row_groups_total": stats.row_groups_total,
        "files_read": stats.files_read,
        "files_total": stats.files_total,
        "planned_bytes": stats.planned_bytes,
        "peak_bytes": peak_bytes,
        "bind_ms": milliseconds(stats.bind_time),
        "compile_ms": milliseconds(stats.compile_time),
        "run_ms": milliseconds(stats.run_time),
    });
    std::fs::File::create(path)?.write_all(format!("{json:#}\n").as_bytes())
}
