//! The catalog on disk: a manifest for each epoch, and a pointer to the current one.
//!
//! Invariant: the pointer always names a whole manifest. A writer holds the lock from reading the
//! catalog to moving the pointer, and readers take no lock.

mod format;
mod manifest;
#[cfg(test)]
mod tests;

use flux_io::partitioned::cannot_read;
use flux_ir::{Code, Diagnostic};
pub use manifest::Manifest;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

const POINTER: &str = "CURRENT";
const LOCK: &str = "LOCK";
const TEMPORARY: &str = ".pending";
/// Older manifests are kept for a person to go back to.
const KEPT_MANIFESTS: usize = 10;

pub struct Catalog {
    folder: PathBuf,
}

pub fn cannot_write(path: &Path, cause: io::Error) -> Diagnostic {
    Diagnostic::new(
        Code::ErrSource,
        format!("cannot write `{}`: {cause}", path.display()),
    )
    .help("check that the workspace is a folder that can be written, on a disk with room")
}

fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>, Diagnostic> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read
            .map(Some)
            .map_err(|cause| cannot_read(&path.display().to_string(), cause)),
    }
}

/// Makes a folder's entries survive a loss of power.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}

impl Catalog {
    pub fn of(workspace: &Path) -> Catalog {
        Catalog {
            folder: workspace.join("canonical"),
        }
    }

    fn manifest_path(&self, epoch: u64) -> PathBuf {
        self.folder.join(format!("manifest_{epoch}.json"))
    }

    fn pointer(&self) -> Result<Option<u64>, Diagnostic> {
        let path = self.folder.join(POINTER);
        read_if_there(&path)?
            .map(|bytes| format::read_pointer(&path, &bytes))
            .transpose()
    }

    /// Of every manifest that is there, ascending.
    fn epochs(&self) -> Vec<u64> {
        let epoch = |entry: fs::DirEntry| {
            entry
                .file_name()
                .to_str()?
                .strip_prefix("manifest_")?
                .strip_suffix(".json")?
                .parse()
                .ok()
        };
        let mut epochs: Vec<u64> = fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(epoch)
            .collect();
        epochs.sort_unstable();
        epochs
    }

    pub fn load(&self) -> Result<Manifest, Diagnostic> {
        let mut pointer = self.pointer()?;
        loop {
            let lost = match pointer {
                None if self.epochs().is_empty() => return Ok(Manifest::default()),
                Some(0) => return Ok(Manifest::default()),
                None => self.folder.join(POINTER),
                Some(epoch) => {
                    let path = self.manifest_path(epoch);
                    match read_if_there(&path)? {
                        Some(bytes) => return format::read_manifest(&path, &bytes, epoch),
                        None => path,
                    }
                }
            };
            // A writer may have come between the two reads.
            if std::mem::replace(&mut pointer, self.pointer()?) == pointer {
                return Err(format::damaged(&lost, "it is missing"));
            }
        }
    }

    /// Applies `change` to the latest catalog. Once this returns, the result is on the disk.
    pub fn commit<T>(
        &self,
        change: impl FnOnce(&mut Manifest) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        self.commit_in_steps(change, &mut || ())
    }

    /// Calls `step` at each point where a crash would leave other files behind.
    fn commit_in_steps<T>(
        &self,
        change: impl FnOnce(&mut Manifest) -> Result<T, Diagnostic>,
        step: &mut dyn FnMut(),
    ) -> Result<T, Diagnostic> {
        let _lock = self
            .lock()
            .map_err(|cause| cannot_write(&self.folder, cause))?;
        step();
        let mut manifest = self.load()?;
        let outcome = change(&mut manifest)?;
        let epochs = self.epochs();
        let pointer = self.folder.join(POINTER);
        // A manifest that a crash left unused keeps its number.
        let epoch = epochs
            .last()
            .map_or(0, |last| *last)
            .max(manifest.epoch)
            .checked_add(1);
        let epoch =
            epoch.ok_or_else(|| format::damaged(&self.folder, "its epochs have run out"))?;
        let is_new = std::mem::replace(&mut manifest.epoch, epoch) == 0;
        let text = format::manifest_text(&manifest)?;
        if is_new {
            // With a pointer from the start, manifests without one can only be damage.
            self.replace(&pointer, &format::pointer_text(0), step)?;
        }
        self.replace(&self.manifest_path(epoch), &text, step)?;
        self.replace(&pointer, &format::pointer_text(epoch), step)?;
        for &old in epochs.iter().rev().skip(KEPT_MANIFESTS - 1) {
            // The next commit tries again.
            _ = fs::remove_file(self.manifest_path(old));
        }
        Ok(outcome)
    }

    /// The system drops the lock when its holder dies, so none goes stale.
    fn lock(&self) -> io::Result<File> {
        let folder = std::path::absolute(&self.folder)?;
        let new_folders = folder
            .ancestors()
            .take_while(|folder| !folder.exists())
            .count();
        fs::create_dir_all(&folder)?;
        folder
            .ancestors()
            .skip(1)
            .take(new_folders)
            .try_for_each(sync_folder)?;
        let lock = File::options()
            .create(true)
            .append(true)
            .open(folder.join(LOCK))?;
        lock.lock().map(|()| lock)
    }

    fn replace(&self, path: &Path, text: &str, step: &mut dyn FnMut()) -> Result<(), Diagnostic> {
        let temporary = self.folder.join(TEMPORARY);
        let mut write = || {
            let mut file = File::create(&temporary)?;
            step();
            file.write_all(text.as_bytes())?;
            step();
            file.sync_all()?;
            step();
            fs::rename(&temporary, path)?;
            step();
            sync_folder(&self.folder)
        };
        write().map_err(|cause| {
            _ = fs::remove_file(&temporary);
            cannot_write(path, cause)
        })
    }
}
