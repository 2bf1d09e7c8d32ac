//! Checks the number of a call's arguments.

use flux_ir::Code;
use flux_typeck::builder::{Checked, Failure};
use std::ops::RangeInclusive;

pub fn check_count(name: &str, given: usize, allowed: &RangeInclusive<usize>) -> Checked<()> {
    let wanted = match (*allowed.start(), *allowed.end()) {
        _ if allowed.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, most) if least == most => format!("{least} arguments"),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) => format!("{least} or {most} arguments"),
    };
    Err(Failure::new(
        Code::ErrArg,
        format!("`{name}` takes {wanted}, not {given}"),
    ))
}
