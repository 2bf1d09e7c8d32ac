// Random numbers that replay exactly.
// Each is a pure function of an `int` counter `i` and a seed, so give every draw a counter of its own, such
// as `rowIndex()`. The three kinds of draw are independent of each other. They are not for secrets.

/// One block of Philox4x32-10: four 32-bit words, from a counter of four and a key of two.
///
/// > rand.philox([0, 0, 0, 0], [0, 0])
/// [1713891541,3781805453,3159862348,2600524760]
// Built in: rand.philox(counter, key)

/// A number spread evenly between 0 and 1.
///
/// > rand.uniform(range(3), seed: 7).round(4)
/// [0.7502,0.7953,0.0085]
// Built in: rand.uniform(i, seed)

/// A normally distributed number, with mean 0 and deviation 1.
///
/// > rand.normal(range(3), seed: 7).round(4)
/// [-0.2452,-0.5496,0.7545]
// Built in: rand.normal(i, seed)

/// An `int` spread evenly from 0 to `n - 1`.
///
/// > rand.integer(range(5), 6, seed: 7)
/// [3,1,1,1,1]
// Built in: rand.integer(i, n, seed)
