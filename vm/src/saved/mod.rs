//! Turns a stream's state into bytes and back. `docs/embedding.md` states the format.

#[allow(unsafe_code, reason = "text cells are raw pointers")]
mod cells;
mod contents;
mod pieces;
mod version_1;

pub use contents::Contents;
pub use pieces::Pieces;
