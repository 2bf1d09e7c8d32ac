//! How much data a label has, or a query reads.

use crate::files::LabelSource;
use crate::files::summary::RowGroup;
use flux_ir::Source;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    pub files: u64,
    pub row_groups: u64,
    pub rows: u64,
}

/// `1 file`, `2 files`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Size {
    pub fn of(source: &LabelSource) -> Size {
        Size {
            files: source.file_count() as u64,
            row_groups: source.chunks().len() as u64,
            rows: source.row_count(),
        }
    }

    pub fn of_file(groups: &[RowGroup]) -> Size {
        Size {
            files: 1,
            row_groups: groups.len() as u64,
            rows: groups.iter().map(|group| group.rows).sum(),
        }
    }

    pub fn of_chunks(source: &LabelSource, chunks: &BTreeSet<usize>) -> Size {
        let chunks = || chunks.iter().map(|&chunk| &source.chunks()[chunk]);
        Size {
            files: chunks()
                .map(|chunk| chunk.file)
                .collect::<BTreeSet<_>>()
                .len() as u64,
            row_groups: chunks().count() as u64,
            rows: chunks()
                .map(|chunk| chunk.rows.end - chunk.rows.start)
                .sum(),
        }
    }
}

impl std::ops::AddAssign for Size {
    fn add_assign(&mut self, other: Size) {
        self.files += other.files;
        self.row_groups += other.row_groups;
        self.rows = self.rows.saturating_add(other.rows);
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, {}, {}",
            counted(self.files, "file"),
            counted(self.row_groups, "row group"),
            counted(self.rows, "row")
        )
    }
}
