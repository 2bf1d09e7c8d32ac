//! End-to-end and property tests. They are all in `tests/`, beside this file.
