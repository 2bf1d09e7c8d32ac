//! The symmetric eigenproblem: reflections down to three diagonals, and then QR steps with Wilkinson's shift.

use super::qr::Reflection;
use super::{Matrix, add_scaled, dot, leading_sign, multiply, scale_of};

/// A value takes two or three.
const MAX_STEPS_FOR_EACH_VALUE: usize = 30;

/// `axes · a · axesᵀ`, which has only these diagonals.
struct Tridiagonal {
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    axes: Matrix,
}

impl Tridiagonal {
    fn of(mut a: Matrix) -> Tridiagonal {
        let size = a.columns;
        let mut beside = Vec::new();
        let mut axes = Matrix::identity(size, size);
        for start in 1..size {
            let Reflection {
                direction: v,
                weight,
                image,
            } = Reflection::onto_first_axis(&a[start - 1][start..]);
            beside.push(image);
            let mut w: Vec<f64> = (start..size)
                .map(|row| weight * dot(&a[row][start..], &v))
                .collect();
            let along = dot(&w, &v);
            add_scaled(&mut w, -0.5 * weight * along, &v);
            let mut mixed = vec![0.0; size];
            for (at, row) in (start..size).enumerate() {
                let cells = a[row][start..].iter_mut().zip(v.iter().zip(&w));
                cells.for_each(|(cell, (other_v, other_w))| {
                    *cell -= v[at] * other_w + w[at] * other_v
                });
                add_scaled(&mut mixed, v[at], &axes[row]);
            }
            (start..size)
                .zip(&v)
                .for_each(|(row, v)| add_scaled(&mut axes[row], -weight * v, &mixed));
        }
        Tridiagonal {
            diagonal: (0..size).map(|at| a[at][at]).collect(),
            beside,
            axes,
        }
    }

    /// Whether the rows `at` and `at + 1` no longer touch.
    fn splits(&self, at: usize) -> bool {
        let neighbours = self.diagonal[at].abs() + self.diagonal[at + 1].abs();
        self.beside[at].abs() <= f64::EPSILON * neighbours.max(f64::EPSILON)
    }

    /// Chases a bulge from the row `first` to the row `last`.
    fn step(&mut self, first: usize, last: usize) {
        let Tridiagonal {
            diagonal,
            beside,
            axes,
        } = self;
        let half_gap = (diagonal[last - 1] - diagonal[last]) / 2.0;
        let corner = beside[last - 1];
        let shift = diagonal[last]
            - corner * corner / (half_gap + libm::hypot(half_gap, corner).copysign(half_gap));
        let mut lead = diagonal[first] - shift;
        let mut bulge = beside[first];
        for at in first..last {
            let length = libm::hypot(lead, bulge);
            let (cos, sin) = if length == 0.0 {
                (1.0, 0.0)
            } else {
                (lead / length, bulge / length)
            };
            if at > first {
                beside[at - 1] = length;
            }
            let upper = diagonal[at];
            let lower = diagonal[at + 1];
            let between = beside[at];
            let moved = sin * (sin * (lower - upper) + 2.0 * cos * between);
            (diagonal[at], diagonal[at + 1]) = (upper + moved, lower - moved);
            beside[at] = cos * sin * (lower - upper) + (cos * cos - sin * sin) * between;
            if at + 1 < last {
                (lead, bulge) = (beside[at], sin * beside[at + 1]);
                beside[at + 1] *= cos;
            }
            axes.rotate(at, at + 1, cos, sin);
        }
    }
}

/// The values, ascending, and their vectors as columns. `None` unless the matrix is symmetric.
pub fn eigh(a: &Matrix) -> Option<(Vec<f64>, Matrix)> {
    let size = a.columns;
    let scale = scale_of(&a.cells);
    let lower = Matrix::from_fn(size, size, |row, column| {
        a[row.max(column)][row.min(column)] / scale
    });
    let mut problem = a.is_symmetric().then(|| Tridiagonal::of(lower))?;
    let mut steps = 0..MAX_STEPS_FOR_EACH_VALUE * size;
    for last in (1..size).rev() {
        while !problem.splits(last - 1) {
            steps.next()?;
            problem.step(
                (0..last)
                    .rfind(|&at| problem.splits(at))
                    .map_or(0, |at| at + 1),
                last,
            );
        }
    }
    let mut order = Vec::from_iter(0..size);
    order.sort_by(|&a, &b| problem.diagonal[a].total_cmp(&problem.diagonal[b]));
    let mut vectors = problem.axes.reordered(&order);
    for vector in vectors.cells.chunks_mut(size) {
        multiply(vector, leading_sign(vector));
    }
    Some((
        order
            .iter()
            .map(|&at| problem.diagonal[at] * scale)
            .collect(),
        vectors.transposed(),
    ))
}
