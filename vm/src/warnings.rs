//! Collects a run's warnings.
//!
//! Invariant: each site keeps the warning from its earliest row, so the order in which threads
//! finish does not change what is reported.

use flux_ir::{Diagnostic, SiteId};
use std::collections::BTreeMap;

/// For each site, the position of the row and its warning.
pub type Warnings = BTreeMap<SiteId, (i64, Diagnostic)>;

/// Keeps each site's warning from its earliest row.
pub fn merge(all: &mut Warnings, more: Warnings) {
    for (site, warning) in more {
        if all.get(&site).is_none_or(|(row, _)| warning.0 < *row) {
            all.insert(site, warning);
        }
    }
}
