//! The table of functions. An operator is one too.

mod call;
mod criteria;
mod dates;
mod finance;
mod function;
mod logic;
mod lookup;
mod math;
mod number_format;
mod operand;
mod operators;
mod statistics;
mod tally;
mod text;
mod view;
mod wildcard;

pub use call::{Call, fetch};
use flux_io::workbook::Style;
use flux_ir::{Code, Diagnostic};
pub use function::{Body, Function, Takes};
pub use operand::{Operand, Outcome};
pub use tally::Tally;
pub use view::View;

pub fn all() -> impl Iterator<Item = &'static Function> {
    let tables = [
        operators::ALL,
        logic::ALL,
        math::ALL,
        statistics::ALL,
        criteria::ALL,
        lookup::ALL,
        text::ALL,
        dates::ALL,
        finance::ALL,
    ];
    tables.into_iter().flatten()
}

pub fn named(name: &str, count: usize) -> Result<&'static Function, Diagnostic> {
    if let Some(function) = all().find(|function| function.name == name) {
        return function.check_count(count).map(|()| function);
    }
    let nearest = all()
        .map(|function| (strsim::osa_distance(function.name, name), function.name))
        .min();
    let help = match (name, nearest) {
        ("TODAY" | "NOW" | "RAND" | "RANDBETWEEN", _) => {
            "it would change from run to run: put the value in a cell".to_owned()
        }
        ("OFFSET" | "INDIRECT", _) => {
            "what it reads is not known beforehand: use `INDEX` on a range".to_owned()
        }
        (_, Some((1, near))) if near.len() > 2 => format!("did you mean `{near}`?"),
        _ => "the manual's page on the spreadsheet lists the functions".to_owned(),
    };
    Err(Diagnostic::new(
        Code::ErrName,
        format!("the function `{name}` is not supported"),
    )
    .help(help))
}

pub fn style_of(name: &str) -> Style {
    match name {
        "DATE" | "DATEVALUE" | "EDATE" | "EOMONTH" => Style::Date,
        "TIME" => Style::Span,
        _ => Style::General,
    }
}
