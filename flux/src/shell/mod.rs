//! What `fluxc` needs for its REPL and its `doc` command. Any release may change it.

mod reference;
mod session;
mod typing;

pub use reference::{Example, Function, Section, library, markdown, reference};
pub use session::{Entered, Session};
pub use typing::{highlight, is_blank, is_unfinished};
