//! Takes a formula from its text to its plan. Each distinct relative formula does that once.

mod compiled;
mod error;
mod names;
mod parse;
pub mod plan;
mod scan;
mod shape;
pub mod step;
pub mod token;

use crate::address::Address;
pub use compiled::Formula;
use flux_io::workbook::Style;
use flux_ir::Diagnostic;
use foldhash::HashMap;
pub use names::Names;
use parse::Expr;
use shape::Shaper;
use std::sync::Arc;
use step::Step;

#[derive(Default)]
pub struct Formulas {
    known: HashMap<(u32, Vec<u8>), Arc<Formula>>,
}

impl Formulas {
    /// `text` starts with `=`, and a diagnostic points into it. `number_of` numbers the shapes.
    pub fn get(
        &mut self,
        text: &str,
        own: Address,
        names: &Names,
        number_of: &mut dyn FnMut(Vec<Step>) -> usize,
    ) -> Result<Arc<Formula>, Diagnostic> {
        let words = scan::scan(text, own, names)?;
        let key = (own.sheet, scan::key(&words));
        if let Some(formula) = self.known.get(&key) {
            return Ok(formula.clone());
        }
        let mut shaper = Shaper {
            number_of,
            reads: Vec::new(),
            computes_arrays: false,
            may_spill: false,
        };
        // A chain of operators is a tree as deep as it is long.
        let (plan, style) = stacker::maybe_grow((64 << 10) + 8192 * words.len(), 64 << 20, || {
            let expr = parse::parse(&words)?;
            let style = if let Expr::Call { name, .. } = &expr {
                crate::functions::style_of(name)
            } else {
                Style::General
            };
            Ok::<_, Diagnostic>((shaper.plan(expr)?, style))
        })?;
        let Shaper {
            reads,
            computes_arrays,
            may_spill,
            ..
        } = shaper;
        let formula = Formula {
            text: text.to_owned(),
            origin: own,
            plan,
            reads,
            computes_arrays,
            may_spill,
            style,
        };
        Ok(self.known.entry(key).or_insert(Arc::new(formula)).clone())
    }

    pub fn forget_unused(&mut self) {
        self.known
            .retain(|_, formula| Arc::strong_count(formula) > 1);
    }
}
