//! Draws normal numbers a block ahead, where counters rise in even steps.
//!
//! One draw is a long chain of multiplications that each wait for the one before, so drawing a
//! block at once is faster: the chains overlap.
//!
//! Invariant: a number depends only on its counter and its seed, whichever way it was drawn.

use super::{Stream, WIDTHS, candidate, draw, lone_normal, with_sign};
use std::cell::RefCell;

const BLOCK: usize = 32;
/// How many sequences are followed at once, so that a step that draws with several seeds keeps a
/// block for each.
const RUNS: usize = 4;
/// Even steps that must be seen before a block is worth drawing.
const PROOF: u32 = 3;

#[derive(Clone, Copy)]
struct Run {
    seed: i64,
    last: i64,
    stride: i64,
    even_steps: u32,
    /// From `used` on, the numbers that follow `last`.
    ready: [f64; BLOCK],
    used: usize,
}

thread_local! {
    static OWN: RefCell<[Run; RUNS]> = const {
        RefCell::new([Run { seed: 0, last: 0, stride: 0, even_steps: 0, ready: [0.0; BLOCK], used: BLOCK }; RUNS])
    };
}

#[inline]
pub fn normal(counter: i64, seed: i64) -> f64 {
    OWN.with_borrow_mut(|runs| {
        let run = &mut runs[seed as usize % RUNS];
        let stride = counter.wrapping_sub(std::mem::replace(&mut run.last, counter));
        if (stride, seed) != (run.stride, run.seed) {
            (run.stride, run.seed, run.even_steps, run.used) = (stride, seed, 0, BLOCK);
        }
        if run.used >= BLOCK {
            if run.even_steps < PROOF {
                run.even_steps += 1;
                return lone_normal(counter, seed);
            }
            refill(run);
        }
        run.used += 1;
        run.ready[run.used - 1]
    })
}

#[inline(never)]
fn refill(run: &mut Run) {
    crate::vectorized(
        #[inline(always)]
        || fill(run),
    );
}

#[inline(always)]
fn fill(run: &mut Run) {
    let Run {
        seed, last, stride, ..
    } = *run;
    let counter = |at: usize| last.wrapping_add(stride.wrapping_mul(at as i64));
    let mut block = [0; BLOCK];
    let widths = &*WIDTHS;
    let mut next = last;
    for bits in &mut block {
        *bits = draw(next, seed, Stream::Normal, 0)[0];
        next = next.wrapping_add(stride);
    }
    for (at, (ready, bits)) in run.ready.iter_mut().zip(block).enumerate() {
        let (layer, size) = candidate(bits, widths);
        *ready = if size < widths[layer + 1] {
            with_sign(size, bits)
        } else {
            lone_normal(counter(at), seed)
        };
    }
    run.used = 0;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawing_ahead_changes_no_number() {
        for (first, stride) in [
            (0, 1),
            (5, 0),
            (-40, 3),
            (i64::MAX - 50, 1),
            (9, -252),
            (1, i64::MAX),
        ] {
            for seeds in [&[7][..], &[7, 8], &[7, 11], &[-1]] {
                for (step, &seed) in
                    (0..3000i64).flat_map(|step| seeds.iter().map(move |seed| (step, seed)))
                {
                    let counter = stride
                        .wrapping_mul(step)
                        .wrapping_add(first)
                        .wrapping_add(step / 252);
                    assert_eq!(
                        normal(counter, seed).to_bits(),
                        lone_normal(counter, seed).to_bits()
                    );
                }
            }
        }
    }
}
