//! Variance and its family: Welford's recurrence along rows, and Chan's merge of two parts for windows.

use super::along::Along;
use super::arithmetic::exponent_overflow;
use super::{Builder, Checked};
use crate::value::Scalar;
use flux_ir::{NodeId, Prim};
use flux_kinds::{Dim, Kind, Repr};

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
    /// Of one column: its mean and then its sums of powers. Of two: both means, the sum of
    /// products, and then each sum of squares.
    fn lane_count(self) -> usize {
        match self {
            Moment::Variance(_) | Moment::Stdev(_) => 2,
            Moment::Skew | Moment::Cov(_) => 3,
            Moment::Kurtosis => 4,
            Moment::Corr => 5,
        }
    }

    fn is_of_two(self) -> bool {
        matches!(self, Moment::Cov(_) | Moment::Corr)
    }
}

impl Builder {
    pub(super) fn moment_of(
        &mut self,
        moment: Moment,
        along: Along,
        known: NodeId,
        operands: &[Scalar],
    ) -> Checked<Scalar> {
        let zero = self.float(0.0);
        let (mut step, vars) = self.begin_step(&vec![zero; 1 + moment.lane_count()]);
        let lane = |at: usize| vars.get(at).copied().unwrap_or(zero);
        let (seen, mean, x) = (lane(0), lane(1), operands[0].value);
        let n = formula!(self, (seen + 1.0));
        let d = formula!(self, (x - mean));
        let step_of_mean = formula!(self, (d / n));
        let next_mean = formula!(self, (mean + step_of_mean));
        let square = formula!(self, (d * (x - next_mean)));
        step.nexts = if moment.is_of_two() {
            let (mean_y, products, squares_x, squares_y, y) =
                (lane(2), lane(3), lane(4), lane(5), operands[1].value);
            let next_mean_y = formula!(self, (mean_y + ((y - mean_y) / n)));
            vec![
                n,
                next_mean,
                next_mean_y,
                formula!(self, (products + (d * (y - next_mean_y)))),
                formula!(self, (squares_x + square)),
                formula!(self, (squares_y + ((y - mean_y) * (y - next_mean_y)))),
            ]
        } else {
            let (m2, m3, m4, e) = (lane(2), lane(3), lane(4), step_of_mean);
            let fourth = formula!(
                self,
                (((square * (e * e)) * (((n * n) - (3.0 * n)) + 3.0)) + ((6.0 * (e * e)) * m2))
            );
            vec![
                n,
                next_mean,
                formula!(self, (m2 + square)),
                formula!(self, (m3 + (((square * e) * (n - 2.0)) - ((3.0 * e) * m2)))),
                formula!(self, (m4 + (fourth - ((4.0 * e) * m3)))),
            ]
        };
        step.nexts.truncate(vars.len());
        let (lanes, _) = self.fold_step(along, known, step);
        self.finish_moment(moment, lanes[0], &lanes[1..], operands)
    }

    /// The lanes of a part that holds one row. A NaN reaches every lane, so holes need no lane of their own.
    pub(super) fn moment_element(&mut self, moment: Moment, operands: &[Scalar]) -> Vec<NodeId> {
        let (x, y) = (operands[0].value, operands[operands.len() - 1].value);
        let mut lanes: Vec<NodeId> = operands.iter().map(|operand| operand.value).collect();
        let zero_or_nan = if x == y {
            formula!(self, (x - x))
        } else {
            formula!(self, ((x - x) + (y - y)))
        };
        lanes.resize(moment.lane_count(), zero_or_nan);
        lanes
    }

