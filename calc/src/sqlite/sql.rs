//! Quotes names for the SQL that this module builds as text.

/// A name as an identifier in SQL.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
