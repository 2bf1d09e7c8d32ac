//! Cholesky's factor, row by row.

use super::{Matrix, dot};

/// The lower `l` for which `l · lᵀ` is the matrix. `None` unless that is symmetric and positive definite.
pub fn cholesky(a: &Matrix) -> Option<Matrix> {
    let size = a.columns;
    let mut l = a
        .is_symmetric()
        .then(|| Matrix::from_fn(size, size, |_, _| 0.0))?;
    for row in 0..size {
        for column in 0..row {
            l[row][column] =
                (a[row][column] - dot(&l[row][..column], &l[column])) / l[column][column];
        }
        let rest = a[row][row] - dot(&l[row][..row], &l[row]);
        l[row][row] =
            (rest > size as f64 * f64::EPSILON * a[row][row].abs()).then(|| rest.sqrt())?;
    }
    Some(l)
}
