//! Fourier transforms and convolution, of vectors and of a column's live rows.

use super::along::Reach;
use super::{Builder, Checked};
use crate::error::LimitError;
use crate::level::Scope;
use crate::value::{Scalar, Value};
use flux_ir::{Dense, Scalars};
use flux_kinds::{Kind, Repr};
use flux_logical::Window;
use flux_stdlib::fourier::{self, Complex};

fn complex(re: Value, im: Value) -> Value {
    Value::record([("re", re), ("im", im)])
}

impl Builder {
    /// `parts` are the real part, and for the inverse the imaginary one.
    pub(crate) fn fourier(&mut self, subject: &str, parts: &[Value]) -> Checked {
        let (level, cells) = self.split_all(parts)?;
        if let Some(scope) = level
            .scope()
            .filter(|_| cells.iter().all(|cell| cell.vector_len().is_none()))
        {
            return self.fourier_along_rows(subject, scope.unambiguous()?, &cells);
        }
        let arrays = cells
            .iter()
            .map(|cell| self.array(cell, &[1], subject))
            .collect::<Checked<Vec<_>>>()?;
        let len = arrays[0].cells();
        let is_inverse = parts.len() == 2;
        let kind = if is_inverse {
            Some(self.common_kind(&cells)?)
        } else {
            None
        };
        let dim = match &kind {
            Some(Kind::Vector(element, _)) if let Kind::Number(_, dim) = &**element => dim.clone(),
            _ => arrays[0].dim.clone(),
        };
        let scratch = fourier::scratch_floats(len, true).saturating_add(len.saturating_mul(2));
        let routine = Dense::new(
            format!("{subject} of {len} points"),
            len.saturating_mul(2),
            scratch,
            move |cells| {
                let (re, im) = cells.split_at(len as usize);
                let mut points = Vec::with_capacity(2 * re.len());
                fourier::transform(
                    re.iter()
                        .enumerate()
                        .map(|(at, &re)| Complex(re, im.get(at).copied().unwrap_or(0.0)))
                        .collect(),
                    is_inverse,
                    &mut points,
                );
                Some(
                    (0..points.len())
                        .map(|at| points[2 * (at % re.len()) + at / re.len()])
                        .collect(),
                )
            },
        );
        let mut results = self.dense(routine, &Vec::from_iter(&arrays))?;
        let [re, im] =
            [(); 2].map(|()| Value::at(level, self.take_out(&mut results, &[len], dim.clone())));
        Ok(complex(re, im))
    }

    fn fourier_along_rows(&mut self, subject: &str, mut scope: Scope, cells: &[Value]) -> Checked {
        let kind = self.common_kind(cells)?;
        let blank = self.missing(&kind);
        let kind = Kind::Number(Repr::Float, self.float_operand(&blank.into(), subject)?.1);
        let is_inverse = cells.len() == 2;
        let (cells, fault) = self.without_fault(&scope, &Value::Vector(cells.into()), Reach::Whole);
        let mut parts = [self.float(0.0); 2];
        for (part, cell) in parts.iter_mut().zip(&*self.elements(&cells)?) {
            let (float, _) = self.float_operand(cell, subject)?;
            *part = self.consume(&float, &mut scope).value;
        }
        let [re, im] = parts;
        let poison = self.spread_fault(&scope, fault);
        let scope = self.looking_ahead(scope);
        let parts = self.window(&scope, Window::Fourier { re, im, is_inverse });
        let [re, im] = parts.map(|part| {
            Value::column(
                scope,
                Scalar {
                    poison,
                    ..Scalar::new(kind.clone(), part)
                }
                .into(),
            )
        });
        Ok(complex(re, im))
    }

    /// Of two vectors.
    pub(crate) fn convolve(&mut self, signal: &Value, taps: &Value) -> Checked {
        self.by_row(&[signal.clone(), taps.clone()], &mut |builder, cells| {
            let signal = builder.array(&cells[0], &[1], "`dsp.convolve`")?;
            let taps = builder.array(&cells[1], &[1], "`taps`")?;
            let split = signal.cells();
            let dim = signal
                .dim
                .product(&taps.dim)
                .ok_or(LimitError::ExponentOverflow)?;
            let len = split
                .checked_add(taps.cells() - 1)
                .ok_or(LimitError::ResultTooLong)?;
            let name = format!("`dsp.convolve` of {split} and {} elements", taps.cells());
            let routine = Dense::new(name, len, 0, move |cells| {
                Some(fourier::convolve(
                    &cells[..split as usize],
                    &cells[split as usize..],
                ))
            });
            let mut results = builder.dense(routine, &[&signal, &taps])?;
            Ok(builder.take_out(&mut results, &[len], dim))
        })
    }
}
