//! The table of functions. An operator is one too.

mod call;
mod criteria;
mod dates;
mod finance;
mod logic;
mod lookup;
mod math;
mod number_format;
mod operators;
mod statistics;
mod text;
mod view;
mod wildcard;

use crate::lower::{Lowering, Tagged};
pub use call::{Call, Operand, Outcome};
use flux_io::workbook::Style;
use flux_ir::{Code, Diagnostic};
pub use lookup::fetch;
pub use operators::comparison;
pub use statistics::Tally;
use std::hash::{Hash, Hasher};
pub use view::{Array, View};

const MAX_ARGUMENTS: usize = 255;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Row,
    Column,
    Rows,
    Columns,
}

#[derive(Clone, Copy)]
pub enum Body {
    /// Nodes of the graph.
    Graph(fn(&mut Lowering, &[Tagged]) -> Tagged),
    /// A routine that the graph calls.
    Routine(fn(&mut Call<'_>) -> Outcome),
    /// The same, but it may give a range.
    Reference(fn(&mut Call<'_>) -> Outcome),
    Place(Measure),
}

pub enum Takes {
    Value,
    /// Or an array, or one value.
    Range,
}

pub struct Function {
    pub name: &'static str,
    /// `v` takes a value and `r` a range. Those after `|` are optional, and those after `*` come once or more.
    parameters: &'static str,
    pub body: Body,
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

const fn graph(
    name: &'static str,
    parameters: &'static str,
    build: fn(&mut Lowering, &[Tagged]) -> Tagged,
) -> Function {
    Function {
        name,
        parameters,
        body: Body::Graph(build),
    }
}

const fn routine(
    name: &'static str,
    parameters: &'static str,
    run: fn(&mut Call<'_>) -> Outcome,
) -> Function {
    Function {
        name,
        parameters,
        body: Body::Routine(run),
    }
}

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

impl Function {
    /// The required parameters, the mark after them, and the rest.
    fn parts(&self) -> (&[u8], Option<u8>, &[u8]) {
        let all = self.parameters.as_bytes();
        self.parameters
            .find(['|', '*'])
            .map_or((all, None, &[]), |at| {
                (&all[..at], Some(all[at]), &all[at + 1..])
            })
    }

    pub fn takes(&self, at: usize) -> Takes {
        let (required, _, rest) = self.parts();
        if *required
            .get(at)
            .unwrap_or_else(|| &rest[(at - required.len()) % rest.len()])
            == b'v'
        {
            Takes::Value
        } else {
            Takes::Range
        }
    }

    fn check_count(&self, count: usize) -> Result<(), Diagnostic> {
        let (required, mark, rest) = self.parts();
        let (least, more) = (required.len(), rest.len());
        let (fits, wanted) = match mark {
            None => (count == least, format!("{least}")),
            Some(b'|') => (
                (least..=least + more).contains(&count),
                format!("{least} to {}", least + more),
            ),
            _ => (
                (least + more..=MAX_ARGUMENTS).contains(&count)
                    && (count - least).is_multiple_of(more),
                format!(
                    "{}, {}, … up to {MAX_ARGUMENTS}",
                    least + more,
                    least + 2 * more
                ),
            ),
        };
        let noun = if wanted == "1" {
            "argument"
        } else {
            "arguments"
        };
        if fits {
            Ok(())
        } else {
            Err(Diagnostic::new(
                Code::ErrArg,
                format!("`{}` takes {wanted} {noun}, not {count}", self.name),
            ))
        }
    }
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
