//! Fourier transforms and convolution, of vectors and of a column's live rows.

use super::arithmetic::exponent_overflow;
use super::{Builder, Checked, Failure};
use crate::value::{Fields, Scalar, Scope, Value};
use flux_ir::{Code, Dense, Flow, NodeId, Op, Prim};
use flux_kinds::{Kind, Repr};
use flux_stdlib::fourier::{self, Complex};

fn complex(re: Value, im: Value) -> Value {
    Fields::from_iter([("re".into(), re), ("im".into(), im)]).into()
}

impl Builder {
    /// `parts` are the real part, and for the inverse the imaginary one.
    pub(crate) fn fourier(&mut self, subject: &str, parts: &[Value]) -> Checked {
        let (scope, cells) = self.split_all(parts)?;
        if let Some(scope) = scope.filter(|_| cells.iter().all(|cell| cell.vector_len().is_none()))
        {
            return self.fourier_along_rows(subject, &scope, &cells);
        }
        let arrays = cells
            .iter()
            .map(|cell| self.array(cell, &[1], subject))
            .collect::<Checked<Vec<_>>>()?;
        let (len, is_inverse) = (arrays[0].cells(), parts.len() == 2);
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
            [(); 2].map(|()| Value::over(scope, self.take_out(&mut results, &[len], dim.clone())));
        Ok(complex(re, im))
    }

    fn fourier_along_rows(&mut self, subject: &str, scope: &Scope, cells: &[Value]) -> Checked {
        let (kind, is_inverse, flow) = (
            self.common_kind(cells)?,
            cells.len() == 2,
            scope.flow(scope.live),
        );
        let blank = self.missing(&kind);
        let kind = Kind::Number(Repr::Float, self.float_operand(&blank.into(), subject)?.1);
        let mut lanes = [
            self.op1(Prim::IntToFloat, flow.group),
            self.float(0.0),
            self.float(0.0),
        ];
        let (cells, fault) = self.without_fault(scope, &Value::Vector(cells.into()), Op::Final);
        for (lane, cell) in lanes[1..].iter_mut().zip(&*self.elements(&cells)?) {
            *lane = self
                .float_operand(cell, subject)
                .map(|(float, _)| self.consume(&float, scope).value)?;
        }
        // Groups take their turns, so each one's rows must lie side by side. A cap holds only for stored rows.
        let (mut place, mut collected) = (self.ordinal(flow), flow);
        if flow.is_grouped() || scope.capacity < self.capacity(flow.rows) {
            let runs = self.runs(flow, scope.whole_capacity());
            (place, collected) = (
                self.op2(Prim::Add, runs.start, place),
                Flow::ungrouped(runs.stored, NodeId::TRUE),
            );
            lanes = lanes.map(|lane| self.carry(runs.stored, &[lane]));
        }
        let most = self.capacity(collected.rows).rows();
        let name = format!("{subject} of up to {most} rows");
        let routine = Dense::new(
            name,
            most.saturating_mul(2),
            fourier::scratch_floats(most, false),
            move |cells| {
                let (rows, mut points) = (
                    cells.as_chunks::<3>().0,
                    Vec::with_capacity(cells.len() / 3 * 2),
                );
                for group in rows.chunk_by(|a, b| a[0] == b[0]) {
                    fourier::transform(
                        group.iter().map(|&[_, re, im]| Complex(re, im)).collect(),
                        is_inverse,
                        &mut points,
                    );
                }
                Some(points)
            },
        );
        let (stored, first) = (
            self.collect(routine, collected, &lanes),
            self.apply_with(Prim::Mul, place, 2),
        );
        let places = [first, self.apply_with(Prim::Add, first, 1)];
        let part = |place| Scalar {
            poison: fault,
            ..Scalar::new(kind.clone(), self.gather(stored, place))
        };
        let [re, im] = places
            .map(part)
            .map(|part| Value::over(Some(*scope), part.into()));
        Ok(complex(re, im))
    }

    /// Of two vectors.
    pub(crate) fn convolve(&mut self, signal: &Value, taps: &Value) -> Checked {
        self.by_row(&[signal.clone(), taps.clone()], &mut |builder, cells| {
            let (signal, taps) = (
                builder.array(&cells[0], &[1], "`dsp.convolve`")?,
                builder.array(&cells[1], &[1], "`taps`")?,
            );
            let (split, dim) = (
                signal.cells(),
                signal
                    .dim
                    .product(&taps.dim)
                    .ok_or_else(exponent_overflow)?,
            );
            let len = split
                .checked_add(taps.cells() - 1)
                .ok_or_else(|| Failure::new(Code::ErrLimit, "the result would be too long"))?;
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
