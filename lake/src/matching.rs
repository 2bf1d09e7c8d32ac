//! `MATCH`: lists the partitions that the condition allows, and fits the query's caps to the budget.

use crate::files::{KeyText, LabelSource, Listing, key_limit, list};
use crate::label::Label;
use crate::lower::{filter, lower};
use crate::syntax::ast::Match;
use crate::task::{Done, Stop, Task};
use flux::front::{self, MaskTest};
use flux::{Compiler, Engine, Output, Query};
use flux_ir::{Bounds, Code, Source};
use flux_typeck::builder::Builder;
use std::sync::Arc;

pub struct Compiled {
    pub query: Query,
    pub gains_from_analysis: bool,
}

impl Task<'_> {
    pub fn matches(&self, query: &Match, output: &Output) -> Done<Query> {
        let label = Arc::new(self.label(&query.node.label)?);
        let listing = self.listing(&label, query)?;
        Ok(self
            .fitted(
                query,
                &self.source(label, listing, self.reading.prunes)?,
                output,
            )?
            .query)
    }

    /// Asks the engine's own pruning about each folder, with nothing known but the keys so far.
    pub fn listing(&self, label: &Arc<Label>, query: &Match) -> Done<Listing> {
        let mut b = Builder::new(query.node.label.span);
        let unlisted = LabelSource::new(label.clone(), Vec::new(), None, 1)?;
        let rows = filter(
            &mut b,
            &Arc::new(unlisted),
            query,
            front::settings(self.compiler),
        )?
        .table
        .scope
        .rows;
        let (graph, mask) = front::lower_mask(&b, rows);
        let mut test = MaskTest::new(&graph, &[mask]);
        let mut admits = |keys: &[KeyText]| {
            let bounds = |column: usize| {
                let key = column.checked_sub(label.stored.len())?;
                let value = keys
                    .get(key)?
                    .as_ref()
                    .map(|text| key_limit(text, &label.keys[key].kind).ok_or(()));
                value.transpose().ok().map(Bounds::of_one)
            };
            !self.reading.prunes || test.may_hold(bounds)
        };
        Ok(list(
            &self.lake.folder_of(label),
            &label.pattern,
            &mut admits,
        )?)
    }

    pub fn source(
        &self,
        label: Arc<Label>,
        listing: Listing,
        uses_summaries: bool,
    ) -> Done<Arc<LabelSource>> {
        let summaries = uses_summaries.then(|| self.lake.summaries(&label));
        Ok(Arc::new(LabelSource::new(
            label,
            listing.files,
            summaries.as_ref(),
            self.reading.threads,
        )?))
    }

    /// No cap is lower than the files' row count unless the budget forces that.
    pub fn fitted(
        &self,
        query: &Match,
        source: &Arc<LabelSource>,
        output: &Output,
    ) -> Done<Compiled> {
        let bind_time = self.start.elapsed();
        let attempt = |compiler: &Compiler, cap: u64| -> Done<Compiled> {
            let lowered = lower(
                self.statement,
                query,
                source,
                front::settings(compiler),
                cap,
            )?;
            let query = self.compile(compiler, lowered.query, bind_time)?;
            query.memory_bound(output)?;
            Ok(Compiled {
                query,
                gains_from_analysis: lowered.gains_from_analysis,
            })
        };
        let is_over_budget = |outcome: &Done<Compiled>| matches!(outcome, Err(Stop::Engine(error)) if error.code() == Code::ErrBudget);
        let mut fits = 1;
        let mut too_many = source.row_count().max(1);
        let uncapped = attempt(self.compiler, too_many);
        if !is_over_budget(&uncapped) {
            return uncapped;
        }
        let interpreting = self.compiler.clone().engine(Engine::Vm);
        while too_many - fits > 1 + fits / 16 {
            let middle = (u128::from(fits) * u128::from(too_many))
                .isqrt()
                .max(u128::from(fits) + 1) as u64;
            *if is_over_budget(&attempt(&interpreting, middle)) {
                &mut too_many
            } else {
                &mut fits
            } = middle;
        }
        // A cap that fills the budget would leave no room for a second thread.
        let roomy = attempt(self.compiler, fits - fits / 8);
        if is_over_budget(&roomy) {
            attempt(self.compiler, fits)
        } else {
            roomy
        }
    }
}
