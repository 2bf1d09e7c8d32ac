//! Rough nanoseconds for one row. Only their ratios matter.

/// Decoding a few columns of a file.
pub const READ: f64 = 8.0;

/// Testing a key against a key filter.
pub const LOOK_UP: f64 = 2.0;

/// Finding a row's matches, and passing its columns on.
pub const JOIN: f64 = 8.0;

/// Putting a row in a hash table, which threads must take turns at.
pub const STORE: f64 = 30.0;

/// Adding its key to one more hash table.
pub const INDEX: f64 = 12.0;

/// Storing one of its cells, and fetching it back.
pub const CELL: f64 = 6.0;

/// Calling a routine, such as one on text.
pub const CALL: f64 = 25.0;

/// Counting a row towards the fan-out of its key, or keeping its position.
pub const COUNT: f64 = 6.0;

pub const SORT: f64 = 80.0;
