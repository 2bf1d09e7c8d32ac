//! The values that `scan` and `map` hand their functions from one row.
//!
//! Variables stand in for such a value, so that a reduction in the function cannot take it for its
//! whole column. Once the function is checked, the row's own expressions are put back.

use super::definition::{Source, StandIns};
use super::{Builder, Checked};
use crate::error::LevelError;
use crate::level::{Level, Scope};
use crate::value::{Scalar, Value};
use flux_ir::{Binder, Scalars};
use flux_logical::Correlation;
use indexmap::IndexSet;

impl Builder {
    /// A binder whose variables can stand in for a row's values.
    pub(super) fn open_element(&mut self, source: Source) -> Binder {
        let binder = self.open_binder();
        self.stand_ins.insert(
            binder,
            StandIns {
                source,
                exprs: IndexSet::new(),
            },
        );
        binder
    }

    /// The cell as a value of one row, with variables in place of what differs between rows.
    pub(super) fn disguise(&mut self, cell: &Value, binder: Binder) -> Value {
        let cell = self.map_exprs_of(cell, |builder, expr| {
            if builder.domain(expr).is_none() {
                return expr;
            }
            let own = builder
                .stand_ins
                .get_mut(&binder)
                .expect("the element is open");
            let index = own.exprs.insert_full(expr).0;
            let ty = builder.ty(expr);
            let var = builder.var(binder, index, ty);
            builder.pass_hint(expr, var);
            var
        });
        Value::at(Level::Element(binder), cell)
    }

    /// The cell with the row's own expressions back in it.
    pub(super) fn reveal(&mut self, cell: &Value, binder: Binder) -> Checked {
        if self.correlation(&cell.exprs(), binder) == Correlation::Plans {
            return Err(LevelError::ElementInWindow.into());
        }
        let exprs = self.stand_ins[&binder].exprs.clone();
        Ok(self.substitute_in(cell, binder, |index| exprs[index]))
    }

    /// The elements of columns' vectors that a cell at that level is computed from, each with its column's rows.
    pub(super) fn elements_in(&self, cell: &Value, level: Level) -> Vec<(Binder, Scope)> {
        if self.stand_ins.is_empty() {
            return Vec::new();
        }
        let exprs = cell.scalars().into_iter().flat_map(Scalar::exprs);
        let mut binders = Vec::from_iter(exprs.flat_map(|expr| self.free(expr)).copied());
        // An element that is the same in every row has no variable.
        binders.extend(if let Level::Element(binder) = level {
            Some(binder)
        } else {
            None
        });
        binders.sort_unstable();
        binders.dedup();
        let column = |binder: Binder| match self.stand_ins.get(&binder)?.source {
            Source::Vectors(scope) => Some((binder, scope)),
            Source::Step | Source::Cell => None,
        };
        binders.into_iter().rev().filter_map(column).collect()
    }

    /// The rows that single values run down when they are reduced alone: those of the element that they come from.
    pub(crate) fn own_rows(&mut self, values: &[Value], subject: &str) -> Checked<Option<Scope>> {
        let (level, cells) = self.split_all(values)?;
        if let Some((_, scope)) = cells
            .iter()
            .flat_map(|cell| self.elements_in(cell, level))
            .next()
        {
            return Ok(Some(scope));
        }
        match level {
            Level::Element(binder)
                if matches!(
                    self.stand_ins.get(&binder),
                    Some(StandIns {
                        source: Source::Cell,
                        ..
                    })
                ) =>
            {
                Err(LevelError::ElementAlone { subject }.into())
            }
            _ => Ok(None),
        }
    }
}
