//! Linear algebra: the shapes and dimensions of each function, and the routine that it calls.

use super::array::{Array, cells_in};
use super::{Arithmetic, Builder, Checked, Moment, Reduction};
use crate::error::{Advice, Failure, LimitError, ShapeError, describe_shape};
use crate::value::{Fields, Scalar, Sequence, Table, Value};
use flux_ir::{Dense, Prim, Scalars};
use flux_kinds::{Dim, Exponent, Kind, Repr};
use flux_stdlib::linalg::{self, Lu, Matrix};
use std::rc::Rc;

/// A product of this few multiplications is written out, so that it fuses with what is around it.
const FEW_PRODUCTS: u64 = 216;
/// No routine holds more copies of its operands and results than this.
const COPIES: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Factoring {
    Inverse,
    Determinant,
    Lu,
    Qr,
    Cholesky,
    Eigh,
    Svd,
}

/// A field of a result: its name, its lengths and its dimension.
type Part = (&'static str, Vec<u64>, Dim);

fn require_square(matrix: &Array, subject: &str) -> Checked<()> {
    let wrong = || {
        Failure::from(ShapeError::NotSquare {
            subject,
            lens: &matrix.lens,
        })
    };
    (matrix.lens[0] == matrix.lens[1])
        .then_some(())
        .ok_or_else(wrong)
}

fn joined(parts: impl IntoIterator<Item = Vec<f64>>) -> Option<Vec<f64>> {
    Some(Vec::from_iter(parts).concat())
}

impl Factoring {
    fn compute(self, a: Matrix) -> Option<Vec<f64>> {
        match self {
            Factoring::Inverse => {
                let identity = Matrix::identity(a.columns, a.columns);
                Some(Lu::of(a).solve(&identity)?.cells)
            }
            Factoring::Determinant => Some(vec![Lu::of(a).determinant()]),
            Factoring::Lu => joined(Lu::of(a).factors().map(|factor| factor.cells)),
            Factoring::Qr => joined(linalg::qr(&a).map(|factor| factor.cells)),
            Factoring::Cholesky => Some(linalg::cholesky(&a)?.cells),
            Factoring::Eigh => {
                linalg::eigh(&a).and_then(|(values, vectors)| joined([values, vectors.cells]))
            }
            Factoring::Svd => {
                linalg::svd(&a).and_then(|(u, values, vt)| joined([u.cells, values, vt.cells]))
            }
        }
    }

    fn parts(self, a: &Array) -> Option<Vec<Part>> {
        let rows = a.lens[0];
        let columns = a.lens[1];
        let own = a.dim.clone();
        let plain = || Dim::NONE;
        let rank = rows.min(columns);
        let whole = || a.lens.clone();
        Some(match self {
            Factoring::Inverse => vec![("", whole(), plain().quotient(&own)?)],
            Factoring::Determinant => vec![(
                "",
                Vec::new(),
                own.power(Exponent::new(rows.try_into().ok()?, 1))?,
            )],
            Factoring::Lu => vec![
                ("p", whole(), plain()),
                ("l", whole(), plain()),
                ("u", whole(), own),
            ],
            Factoring::Qr => vec![
                ("q", vec![rows, rank], plain()),
                ("r", vec![rank, columns], own),
            ],
            Factoring::Cholesky => vec![("", whole(), own.power(Exponent::new(1, 2))?)],
            Factoring::Eigh => vec![("values", vec![rows], own), ("vectors", whole(), plain())],
            Factoring::Svd => {
                vec![
                    ("u", vec![rows, rank], plain()),
                    ("s", vec![rank], own),
                    ("vt", vec![rank, columns], plain()),
                ]
            }
        })
    }
}

impl Builder {
    /// A lone part is the result itself.
    fn routine_on(
        &mut self,
        subject: &str,
        operands: &[&Array],
        parts: Vec<Part>,
        compute: impl Fn(&[f64]) -> Option<Vec<f64>> + Send + Sync + 'static,
    ) -> Checked {
        let results = parts
            .iter()
            .map(|part| cells_in(&part.1))
            .fold(0, u64::saturating_add);
        let held = operands
            .iter()
            .map(|operand| operand.cells())
            .fold(results, u64::saturating_add);
        let name = format!(
            "{subject} of {}",
            Vec::from_iter(operands.iter().map(|operand| describe_shape(&operand.lens)))
                .join(" and ")
        );
        let mut results = self.dense(
            Dense::new(
                name,
                results,
                held.saturating_mul(COPIES).saturating_add(64),
                compute,
            ),
            operands,
        )?;
        let mut fields: Fields = parts
            .into_iter()
            .map(|(name, lens, dim)| (name.into(), self.take_out(&mut results, &lens, dim)))
            .collect();
        Ok(fields.swap_remove("").unwrap_or_else(|| fields.into()))
    }

    pub(crate) fn factor(
        &mut self,
        factoring: Factoring,
        subject: &str,
        matrix: &Value,
    ) -> Checked {
        self.by_row(std::slice::from_ref(matrix), &mut |builder, cells| {
            let a = builder.array(&cells[0], &[2], subject)?;
            if !matches!(factoring, Factoring::Qr | Factoring::Svd) {
                require_square(&a, subject)?;
            }
            let parts = factoring.parts(&a).ok_or(LimitError::ExponentOverflow)?;
            let columns = a.lens[1] as usize;
            builder.routine_on(subject, &[&a], parts, move |cells| {
                cells
                    .iter()
                    .all(|cell| cell.is_finite())
                    .then(|| factoring.compute(Matrix::new(columns, cells)))?
            })
        })
    }

    /// `solve` if it `is_exact`, and otherwise `lstsq`.
    pub(crate) fn solve(&mut self, is_exact: bool, subject: &str, a: &Value, b: &Value) -> Checked {
        self.by_row(&[a.clone(), b.clone()], &mut |builder, cells| {
            let a = builder.array(&cells[0], &[2], subject)?;
            let b = builder.array(&cells[1], &[1, 2], subject)?;
            if is_exact {
                require_square(&a, subject)
                    .map_err(|failure| failure.advise(Advice::UseLeastSquares))?;
            }
            if a.lens[0] != b.lens[0] {
                return Err(ShapeError::UnequalSides {
                    subject,
                    left: &a.lens,
                    right: &b.lens,
                }
                .into());
            }
            let part = (
                "",
                [&a.lens[1..], &b.lens[1..]].concat(),
                b.dim.quotient(&a.dim).ok_or(LimitError::ExponentOverflow)?,
            );
            let split = a.cells() as usize;
            let columns = a.lens[1] as usize;
            let sides = cells_in(&b.lens[1..]) as usize;
            builder.routine_on(subject, &[&a, &b], vec![part], move |cells| {
                cells.iter().all(|cell| cell.is_finite()).then_some(())?;
                let a = Matrix::new(columns, &cells[..split]);
                let b = Matrix::new(sides, &cells[split..]);
                Some(
                    if is_exact {
                        Lu::of(a).solve(&b)
                    } else {
                        linalg::least_squares(&a, &b)
                    }?
                    .cells,
                )
            })
        })
    }

    /// A vector is a row on the left, and a column on the right.
    pub(crate) fn matmul(&mut self, subject: &str, a: &Value, b: &Value) -> Checked {
        self.by_row(&[a.clone(), b.clone()], &mut |builder, cells| {
            let a = builder.array(&cells[0], &[1, 2], subject)?;
            let b = builder.array(&cells[1], &[1, 2], subject)?;
            let outer = &a.lens[..a.lens.len() - 1];
            let inner = a.lens[a.lens.len() - 1];
            if inner != b.lens[0] {
                return Err(ShapeError::CannotMultiply {
                    left: &a.lens,
                    right: &b.lens,
                }
                .into());
            }
            let lens = [outer, &b.lens[1..]].concat();
            let dim = a.dim.product(&b.dim).ok_or(LimitError::ExponentOverflow)?;
            let split = a.cells() as usize;
            let sides = cells_in(&b.lens[1..]);
            if a.cells().saturating_mul(sides) <= FEW_PRODUCTS && !a.is_unknown() && !b.is_unknown()
            {
                return builder.written_product(&a, &b, &Kind::Number(Repr::Float, dim));
            }
            builder.routine_on(subject, &[&a, &b], vec![("", lens, dim)], move |cells| {
                Some(
                    Matrix::new(inner as usize, &cells[..split])
                        .times(&Matrix::new(sides as usize, &cells[split..]))
                        .cells,
                )
            })
        })
    }

    /// In the order of [`Matrix::times`].
    fn written_product(&mut self, a: &Array, b: &Array, kind: &Kind) -> Checked {
        let left = self.spelled_out(&a.value)?;
        let right = self.spelled_out(&b.value)?;
        let poison = self.poison_of(&Value::Vector([left.clone(), right.clone()].into()));
        let sides = cells_in(&b.lens[1..]) as usize;
        let left = left.scalars();
        let right = right.scalars();
        let zero = self.float(0.0);
        let shaped = |cells: Vec<Value>, array: &Array| {
            if array.lens.len() == 2 {
                Value::Vector(cells.into())
            } else {
                cells[0].clone()
            }
        };
        let rows = left.chunks(b.lens[0] as usize).map(|row| {
            let cells = (0..sides).map(|side| {
                let sum = row.iter().zip(right[side..].iter().step_by(sides)).fold(
                    zero,
                    |sum, (x, y)| {
                        let product = self.op2(Prim::FMul, x.value, y.value);
                        self.op2(Prim::FAdd, sum, product)
                    },
                );
                Scalar {
                    poison,
                    ..Scalar::new(kind.clone(), sum)
                }
                .into()
            });
            shaped(cells.collect(), b)
        });
        Ok(shaped(rows.collect(), a))
    }

    pub fn transpose(&mut self, subject: &str, matrix: &Value) -> Checked {
        self.by_row(std::slice::from_ref(matrix), &mut |builder, cells| {
            let lens = builder.array(&cells[0], &[2], subject)?.lens;
            let matrix = &cells[0];
            let column = |builder: &mut Builder, index| {
                builder.each_element(matrix, &mut |builder, row| builder.element(row, index))
            };
            let first = builder.element(matrix, flux_logical::ExprId::ZERO)?;
            if let Value::Vector(_) = first {
                let written = (0..lens[1] as i64).map(|index| {
                    let index = builder.int(index);
                    column(builder, index)
                });
                return Ok(Value::Vector(written.collect::<Checked<_>>()?));
            }
            let (binder, index) = builder.fresh_index();
            Ok(Value::Sequence(Rc::new(Sequence {
                len: lens[1],
                index: binder,
                element: column(builder, index)?,
            })))
        })
    }

    pub(crate) fn trace(&mut self, subject: &str, matrix: &Value) -> Checked {
        self.by_row(std::slice::from_ref(matrix), &mut |builder, cells| {
            let matrix = builder.array(&cells[0], &[2], subject)?;
            require_square(&matrix, subject)?;
            let on_diagonal = |builder: &mut Builder, index| {
                builder
                    .element(&cells[0], index)
                    .and_then(|row| builder.element(&row, index))
            };
            if let Value::Sequence(_) = cells[0] {
                let (binder, index) = builder.fresh_index();
                let diagonal = Sequence {
                    len: matrix.lens[0],
                    index: binder,
                    element: on_diagonal(builder, index)?,
                };
                return builder.sum_within_cells(&Value::Sequence(Rc::new(diagonal)));
            }
            let first = on_diagonal(builder, flux_logical::ExprId::ZERO)?;
            (1..matrix.lens[0] as i64).try_fold(first, |sum, index| {
                let index = builder.int(index);
                on_diagonal(builder, index)
                    .and_then(|cell| builder.arithmetic(Arithmetic::Add, &sum, &cell))
            })
        })
    }

    /// A row for each live row, and then rows of `na` up to the capacity. A column of vectors gives a column for each element.
    pub(crate) fn matrix_of(&mut self, table: &Table, columns: &Fields) -> Checked {
        let mut cells = Vec::new();
        for column in columns.values() {
            let cell = self.cell_for(&table.scope, column)?;
            cells.extend(if cell.vector_len().is_some() {
                self.elements(&cell)?.to_vec()
            } else {
                vec![cell]
            });
        }
        let row = self
            .vector(&cells)
            .map_err(|failure| failure.advise(Advice::ConvertMatrixColumns))?;
        self.array(&row, &[1], "`toMat`")?;
        let (binder, index) = self.fresh_index();
        let element = self.value_in_row(
            &Value::column(table.scope, row),
            &Scalar::new(Kind::INT, index).into(),
        )?;
        let rows = Sequence {
            len: table.scope.capacity.rows(),
            index: binder,
            element: element.cell().clone(),
        };
        Ok(Value::at(element.level(), Value::Sequence(Rc::new(rows))))
    }

    /// That statistic of each pair of columns.
    pub(crate) fn pair_matrix(&mut self, moment: Moment, subject: &str, table: &Table) -> Checked {
        let column = |name: &flux_kinds::Name| {
            let column = table.column(name)?;
            let help = |failure: Failure| failure.advise(Advice::LeaveOut { name });
            self.float_operand(column.cell(), subject)
                .map(|_| column)
                .map_err(help)
        };
        let columns = table
            .fields
            .keys()
            .map(column)
            .collect::<Checked<Vec<_>>>()?;
        let mut rows = Vec::<Vec<Value>>::new();
        if columns.len().pow(2) as u64 > super::MAX_PARTS {
            return Err(LimitError::MatrixColumns {
                subject,
                limit: super::MAX_PARTS.isqrt(),
            }
            .into());
        }
        for (at, own) in columns.iter().enumerate() {
            let mut row = Vec::from_iter(rows.iter().map(|earlier| earlier[at].clone()));
            for other in &columns[at..] {
                row.push(self.reduce(
                    Reduction::Moment(moment),
                    subject,
                    &[own.clone(), other.clone()],
                )?);
            }
            rows.push(row);
        }
        let matrix = rows
            .iter()
            .map(|row| self.vector(row))
            .collect::<Checked<Vec<_>>>()
            .and_then(|rows| self.vector(&rows));
        matrix.map_err(|failure| failure.advise(Advice::UseCorrMatrix))
    }
}
