//! Random numbers as pure functions of a counter and a seed, by Philox4x32-10. `docs/numerics.md` states each recipe.

mod ahead;

pub use ahead::normal;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};
use std::sync::LazyLock;

const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

const LAYERS: usize = 256;
/// Where the ziggurat's tail starts, so that all its layers have one area.
const TAIL: f64 = 3.654_152_885_361_009;

/// The third word of a counter, so that one seed serves all three independently.
#[derive(Clone, Copy)]
enum Stream {
    Uniform,
    Normal,
    Integer,
}

#[inline(always)]
pub fn philox(mut block: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..ROUNDS {
        let first = MULTIPLIERS[0] * u64::from(block[0]);
        let second = MULTIPLIERS[1] * u64::from(block[2]);
        block = [
            (second >> 32) as u32 ^ block[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ block[3] ^ key[1],
            first as u32,
        ];
        key = [
            key[0].wrapping_add(KEY_STEPS[0]),
            key[1].wrapping_add(KEY_STEPS[1]),
        ];
    }
    block
}

#[inline(always)]
fn draw(counter: i64, seed: i64, stream: Stream, attempt: u32) -> [u64; 2] {
    let block = [
        counter as u32,
        (counter >> 32) as u32,
        stream as u32,
        attempt,
    ];
    let [a, b, c, d] = philox(block, [seed as u32, (seed >> 32) as u32]).map(u64::from);
    [b << 32 | a, d << 32 | c]
}

/// Strictly between 0 and 1, from the top 52 bits.
#[inline(always)]
fn fraction(bits: u64) -> f64 {
    ((bits >> 12) as i64 as f64 + 0.5) * f64::EPSILON
}

pub fn uniform(counter: i64, seed: i64) -> f64 {
    fraction(draw(counter, seed, Stream::Uniform, 0)[0])
}

/// From 0 to `end - 1`, and 0 if there is no such number.
pub fn integer(counter: i64, end: i64, seed: i64) -> i64 {
    let [low, high] = draw(counter, seed, Stream::Integer, 0).map(u128::from);
    ((high << 64 | low) % end.max(1) as u128) as i64
}

fn bell(x: f64) -> f64 {
    libm::exp(-0.5 * x * x)
}

/// Each layer's width, from the base up. The base is as wide as it would be with its tail folded in.
static WIDTHS: LazyLock<[f64; LAYERS + 1]> = LazyLock::new(|| {
    let area = TAIL * bell(TAIL) + FRAC_PI_2.sqrt() * libm::erfc(TAIL * FRAC_1_SQRT_2);
    let mut widths = [0.0; LAYERS + 1];
    (widths[0], widths[1]) = (area / bell(TAIL), TAIL);
    (2..LAYERS).for_each(|layer| {
        widths[layer] =
            (-2.0 * libm::log(area / widths[layer - 1] + bell(widths[layer - 1]))).sqrt()
    });
    widths
});

/// A layer, and a size within its width.
#[inline(always)]
fn candidate(bits: u64, widths: &[f64; LAYERS + 1]) -> (usize, f64) {
    let layer = bits as usize % LAYERS;
    (layer, fraction(bits) * widths[layer])
}

#[inline(always)]
fn with_sign(size: f64, bits: u64) -> f64 {
    f64::from_bits(size.to_bits() | bits >> 8 << 63)
}

/// By Marsaglia and Tsang's ziggurat. One draw in a hundred needs more than a product and a comparison.
fn lone_normal(counter: i64, seed: i64) -> f64 {
    let widths = &*WIDTHS;
    let mut attempt = 0u32;
    loop {
        let [bits, more] = draw(counter, seed, Stream::Normal, attempt);
        let (layer, size) = candidate(bits, widths);
        let signed = |size: f64| with_sign(size, bits);
        if size < widths[layer + 1] {
            return signed(size);
        }
        if layer == 0 {
            let beyond = libm::erfc(TAIL * FRAC_1_SQRT_2) / 2.0;
            return signed(-crate::math::norm_inv(fraction(more) * beyond));
        }
        let floor = bell(widths[layer]);
        let ceiling = bell(widths[layer + 1]);
        if floor + fraction(more) * (ceiling - floor) < bell(size) {
            return signed(size);
        }
        attempt = attempt.wrapping_add(1);
    }
}
