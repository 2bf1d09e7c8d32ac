//! Gaussian elimination with partial pivoting.

use super::{Matrix, add_scaled};

/// The rows `order` of a square matrix are `l · u`.
pub struct Lu {
    /// `l` below the diagonal, and `u` from there on.
    both: Matrix,
    order: Vec<usize>,
    sign: f64,
}

impl Lu {
    pub fn of(mut both: Matrix) -> Lu {
        let size = both.columns;
        let mut order = Vec::from_iter(0..both.columns);
        let mut sign = 1.0;
        for step in 0..size {
            let larger = |best: usize, row: usize| {
                if both[row][step].abs() > both[best][step].abs() {
                    row
                } else {
                    best
                }
            };
            let pivot = (step..size).fold(step, larger);
            if pivot != step {
                let [own, other] = both.two_rows(step, pivot);
                own.swap_with_slice(other);
                order.swap(step, pivot);
                sign = -sign;
            }
            for row in (step + 1..size).take(if both[step][step] == 0.0 { 0 } else { size }) {
                let [pivot, row] = both.two_rows(step, row);
                let factor = row[step] / pivot[step];
                row[step] = factor;
                add_scaled(&mut row[step + 1..], -factor, &pivot[step + 1..]);
            }
        }
        Lu { both, order, sign }
    }

    /// Whether a pivot is no more than the rounding of what was subtracted to make it. No scaling of rows or columns changes that.
    fn is_singular(&self) -> bool {
        let both = &self.both;
        let slack = self.both.columns as f64 * f64::EPSILON;
        let subtracted = |step: usize| {
            (0..step).fold(0.0, |sum, earlier| {
                sum + (both[step][earlier] * both[earlier][step]).abs()
            })
        };
        (0..both.columns).any(|step| both[step][step].abs() <= slack * subtracted(step))
    }

    /// `p`, `l` and `u`, whose product is the matrix.
    pub fn factors(&self) -> [Matrix; 3] {
        let both = &self.both;
        let size = self.both.columns;
        [
            Matrix::from_fn(size, size, |row, column| {
                f64::from(self.order[column] == row)
            }),
            Matrix::from_fn(size, size, |row, column| {
                if column < row {
                    both[row][column]
                } else {
                    f64::from(row == column)
                }
            }),
            Matrix::from_fn(size, size, |row, column| {
                if column < row { 0.0 } else { both[row][column] }
            }),
        ]
    }

    pub fn determinant(&self) -> f64 {
        if self.is_singular() {
            return 0.0;
        }
        // The exponents add up apart, so that only the result itself can leave the range of floats.
        let (mantissa, exponent) =
            (0..self.both.columns).fold((self.sign, 0i32), |(product, exponent), step| {
                let (mantissa, own) = libm::frexp(product * self.both[step][step]);
                (mantissa, exponent.saturating_add(own))
            });
        libm::scalbn(mantissa, exponent)
    }

    pub fn solve(&self, b: &Matrix) -> Option<Matrix> {
        let mut x = (!self.is_singular()).then(|| b.reordered(&self.order))?;
        for row in 0..x.rows() {
            (0..row).for_each(|earlier| x.eliminate(row, self.both[row][earlier], earlier));
        }
        self.both.back_substitute(&mut x);
        Some(x)
    }
}
