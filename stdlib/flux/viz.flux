// Charts.
// A chart is a program's result, or a field of it. `-o chart.svg` draws it, and any other output has the table
// of its data. Axes are labelled from the columns' names and kinds. The series share one axis, so they need one
// dimension. A series is a column or an expression over `t`; give several as a list, or as a record to name them.

/// A line for each series, from left to right. It breaks at an `na`.
/// Without `x`, it runs along the column `time`, or else along the rows. Without `y`, it draws every other column of numbers.
///
/// > viz.line(table({ day: [1, 2], low: [3, 4], high: [5, 7] }), x: day, y: [low, high])
/// day,low,high
/// 1,3,5
/// 2,4,7
// Built in: viz.line(t, x:, y:, title:)

/// A dot for each row of each series.
///
/// > viz.scatter(table({ risk: [0.1, 0.2], gain: [0.04, 0.07] }), x: risk, y: gain)
/// risk,gain
/// 0.1,0.04
/// 0.2,0.07
// Built in: viz.scatter(t, x:, y:, title:)

/// A bar for each row of each series, in the rows' order. `x` names the rows, and may be text.
///
/// > viz.bars(table({ desk: ["rates", "credit"], profit: [5, -2] }), x: desk, y: profit)
/// desk,profit
/// rates,5
/// credit,-2
// Built in: viz.bars(t, x:, y:, title:)

/// How many values fall in each of `bins` equal ranges, up to 1,000. Without `bins`, they have a round width.
/// In place of `t` and `x`, you can give a column or a vector.
///
/// > viz.histogram(table({ size: [1, 2, 2] }), x: size, bins: 2)
/// size
/// 1
/// 2
/// 2
// Built in: viz.histogram(t, x?, bins:, title:)

/// A candle for each bar of a table with `time`, `open`, `high`, `low` and `close`, and a line for each overlay.
/// The candles stand side by side, so nights and weekends leave no gaps.
///
/// > viz.candles(table({ time: [@2025-03-03], open: [2], high: [4], low: [1], close: [3] }), overlay: { stop: low - 1 })
/// time,open,high,low,close,stop
/// 2025-03-03,2,4,1,3,0
// Built in: viz.candles(t, overlay:, title:)