    /// `a` and `b` are the lanes of the older and newer part, which hold `na` and `nb` rows.
    pub(super) fn merge_moments(
        &mut self,
        moment: Moment,
        a: &[NodeId],
        b: &[NodeId],
        [na, nb]: [NodeId; 2],
    ) -> Vec<NodeId> {
        let lane = |part: &[NodeId], at: usize| part.get(at).copied().unwrap_or(part[0]);
        let [a0, a1, a2, a3, a4] = std::array::from_fn(|at| lane(a, at));
        let [b0, b1, b2, b3, b4] = std::array::from_fn(|at| lane(b, at));
        let n = formula!(self, (na + nb));
        let wb = formula!(self, (nb / n));
        let weight = formula!(self, (na * wb));
        let d = formula!(self, (b0 - a0));
        let mean = formula!(self, (a0 + (d * wb)));
        let square = formula!(self, ((d * d) * weight));
        let mut merged = if moment.is_of_two() {
            let dy = formula!(self, (b1 - a1));
            vec![
                mean,
                formula!(self, (a1 + (dy * wb))),
                formula!(self, ((a2 + b2) + ((d * dy) * weight))),
                formula!(self, ((a3 + b3) + square)),
                formula!(self, ((a4 + b4) + ((dy * dy) * weight))),
            ]
        } else {
            let wa = formula!(self, (na / n));
            let third = formula!(
                self,
                (((square * d) * (wa - wb)) + ((3.0 * d) * ((wa * b1) - (wb * a1))))
            );
            let own = formula!(
                self,
                ((square * (d * d)) * (((wa * wa) - (wa * wb)) + (wb * wb)))
            );
            let from_squares = formula!(
                self,
                ((6.0 * (d * d)) * (((wa * wa) * b1) + ((wb * wb) * a1)))
            );
            let from_cubes = formula!(self, ((4.0 * d) * ((wa * b2) - (wb * a2))));
            vec![
                mean,
                formula!(self, ((a1 + b1) + square)),
                formula!(self, ((a2 + b2) + third)),
                formula!(self, ((a3 + b3) + ((own + from_squares) + from_cubes))),
            ]
        };
        merged.truncate(moment.lane_count());
        merged
    }

    pub(super) fn finish_moment(
        &mut self,
        moment: Moment,
        n: NodeId,
        lanes: &[NodeId],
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
        let (x, y) = (spread(&operands[0]), spread(&operands[operands.len() - 1]));
        let (value, dim) = match moment {
            Moment::Variance(ddof) | Moment::Stdev(ddof) | Moment::Cov(ddof) => {
                let (sum, ddof) = (
                    if moment.is_of_two() { l2 } else { l1 },
                    self.float(ddof as f64),
                );
                let (average, enough) = (
                    formula!(self, (sum / (n - ddof))),
                    self.op2(Prim::FLt, ddof, n),
                );
                let average = self.select(enough, average, NodeId::NAN);
                match moment {
                    Moment::Stdev(_) => (self.op1(Prim::Sqrt, average), x),
                    _ => (average, x.product(&y).ok_or_else(exponent_overflow)?),
                }
            }
            Moment::Corr => {
                let (root_x, root_y) = (self.op1(Prim::Sqrt, l3), self.op1(Prim::Sqrt, l4));
                // One root is exact where the two sums are equal, but their product can leave the range of floats.
                let (product, least, most) = (
                    formula!(self, (l3 * l4)),
                    self.float(f64::MIN_POSITIVE),
                    self.float(f64::INFINITY),
                );
                let in_range = [
                    self.op2(Prim::FLt, least, product),
                    self.op2(Prim::FLt, product, most),
                ];
                let (in_range, root, roots) = (
                    self.all(in_range),
                    self.op1(Prim::Sqrt, product),
                    formula!(self, (root_x * root_y)),
                );
                let scale = self.select(in_range, root, roots);
                let (corr, one, minus_one) = (
                    formula!(self, (l2 / scale)),
                    self.float(1.0),
                    self.float(-1.0),
                );
                // Rounding can land a hair outside the range.
                let corr = self.op2(Prim::Lesser, one, corr);
                (self.op2(Prim::Greater, minus_one, corr), Dim::NONE)
            }
            Moment::Skew => {
                let (root_n, root_m2) = (self.op1(Prim::Sqrt, n), self.op1(Prim::Sqrt, l1));
                (formula!(self, ((root_n * l2) / (l1 * root_m2))), Dim::NONE)
            }
            Moment::Kurtosis => (formula!(self, (((n * l3) / (l1 * l1)) - 3.0)), Dim::NONE),
        };
        Ok(Scalar::new(Kind::Number(Repr::Float, dim), value))
    }
}
