//! Variance and its family, from the sums about the mean that a reduction or a window gives.

use super::{Builder, Checked};
use crate::error::LimitError;
use crate::value::Scalar;
use flux_ir::{Prim, Scalars, formula};
use flux_kinds::{Dim, Kind, Repr};
use flux_logical::{ExprId, Moments, Reduction};

/// The number is `ddof`.
#[derive(Clone, Copy)]
pub enum Moment {
    Variance(u64),
    Stdev(u64),
    Cov(u64),
    Corr,
    Skew,
    Kurtosis,
}

impl Moment {
    pub(super) fn moments(self) -> Moments {
        match self {
            Moment::Variance(_) | Moment::Stdev(_) => Moments::Second,
            Moment::Skew => Moments::Third,
            Moment::Kurtosis => Moments::Fourth,
            Moment::Cov(_) => Moments::Covariance,
            Moment::Corr => Moments::Correlation,
        }
    }

    /// The reduction that gives the sums which it needs.
    pub(super) fn sums(self, operands: &[Scalar]) -> Reduction {
        Reduction::Moments {
            moments: self.moments(),
            x: operands[0].value,
            y: operands[operands.len() - 1].value,
        }
    }
}

impl Builder {
    pub(super) fn finish_moment(
        &mut self,
        moment: Moment,
        n: ExprId,
        lanes: &[ExprId],
        operands: &[Scalar],
    ) -> Checked<Scalar> {
        let [_, l1, l2, l3, l4] = std::array::from_fn(|at| lanes.get(at).copied().unwrap_or(n));
        let spread = |operand: &Scalar| {
            if let Kind::Number(_, dim) = &operand.kind {
                dim.spread()
            } else {
                Dim::NONE
            }
        };
        let x = spread(&operands[0]);
        let y = spread(&operands[operands.len() - 1]);
        let (value, dim) = match moment {
            Moment::Variance(ddof) | Moment::Stdev(ddof) | Moment::Cov(ddof) => {
                let sum = if moment.moments().is_of_two() { l2 } else { l1 };
                let ddof = self.float(ddof as f64);
                let average = formula!(self, (sum / (n - ddof)));
                let enough = self.op2(Prim::FLt, ddof, n);
                let average = self.select(enough, average, ExprId::NAN);
                match moment {
                    Moment::Stdev(_) => (self.op1(Prim::Sqrt, average), x),
                    _ => (average, x.product(&y).ok_or(LimitError::ExponentOverflow)?),
                }
            }
            Moment::Corr => {
                let root_x = self.op1(Prim::Sqrt, l3);
                let root_y = self.op1(Prim::Sqrt, l4);
                // One root is exact where the two sums are equal, but their product can leave the range of floats.
                let product = formula!(self, (l3 * l4));
                let least = self.float(f64::MIN_POSITIVE);
                let most = self.float(f64::INFINITY);
                let in_range = [
                    self.op2(Prim::FLt, least, product),
                    self.op2(Prim::FLt, product, most),
                ];
                let in_range = self.all(in_range);
                let root = self.op1(Prim::Sqrt, product);
                let roots = formula!(self, (root_x * root_y));
                let scale = self.select(in_range, root, roots);
                let corr = formula!(self, (l2 / scale));
                let one = self.float(1.0);
                let minus_one = self.float(-1.0);
                // Rounding can land a hair outside the range.
                let corr = self.op2(Prim::Lesser, one, corr);
                (self.op2(Prim::Greater, minus_one, corr), Dim::NONE)
            }
            Moment::Skew => {
                let root_n = self.op1(Prim::Sqrt, n);
                let root_m2 = self.op1(Prim::Sqrt, l1);
                (formula!(self, ((root_n * l2) / (l1 * root_m2))), Dim::NONE)
            }
            Moment::Kurtosis => (formula!(self, (((n * l3) / (l1 * l1)) - 3.0)), Dim::NONE),
        };
        Ok(Scalar::new(Kind::Number(Repr::Float, dim), value))
    }
}
