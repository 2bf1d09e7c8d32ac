//! Points a diagnostic at bytes of a formula's text.

use flux_ir::{Code, Diagnostic, Span};
use std::ops::Range;

pub fn span(bytes: Range<usize>) -> Span {
    Span {
        file: 0,
        start: bytes.start as u32,
        end: bytes.end as u32,
    }
}

pub fn error_at(code: Code, message: &str, bytes: Range<usize>) -> Diagnostic {
    Diagnostic::new(code, message).at(span(bytes))
}
