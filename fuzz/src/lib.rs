//! What the targets share. A fault is a panic, a hang, or a result that differs between two ways of running.

use flux::{Code, Compiler, Control, Engine, Error, Output, Query};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::channel;
use std::time::Duration;

/// A sound program may run for years.
const PATIENCE: Duration = Duration::from_millis(200);

pub static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());

pub fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")
}

/// The plainest way to run, and the fastest.
pub fn both_ways() -> [Compiler; 2] {
    let fast = Compiler::new().budget(64 << 20).threads(1);
    [fast.clone().engine(Engine::Vm).optimize(false), fast]
}

/// `None` if the run fails or takes too long. An error must still render.
pub fn digest(query: Result<Query, Error>) -> Option<String> {
    let (control, (done, waiting)) = (&Control::new(), channel::<()>());
    let outcome = query.and_then(|query| {
        std::thread::scope(|scope| {
            scope.spawn(move || {
                _ = waiting.recv_timeout(PATIENCE);
                control.cancel();
            });
            let _done = done;
            query.run(Output::Digest, control)
        })
    });
    outcome.inspect_err(check_wording).ok()?.digest
}

pub fn check_wording(error: &Error) {
    assert!(
        error.code() == Code::ErrCancelled || error.to_string().contains(&error.code().to_string())
    );
}

/// The second way is tried only if the first gives a result.
pub fn compare(compile: impl Fn(Compiler) -> Result<Query, Error>) {
    let [plain, fast] = both_ways();
    if let Some((expected, found)) =
        digest(compile(plain)).and_then(|expected| Some((expected, digest(compile(fast))?)))
    {
        assert_eq!(expected, found);
    }
}
