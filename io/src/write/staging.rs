//! Writes files under temporary names, and gives them their own only once all is written.
//!
//! Invariant: until [`Staged::publish`], dropping leaves the file system as it was.

use super::target::{Out, Target, write_error};
use crate::fault::Result;
use flux_ir::Diagnostic;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::{Builder, TempDir, TempPath};

pub enum Staged {
    /// A stream or a device, which cannot be replaced.
    Direct,
    File {
        temporary: TempPath,
        path: PathBuf,
    },
    Folder {
        temporary: TempDir,
        path: PathBuf,
    },
}

pub fn quoted(path: &Path) -> String {
    format!("`{}`", path.display())
}

/// The folder that will hold `path`.
fn parent(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Only the kind of `cause` is told, since its text names the temporary file.
fn cannot_stage(path: &Path, cause: &io::Error) -> Diagnostic {
    let cause = match cause.kind() {
        io::ErrorKind::NotFound => {
            io::Error::other(format!("there is no folder {}", quoted(parent(path))))
        }
        kind => kind.into(),
    };
    write_error(&quoted(path), cause)
}

/// Temporary names start with a dot, so that a `read` of the folder meanwhile skips them.
fn builder() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".flux-").suffix(".tmp");
    builder
}

impl Staged {
    pub fn file(path: &Path) -> Result<(Staged, Target)> {
        let stage = || -> io::Result<(Staged, File)> {
            let old = fs::metadata(path).ok();
            // A path such as `/dev/stdout` names an open file, which a rename would not reach.
            if old.as_ref().is_some_and(|old| {
                !old.is_file() || path.starts_with("/dev/fd") || path.starts_with("/dev/stdout")
            }) {
                return Ok((Staged::Direct, File::options().append(true).open(path)?));
            }
            // A link is written through, not replaced.
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let (file, temporary) = builder()
                .make_in(parent(&path), |name| File::create_new(name))?
                .into_parts();
            old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            Ok((Staged::File { temporary, path }, file))
        };
        let (staged, file) = stage().map_err(|cause| cannot_stage(path, &cause))?;
        Ok((staged, Target::stream(&quoted(path), Box::new(file))))
    }

    /// `names` are plain file names.
    pub fn folder(path: &Path, names: &[String]) -> Result<(Staged, Vec<Target>)> {
        let failed = |cause: io::Error| cannot_stage(path, &cause);
        if path.exists() && !path.is_dir() {
            return Err(failed(io::ErrorKind::NotADirectory.into())
                .help("a record of tables is written as a folder"));
        }
        let temporary = builder()
            .tempdir_in(if path.is_dir() { path } else { parent(path) })
            .map_err(failed)?;
        let create = |name: &String| {
            let shown = quoted(&path.join(name));
            let file = File::create_new(temporary.path().join(name))
                .map_err(|cause| write_error(&shown, cause))?;
            Ok(Target::stream(&shown, Box::new(file)))
        };
        let targets = names.iter().map(create).collect::<Result<_>>()?;
        Ok((
            Staged::Folder {
                temporary,
                path: std::path::absolute(path).map_err(failed)?,
            },
            targets,
        ))
    }

    /// A folder that exists keeps its other files.
    pub fn publish(self) -> Result<()> {
        match self {
            Staged::Direct => Ok(()),
            Staged::File { temporary, path } => temporary
                .persist(&path)
                .map_err(|failure| write_error(&quoted(&path), failure.error)),
            Staged::Folder {
                mut temporary,
                path,
            } => {
                let moved = match path.is_dir() {
                    true => fs::read_dir(&temporary)
                        .and_then(Iterator::collect::<io::Result<Vec<_>>>)
                        .and_then(|files| {
                            files.iter().try_for_each(|file| {
                                fs::rename(file.path(), path.join(file.file_name()))
                            })
                        }),
                    false => {
                        fs::rename(&temporary, &path).map(|()| temporary.disable_cleanup(true))
                    }
                };
                moved.map_err(|cause| write_error(&quoted(&path), cause))
            }
        }
    }
}

/// The file appears only once it is whole.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut Out) -> io::Result<()>) -> Result<()> {
    let (staged, mut target) = Staged::file(path)?;
    target.attempt(|out| write(out).and_then(|()| out.flush()))?;
    staged.publish()
}
