//! Keeps a program that comes from elsewhere within one folder.

use crate::Compiler;
use std::path::{Component, Path};

/// Its programs read and import from `folder` alone, which is a canonical path.
pub fn confined(compiler: Compiler, folder: &Path) -> Compiler {
    let root = folder.to_owned();
    let mut compiler = compiler
        .data_dir(folder)
        .allow_files(move |path| is_within(&root, path));
    compiler.is_confined = true;
    compiler
}

/// Every step of the way must stay inside, so that the answer tells nothing of what lies outside.
pub fn is_within(root: &Path, path: &Path) -> bool {
    let Ok(rest) = path.strip_prefix(root) else {
        return false;
    };
    let step = |mut reached: std::path::PathBuf, part: Component<'_>| {
        if part == Component::ParentDir {
            _ = reached.pop()
        } else {
            reached.push(part)
        }
        let reached = if reached.is_symlink() {
            reached.canonicalize().ok()?
        } else {
            reached
        };
        reached.starts_with(root).then_some(reached)
    };
    rest.components().try_fold(root.to_owned(), step).is_some()
}
