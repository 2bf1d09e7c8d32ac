//! Migrates version 1 of saved states, whose cells followed the graph and had no names.
//!
//! The query is planned once more as that version laid it out. That plan reads the cells, and knows the name of each.

use super::envelope::{Envelope, Refusal};
use super::identity::Identity;
use flux_ir::{Diagnostic, Origin};
use flux_vm::{Executable, Pieces};
use std::collections::BTreeSet;
use std::sync::OnceLock;

pub struct Version1 {
    query: flux_logical::Query,
    identity: Identity,
    /// The number of the source that is pushed.
    pushed: usize,
    /// Made for the first such state, since most hosts will never see one.
    reader: OnceLock<Result<Reader, Diagnostic>>,
}

struct Reader {
    engine: flux_vm::Resumable,
    hash: blake3::Hash,
}

impl Version1 {
    pub fn new(query: flux_logical::Query, identity: Identity, pushed: usize) -> Version1 {
        Version1 {
            query,
            identity,
            pushed,
            reader: OnceLock::new(),
        }
    }

    pub fn pieces(&self, envelope: &Envelope<'_>) -> Result<Pieces, Refusal> {
        let reader = self.reader.get_or_init(|| self.reader());
        let reader = reader
            .as_ref()
            .map_err(|fault| Refusal::Fault(fault.clone()))?;
        if reader.hash != envelope.hash {
            return Err(Refusal::OtherProgram);
        }
        reader
            .engine
            .version_1_pieces(envelope.body)
            .ok_or(Refusal::Damaged)
    }

    fn reader(&self) -> Result<Reader, Diagnostic> {
        let options = flux_optimizer::Options::PLAIN;
        let plan =
            flux_optimizer::plan(flux_lowering::lower_as_version_1(&self.query), options)?.plan;
        let mut read = vec![BTreeSet::new(); plan.resources.sources.len()];
        for feed in plan.passes.iter().flat_map(|pass| &pass.feeds) {
            if let Origin::Source { index, columns, .. } = &feed.origin {
                read[*index].extend(columns);
            }
        }
        let engine = flux_vm::Resumable::new(Executable::interpreted(plan), self.pushed, 1)?;
        let hash = self.identity.with_tables(
            &engine.executable.plan.resources,
            read,
            &engine.version_1_layout(),
        )?;
        Ok(Reader { engine, hash })
    }
}
