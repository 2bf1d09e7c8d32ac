// Exact rounding and division, to the places and in the mode that you choose.
// Each takes decimals, `int`s and constants, also in columns. An `f64` needs `.as(decimal(p))` first.
// `places` is a constant. The modes `HalfEven` and `HalfUp` go to the nearest value, and send a tie to the
// even digit or away from zero. `Down` goes toward zero and `Up` away from it. `Floor` goes to the lower
// value and `Ceiling` to the higher. A result of over 38 digits is `ErrOverflow`.

/// `x` as a decimal with `places` digits after the point.
/// The dimension stays.
///
/// > rescale(2.665.as(decimal(3)), 2)
/// "2.66"
///
/// > rescale(2.665.as(decimal(3)), 2, mode: HalfUp)
/// "2.67"
// Built in: rescale(x, places, mode = HalfEven)

/// `a / b` as a decimal with `places` digits after the point, rounded only once.
/// It is `na` where `b` is zero.
///
/// > divide(100.as(decimal(2)), 3, 2, mode: Up)
/// "33.34"
// Built in: divide(a, b, places, mode = HalfEven)
