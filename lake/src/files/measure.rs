//! Counts the files, row groups and rows of a label's source.

use super::LabelSource;
use super::summary::RowGroup;
use crate::size::Size;
use flux_ir::Source;
use std::collections::BTreeSet;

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
