//! One entry of the table of functions: its name, its parameters and how it is computed.

use super::call::Call;
use super::operand::Outcome;
use crate::formula::plan::Measure;
use crate::tagged::{Lowering, Tagged};
use flux_ir::{Code, Diagnostic};
use std::hash::{Hash, Hasher};

const MAX_ARGUMENTS: usize = 255;

#[derive(Clone, Copy)]
pub enum Body {
    /// Nodes of the graph.
    Graph(fn(&mut Lowering, &[Tagged]) -> Tagged),
    /// A routine that the graph calls.
    Routine(fn(&mut Call<'_>) -> Outcome),
    /// The same, but it may give a range.
    Reference(fn(&mut Call<'_>) -> Outcome),
    Geometry(Measure),
}

pub enum Takes {
    Value,
    /// Or an array, or one value.
    Range,
}

pub struct Function {
    pub name: &'static str,
    /// `v` takes a value and `r` a range. Those after `|` are optional, and those after `*` come once or more.
    pub parameters: &'static str,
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

pub const fn graph(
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

pub const fn routine(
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

    pub fn check_count(&self, count: usize) -> Result<(), Diagnostic> {
        let (required, mark, rest) = self.parts();
        let least = required.len();
        let more = rest.len();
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
