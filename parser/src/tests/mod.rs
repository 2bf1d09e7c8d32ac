//! Tests of the parser through its public functions.

mod errors;
mod grammar;
mod limits;

/// The printed tree on one line, with each node's children in brackets.
fn outline(module: &crate::ast::Module) -> String {
    let mut out = String::new();
    let mut depth = 0;
    for line in crate::print(module).lines() {
        let text = line.trim_start();
        let next = (line.len() - text.len()) / 2;
        if next > depth {
            out.push('(');
        } else if !out.is_empty() {
            out += &(")".repeat(depth - next) + ", ");
        }
        out += text;
        depth = next;
    }
    out + &")".repeat(depth)
}
