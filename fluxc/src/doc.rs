//! Prints the library's reference, for `fluxc doc` and the REPL's `:help`.

use crate::reply::{REJECTED, complain, print};
use flux::Code;

/// `listing` is the command that lists every name.
pub fn doc(name: Option<&str>, listing: &str) -> u8 {
    flux::shell::reference(name)
        .map(|text| print(&text))
        .unwrap_or_else(|similar| {
            let fix = similar.map_or(format!("`{listing}` lists them all"), |similar| {
                format!("did you mean `{similar}`?")
            });
            let name = name.unwrap_or_default().escape_debug();
            complain(&format!(
                "[{}] Error: the library has no `{name}`\n  Help: {fix}\n",
                Code::ErrName
            ));
            REJECTED
        })
}
