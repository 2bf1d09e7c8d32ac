//! The singular value decomposition, by Jacobi's rotations of one side.

use super::qr::qr_of_columns;
use super::{Matrix, leading_sign, multiply, norm, scale_of};

/// It takes about ten.
const MAX_SWEEPS: usize = 60;

/// The turn that makes two vectors orthogonal, unless they are already.
fn turn(a: &[f64], b: &[f64]) -> Option<(f64, f64)> {
    let sums =
        |(aa, bb, ab): (f64, f64, f64), (a, b): (&f64, &f64)| (aa + a * a, bb + b * b, ab + a * b);
    let (aa, bb, ab) = a.iter().zip(b).fold((0.0, 0.0, 0.0), sums);
    // What is left of a dependent vector is noise, and would never settle.
    let is_noise = aa.min(bb) <= f64::EPSILON * f64::EPSILON * aa.max(bb).max(f64::EPSILON);
    if is_noise || ab.abs() <= f64::EPSILON * (a.len() as f64 * aa * bb).sqrt() {
        return None;
    }
    let cotangent = (aa - bb) / (2.0 * ab);
    let tangent = 1.0 / (cotangent + libm::hypot(cotangent, 1.0).copysign(cotangent));
    let cos = 1.0 / (1.0 + tangent * tangent).sqrt();
    Some((cos, cos * tangent))
}

/// The thin `u`, the values in descending order, and `vᵀ`.
pub fn svd(a: &Matrix) -> Option<(Matrix, Vec<f64>, Matrix)> {
    let is_tall = a.rows() >= a.columns;
    let scale = scale_of(&a.cells);
    let mut long = if is_tall { a.transposed() } else { a.clone() };
    multiply(&mut long.cells, 1.0 / scale);
    let count = long.rows();
    let mut short = Matrix::identity(long.rows(), long.rows());
    (0..MAX_SWEEPS).find(|_| {
        let mut is_settled = true;
        for (first, second) in
            (0..count).flat_map(|first| (first + 1..count).map(move |second| (first, second)))
        {
            if let Some((cos, sin)) = turn(&long[first], &long[second]) {
                [&mut long, &mut short]
                    .into_iter()
                    .for_each(|side| side.rotate(first, second, cos, sin));
                is_settled = false;
            }
        }
        is_settled
    })?;
    let norms = Vec::from_iter((0..count).map(|at| norm(&long[at])));
    let mut order = Vec::from_iter(0..count);
    order.sort_by(|&a, &b| norms[b].total_cmp(&norms[a]));
    // QR gives unit vectors even where a value is zero.
    let [long, _] = qr_of_columns(long.reordered(&order));
    let short = short.reordered(&order);
    let (mut u, mut vt) = if is_tall {
        (long, short)
    } else {
        (short, long)
    };
    for at in 0..count {
        let sign = leading_sign(&vt[at]);
        [&mut u[at], &mut vt[at]]
            .into_iter()
            .for_each(|vector| multiply(vector, sign));
    }
    Some((
        u.transposed(),
        order.iter().map(|&at| norms[at] * scale).collect(),
        vt,
    ))
}
