//! Finds the files that a pattern matches. A folder whose keys are ruled out is never opened.

use super::pattern::{Pattern, Segment};
use flux_io::partitioned::{MAX_FILES, NULL_PARTITION, cannot_read, files_below, is_ignored};
use flux_ir::{Code, Diagnostic, Limit};
use flux_kinds::Kind;
use std::fs;
use std::path::{Path, PathBuf};

const EXTENSION: &str = ".parquet";

/// A key's value as its folder spells it. `None` is null.
pub type KeyText = Option<String>;

#[derive(Clone)]
pub struct DataFile {
    pub path: PathBuf,
    pub keys: Vec<KeyText>,
}

#[derive(Default)]
pub struct Listing {
    /// In byte order of their paths.
    pub files: Vec<DataFile>,
    /// The folders and files that were ruled out by their names.
    pub passed_over: u64,
}

impl DataFile {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }
}

/// The value of a key of that kind, unless that would lose something, as `007` would.
pub fn key_limit(text: &str, kind: &Kind) -> Option<Limit> {
    if *kind == Kind::Str {
        return Some(Limit::Text(text.into()));
    }
    text.parse::<i64>()
        .ok()
        .filter(|whole| whole.to_string() == text)
        .map(|whole| Limit::Whole(whole.into()))
}

fn without_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.split_at_checked(name.len().checked_sub(EXTENSION.len())?)?;
    extension.eq_ignore_ascii_case(EXTENSION).then_some(stem)
}

/// `admits` is asked about the first keys of a path, before anything below them is looked at.
pub fn list(
    lake: &Path,
    pattern: &Pattern,
    admits: &mut dyn FnMut(&[KeyText]) -> bool,
) -> Result<Listing, Diagnostic> {
    let mut walk = Walk {
        listing: Listing::default(),
        keys: Vec::new(),
        admits,
    };
    walk.enter(lake, &pattern.segments)?;
    walk.listing
        .files
        .sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(walk.listing)
}

struct Walk<'a> {
    listing: Listing,
    keys: Vec<KeyText>,
    admits: &'a mut dyn FnMut(&[KeyText]) -> bool,
}

fn unlisted(path: &Path, cause: std::io::Error) -> Diagnostic {
    cannot_read(&path.display().to_string(), cause)
        .help("`lake://` is the workspace's folder `lake`, or the one given with `--lake` when the label is created")
}

/// Whether it is a folder. A link that leads nowhere may stand for data, so it is an error.
fn is_folder(path: &Path) -> Result<bool, Diagnostic> {
    fs::metadata(path)
        .map(|found| found.is_dir())
        .map_err(|cause| unlisted(path, cause))
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Path, segments: &[Segment]) -> Result<(), Diagnostic> {
        match segments {
            [] => self.add_all(folder),
            [Segment::Fixed(name), rest @ ..] => {
                let path = folder.join(name);
                let file = folder.join(format!("{name}{EXTENSION}"));
                match path.try_exists().map_err(|cause| unlisted(&path, cause))? {
                    false if rest.is_empty() && file.is_file() => self.add(file),
                    // One partition may lack a folder that the others have, but the lake must be there.
                    false if !self.keys.is_empty() => Ok(()),
                    _ if is_folder(&path)? => self.enter(&path, rest),
                    _ if rest.is_empty() => self.add(path),
                    _ => Ok(()),
                }
            }
            [key, rest @ ..] => {
                for entry in fs::read_dir(folder).map_err(|cause| unlisted(folder, cause))? {
                    self.visit(&entry.map_err(|cause| unlisted(folder, cause))?, key, rest)?;
                }
                Ok(())
            }
        }
    }

    fn visit(
        &mut self,
        entry: &fs::DirEntry,
        key: &Segment,
        rest: &[Segment],
    ) -> Result<(), Diagnostic> {
        let path = entry.path();
        let name = entry.file_name();
        if is_ignored(&name) && name != NULL_PARTITION {
            return Ok(());
        }
        let not_text =
            || cannot_read(&path.display().to_string(), "its name is not UTF-8").help("rename it");
        let name = name.to_str().ok_or_else(not_text)?;
        let is_file = entry
            .file_type()
            .is_ok_and(|found| found.is_file() || (found.is_symlink() && path.is_file()));
        let value = match without_extension(name) {
            _ if !is_file => key.value_in(name),
            Some(stem) if rest.is_empty() => key.value_in(stem).or_else(|| key.value_in(name)),
            _ => None,
        };
        let Some(value) = value else { return Ok(()) };
        self.keys.push((value != NULL_PARTITION).then_some(value));
        if !(self.admits)(&self.keys) {
            self.listing.passed_over += 1;
        } else if is_file {
            self.add(path)?;
        } else if is_folder(&path)? {
            self.enter(&path, rest)?;
        }
        self.keys.pop();
        Ok(())
    }

    fn add_all(&mut self, folder: &Path) -> Result<(), Diagnostic> {
        let is_parquet = |path: &PathBuf| without_extension(&path.to_string_lossy()).is_some();
        files_below(folder)?
            .into_iter()
            .filter(is_parquet)
            .try_for_each(|path| self.add(path))
    }

    fn add(&mut self, path: PathBuf) -> Result<(), Diagnostic> {
        if self.listing.files.len() == MAX_FILES {
            return Err(Diagnostic::new(
                Code::ErrData,
                format!("a statement reads at most {MAX_FILES} files"),
            )
            .help("merge small files, or narrow the pattern"));
        }
        self.listing.files.push(DataFile {
            path,
            keys: self.keys.clone(),
        });
        Ok(())
    }
}
