//! The discrete Fourier transform of any length, and convolution.
//!
//! Invariant: the order of every operation is frozen. `docs/numerics.md` names each method.

use std::f64::consts::FRAC_PI_4;
use std::ops::{Add, Mul, Sub};

/// A stage costs its radix for each point, so a length with a larger prime factor goes through a convolution.
const LARGEST_RADIX: usize = 31;

#[derive(Clone, Copy, Default)]
pub struct Complex(pub f64, pub f64);

impl Add for Complex {
    type Output = Complex;
    fn add(self, other: Complex) -> Complex {
        Complex(self.0 + other.0, self.1 + other.1)
    }
}

impl Sub for Complex {
    type Output = Complex;
    fn sub(self, other: Complex) -> Complex {
        Complex(self.0 - other.0, self.1 - other.1)
    }
}

impl Mul for Complex {
    type Output = Complex;
    fn mul(self, other: Complex) -> Complex {
        Complex(
            self.0 * other.0 - self.1 * other.1,
            self.0 * other.1 + self.1 * other.0,
        )
    }
}

impl Complex {
    fn conjugate(self) -> Complex {
        Complex(self.0, -self.1)
    }
}

/// `step` of `steps` clockwise round the unit circle. The angle is folded into an eighth exactly, so the axes are exact.
fn root(step: usize, steps: usize) -> Complex {
    let eighth = 8 * step / steps;
    let rest = 8 * step % steps;
    let (sin, cos) = libm::sincos(
        FRAC_PI_4
            * ((if eighth.is_multiple_of(2) {
                rest
            } else {
                steps - rest
            }) as f64
                / steps as f64),
    );
    let (x, y) = if matches!(eighth, 1 | 2 | 5 | 6) {
        (sin, cos)
    } else {
        (cos, sin)
    };
    Complex(
        if (2..6).contains(&eighth) { -x } else { x },
        if eighth < 4 { -y } else { y },
    )
}

fn roots(steps: usize) -> Vec<Complex> {
    let mut roots = Vec::with_capacity(steps);
    for step in 0..steps {
        roots.push(if 2 * step > steps {
            Complex::conjugate(roots[steps - step])
        } else {
            root(step, steps)
        });
    }
    roots
}

/// Fours first, and then the primes in order. `None` if one is too large.
fn radices(mut len: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    while len > 1 {
        let radix = [4]
            .into_iter()
            .chain(2..=LARGEST_RADIX)
            .find(|&radix| len.is_multiple_of(radix))?;
        radices.push(radix);
        len /= radix;
    }
    Some(radices)
}

/// Stockham's stages, which sort as they go.
fn stages(points: &mut Vec<Complex>, radices: &[usize], roots: &[Complex]) {
    let len = points.len();
    let mut stride = 1;
    let mut next = vec![Complex::default(); points.len()];
    for &radix in radices {
        let part = len / radix;
        let turns = Vec::from_iter(
            (0..radix * radix).map(|at| roots[at / radix * (at % radix) % radix * (len / radix)]),
        );
        for (start, out) in (0..part)
            .step_by(stride)
            .zip(next.chunks_mut(radix * stride))
        {
            for offset in 0..stride {
                let point = |leg: usize| points[start + offset + leg * part];
                let mut put = |leg: usize, sum: Complex| {
                    out[leg * stride + offset] = sum * roots[leg * start]
                };
                if radix == 4 {
                    let [even, odd] = [point(0) + point(2), point(1) + point(3)];
                    let across = point(1) - point(3);
                    let down = point(0) - point(2);
                    let turned = Complex(across.1, -across.0);
                    [even + odd, down + turned, even - odd, down - turned]
                        .into_iter()
                        .enumerate()
                        .for_each(|(leg, sum)| put(leg, sum));
                } else {
                    for (leg, turns) in turns.chunks(radix).enumerate() {
                        put(
                            leg,
                            (1..radix)
                                .fold(point(0), |sum, other| sum + point(other) * turns[other]),
                        );
                    }
                }
            }
        }
        std::mem::swap(points, &mut next);
        stride *= radix;
    }
}

fn padded_len(len: usize) -> usize {
    (2 * len - 1).next_power_of_two()
}

/// Bluestein's: the transform as a convolution with a chirp, at a length that is a power of two.
fn by_convolution(points: &mut [Complex]) {
    let len = points.len();
    let padded = padded_len(points.len());
    let radices = radices(padded).expect("two is a radix");
    let roots = roots(padded);
    let chirp: Vec<Complex> = (0..len as u128)
        .map(|at| root((at * at % (2 * len as u128)) as usize, 2 * len))
        .collect();
    let mut signal = vec![Complex::default(); padded];
    let mut filter = vec![Complex::default(); padded];
    for (at, &turn) in chirp.iter().enumerate() {
        signal[at] = points[at] * turn;
        (filter[at], filter[(padded - at) % padded]) = (turn.conjugate(), turn.conjugate());
    }
    [&mut signal, &mut filter]
        .into_iter()
        .for_each(|side| stages(side, &radices, &roots));
    signal
        .iter_mut()
        .zip(filter)
        .for_each(|(own, other)| *own = (*own * other).conjugate());
    stages(&mut signal, &radices, &roots);
    for ((point, sum), turn) in points.iter_mut().zip(signal).zip(chirp) {
        *point = Complex(sum.0 / padded as f64, -sum.1 / padded as f64) * turn;
    }
}

/// The most floats that a transform of `len` points holds. Unless it `is_exact`, that covers every shorter length too.
pub fn scratch_floats(len: u64, is_exact: bool) -> u64 {
    let len = len.clamp(1, 1 << 56) as usize;
    let points = if is_exact && radices(len).is_some() {
        3 * len
    } else {
        2 * len + 4 * padded_len(len)
    };
    2 * (points + LARGEST_RADIX * LARGEST_RADIX + 64) as u64
}

/// Appends each point's real part and then its imaginary part. Only the inverse is scaled. One point that is not finite spoils all.
pub fn transform(mut points: Vec<Complex>, is_inverse: bool, out: &mut Vec<f64>) {
    let (sign, divisor) = if is_inverse {
        (-1.0, points.len() as f64)
    } else {
        (1.0, 1.0)
    };
    points.iter_mut().for_each(|point| point.1 *= sign);
    match radices(points.len()) {
        _ if points
            .iter()
            .any(|point| !point.0.is_finite() || !point.1.is_finite()) =>
        {
            points.fill(Complex(f64::NAN, f64::NAN))
        }
        Some(radices) => {
            let roots = roots(points.len());
            stages(&mut points, &radices, &roots);
        }
        None => by_convolution(&mut points),
    }
    // Adding zero keeps a zero positive.
    out.extend(
        points
            .iter()
            .flat_map(|point| [point.0 / divisor + 0.0, sign * point.1 / divisor + 0.0]),
    );
}

/// Every overlap of the two. Each result adds its products by ascending place in `signal`.
pub fn convolve(signal: &[f64], taps: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; signal.len() + taps.len() - 1];
    for (at, value) in signal.iter().enumerate() {
        sums[at..]
            .iter_mut()
            .zip(taps)
            .for_each(|(sum, tap)| *sum += value * tap);
    }
    sums
}
