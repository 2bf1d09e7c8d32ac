//! Parts a formula into its shape, which is compiled, and the cells and constants that are fed to that.

use super::error::{error_at, span};
use super::parse::Expr;
use super::plan::{Input, Measure, Plan, Source};
use super::step::Step;
use crate::address::{Axis, Reference};
use crate::functions::{self, Body, Function, Takes};
use crate::value::Value;
use flux_ir::{Code, Diagnostic};
use std::sync::Arc;

pub struct Shaper<'a> {
    pub number_of: &'a mut dyn FnMut(Vec<Step>) -> usize,
    pub reads: Vec<Reference>,
    pub computes_arrays: bool,
    pub may_spill: bool,
}

#[derive(Default)]
struct Draft {
    steps: Vec<Step>,
    inputs: Vec<Input>,
}

impl Draft {
    fn input(&mut self, input: Input) {
        self.steps.push(Step::Input {
            is_number: matches!(input, Input::Constant(Value::Number(_))),
        });
        self.inputs.push(input);
    }

    fn has_elements(&self) -> bool {
        self.inputs.iter().any(|input| match input {
            Input::Element(Source::Cells(reference))
            | Input::Geometry(Measure::Row | Measure::Column, reference) => reference.is_range(),
            other => matches!(other, Input::Element(_)),
        })
    }
}

impl Shaper<'_> {
    pub fn plan(&mut self, expr: Expr) -> Result<Plan, Diagnostic> {
        let mut draft = Draft::default();
        self.value(expr, &mut draft)?;
        self.may_spill = draft.has_elements() || draft.steps.last() == Some(&Step::Fetch);
        Ok(self.finish(draft))
    }

    fn finish(&mut self, draft: Draft) -> Plan {
        Plan {
            shape: (self.number_of)(draft.steps),
            inputs: draft.inputs,
        }
    }

    fn cells(&mut self, reference: Reference) -> Source {
        self.reads
            .extend((!self.reads.contains(&reference)).then_some(reference));
        Source::Cells(reference)
    }

    fn value(&mut self, expr: Expr, draft: &mut Draft) -> Result<(), Diagnostic> {
        match expr {
            Expr::Omitted => draft.steps.push(Step::Omitted),
            Expr::Constant(value) => draft.input(Input::Constant(value)),
            Expr::List(array) => draft.input(Input::Element(Source::List(Arc::new(array)))),
            Expr::Reference(reference) => draft.input(Input::Element(self.cells(reference))),
            Expr::Call {
                name,
                arguments,
                place,
            } => {
                let function = functions::named(&name, arguments.len())
                    .map_err(|fault| fault.at(span(place.clone())))?;
                self.call(function, arguments, place, draft)?;
                draft
                    .steps
                    .extend(matches!(function.body, Body::Reference(_)).then_some(Step::Fetch));
            }
        }
        Ok(())
    }

    fn range(&mut self, expr: Expr, draft: &mut Draft) -> Result<(), Diagnostic> {
        let mut own = Draft::default();
        match expr {
            Expr::List(array) => own.input(Input::Whole(Source::List(Arc::new(array)))),
            Expr::Reference(reference) => own.input(Input::Whole(self.cells(reference))),
            other => self.value(other, &mut own)?,
        }
        if own.has_elements() {
            self.computes_arrays = true;
            draft.input(Input::Whole(Source::Computed(Box::new(self.finish(own)))));
        } else {
            own.steps.pop_if(|step| *step == Step::Fetch);
            draft.steps.extend(own.steps);
            draft.inputs.extend(own.inputs);
        }
        Ok(())
    }

    fn call(
        &mut self,
        function: &'static Function,
        mut arguments: Vec<Expr>,
        place: std::ops::Range<usize>,
        draft: &mut Draft,
    ) -> Result<(), Diagnostic> {
        if let Body::Geometry(measure) = function.body {
            let here = [Axis {
                at: 0,
                is_fixed: false,
            }; 2];
            let reference = match arguments.pop() {
                None => Reference {
                    sheet: 0,
                    rows: here,
                    columns: here,
                },
                Some(Expr::Reference(reference)) => reference,
                Some(_) => {
                    return Err(error_at(
                        Code::ErrArg,
                        &format!("`{}` takes a reference", function.name),
                        place,
                    ));
                }
            };
            draft.input(Input::Geometry(measure, reference));
            return Ok(());
        }
        if let ("SUMIF" | "AVERAGEIF", [Expr::Reference(tested), _, Expr::Reference(summed)]) =
            (function.name, &mut arguments[..])
        {
            stretch(&mut summed.rows, tested.rows);
            stretch(&mut summed.columns, tested.columns);
        }
        let count = arguments.len();
        for (at, argument) in arguments.into_iter().enumerate() {
            match function.takes(at) {
                Takes::Value => self.value(argument, draft)?,
                Takes::Range => self.range(argument, draft)?,
            }
        }
        draft.steps.push(Step::Call(function, count));
        Ok(())
    }
}

/// `SUMIF` takes only the corner of its last range, and gives that the size of its first.
fn stretch(ends: &mut [Axis; 2], like: [Axis; 2]) {
    if like[0].is_fixed == like[1].is_fixed && ends[0].is_fixed == ends[1].is_fixed {
        let start = Axis {
            at: ends[0].at.min(ends[1].at),
            ..ends[0]
        };
        *ends = [
            start,
            Axis {
                at: start.at + (like[1].at - like[0].at).abs(),
                ..start
            },
        ];
    }
}
