//! The float formulas that `docs/determinism.md` pins. Each operation stands in the order that gives the same bits.

use flux_logical::Moments;

/// The rounded sum, and what the rounding lost.
pub fn two_sum(a: f64, b: f64) -> [f64; 2] {
    let sum = a + b;
    let b_part = sum - a;
    [sum, (a - (sum - b_part)) + (b - b_part)]
}

/// Welford's updates over the pairs. It gives the sums, and then the count.
pub fn of_rows(moments: Moments, pairs: impl Iterator<Item = [f64; 2]>) -> Vec<f64> {
    let [
        mut n,
        mut mean,
        mut mean_y,
        mut products,
        mut m2,
        mut m3,
        mut m4,
        mut m2_y,
    ] = [0.0; 8];
    for [x, y] in pairs {
        n += 1.0;
        let d = x - mean;
        let dy = y - mean_y;
        let e = d / n;
        mean += e;
        mean_y += dy / n;
        let square = d * (x - mean);
        m4 += square * (e * e) * (n * n - 3.0 * n + 3.0) + 6.0 * (e * e) * m2 - 4.0 * e * m3;
        m3 += square * e * (n - 2.0) - 3.0 * e * m2;
        m2 += square;
        products += d * (y - mean_y);
        m2_y += dy * (y - mean_y);
    }
    let sums = if moments.is_of_two() {
        [mean, mean_y, products, m2, m2_y]
    } else {
        [mean, m2, m3, m4, 0.0]
    };
    [&sums[..moments.lanes()], &[n]].concat()
}

/// The five sums of one row.
pub fn of_one(moments: Moments, x: f64, y: f64) -> Vec<f64> {
    let zero = if x.is_finite() && y.is_finite() {
        0.0
    } else {
        f64::NAN
    };
    vec![
        x,
        if moments.is_of_two() { y } else { zero },
        zero,
        zero,
        zero,
    ]
}

/// The sums of an older part `a` of `na` rows, and a newer one `b` of `nb`.
pub fn merged(moments: Moments, a: &[f64], b: &[f64], [na, nb]: [f64; 2]) -> Vec<f64> {
    let wa = na / (na + nb);
    let wb = nb / (na + nb);
    let weight = na * wb;
    let d = b[0] - a[0];
    let mean = a[0] + d * wb;
    let square = d * d * weight;
    if moments.is_of_two() {
        let dy = b[1] - a[1];
        return vec![
            mean,
            a[1] + dy * wb,
            a[2] + b[2] + d * dy * weight,
            a[3] + b[3] + square,
            a[4] + b[4] + dy * dy * weight,
        ];
    }
    let third = square * d * (wa - wb) + 3.0 * d * (wa * b[1] - wb * a[1]);
    let fourth = square * (d * d) * (wa * wa - wa * wb + wb * wb)
        + 6.0 * (d * d) * (wa * wa * b[1] + wb * wb * a[1])
        + 4.0 * d * (wa * b[2] - wb * a[2]);
    vec![
        mean,
        a[1] + b[1] + square,
        a[2] + b[2] + third,
        a[3] + b[3] + fourth,
    ]
}
