//! QR by Householder's reflections, and least squares.

use super::{Matrix, RANK_TOLERANCE, add_scaled, dot, multiply, norm};

/// `1 - weight · v · vᵀ`, where `v` is `direction`.
pub(super) struct Reflection {
    pub direction: Vec<f64>,
    pub weight: f64,
    /// The first cell of the vector that it was made for, once the others are zero.
    pub image: f64,
}

impl Reflection {
    pub fn onto_first_axis(x: &[f64]) -> Reflection {
        let image = -norm(x).copysign(x[0]);
        let mut direction = x.to_vec();
        if x[1..].iter().all(|&cell| cell == 0.0) {
            return Reflection {
                direction,
                weight: 0.0,
                image: x[0],
            };
        }
        direction.iter_mut().for_each(|cell| *cell /= x[0] - image);
        direction[0] = 1.0;
        Reflection {
            direction,
            weight: (image - x[0]) / image,
            image,
        }
    }

    /// To the last cells of `x`.
    pub fn apply(&self, x: &mut [f64]) {
        let start = x.len() - self.direction.len();
        if self.weight != 0.0 {
            let along = dot(&self.direction, &x[start..]);
            add_scaled(&mut x[start..], -self.weight * along, &self.direction);
        }
    }
}

/// The transpose of `q`, and `r`, for the matrix that has these columns.
pub(super) fn qr_of_columns(mut columns: Matrix) -> [Matrix; 2] {
    let height = columns.columns;
    let width = columns.rows();
    let rank = height.min(width);
    let mut reflections = Vec::new();
    for step in 0..rank {
        let reflection = Reflection::onto_first_axis(&columns[step][step..]);
        columns[step][step] = reflection.image;
        (step + 1..width).for_each(|later| reflection.apply(&mut columns[later]));
        reflections.push(reflection);
    }
    let mut r = Matrix::from_fn(rank, width, |row, column| {
        if column < row {
            0.0
        } else {
            columns[column][row]
        }
    });
    let mut q = Matrix::identity(rank, height);
    for axis in 0..rank {
        reflections[..=axis]
            .iter()
            .rev()
            .for_each(|reflection| reflection.apply(&mut q[axis]));
        let sign = if r[axis][axis] < 0.0 { -1.0 } else { 1.0 };
        [&mut q[axis], &mut r[axis]]
            .into_iter()
            .for_each(|cells| multiply(cells, sign));
    }
    [q, r]
}

/// The thin `q` and `r`, whose diagonal is not negative.
pub fn qr(a: &Matrix) -> [Matrix; 2] {
    let [q, r] = qr_of_columns(a.transposed());
    [q.transposed(), r]
}

/// The `x` that brings `a · x` nearest to `b`, and of several the shortest. `None` unless `a` has full rank.
pub fn least_squares(a: &Matrix, b: &Matrix) -> Option<Matrix> {
    let is_tall = a.rows() >= a.columns;
    let columns = if is_tall { a.transposed() } else { a.clone() };
    let norms: Vec<f64> = (0..columns.rows())
        .map(|column| norm(&columns[column]))
        .collect();
    let [q, r] = qr_of_columns(columns);
    norms
        .iter()
        .enumerate()
        .all(|(at, norm)| r[at][at] > RANK_TOLERANCE * norm)
        .then_some(())?;
    if is_tall {
        let mut x = q.times(b);
        r.back_substitute(&mut x);
        return Some(x);
    }
    let mut y = b.clone();
    for row in 0..y.rows() {
        (0..row).for_each(|earlier| y.eliminate(row, r[earlier][row], earlier));
        y[row].iter_mut().for_each(|cell| *cell /= r[row][row]);
    }
    Some(q.transposed().times(&y))
}
