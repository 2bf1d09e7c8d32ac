//! Feeds a cell's inputs to the code of its formula's shape.

use crate::address::Address;
use crate::array::Array;
use crate::formula::plan::{Input, Measure, Plan, Source};
use crate::formula::step::Step;
use crate::functions::{Operand, View};
use crate::lower::lower;
use crate::store::{Shared, Word, lock, tag};
use crate::value::{ErrorValue, Value};
use flux::front::Function;
use foldhash::HashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// A shape is interpreted until it has run this often, which takes about as long as compiling it.
const RUNS_BEFORE_NATIVE: u32 = 500;
/// Four whole columns. An array expression with more cells is `#NUM!`.
const MAX_ARRAY_CELLS: u64 = 1 << 22;

struct Shape {
    steps: Vec<Step>,
    function: Option<Function>,
    runs: u32,
}

#[derive(Default)]
pub struct Evaluator {
    pub shared: Shared,
    shapes: Vec<Shape>,
    numbers: HashMap<Vec<Step>, usize>,
    pub only_interprets: bool,
}

/// An input, once the formula's own cell is known.
enum Ready {
    Fixed(Word),
    Elements(View),
    /// The numbers of the rows, or of the columns, of an area.
    Counted(Measure, View),
}

impl Evaluator {
    pub fn number_of(&mut self, steps: Vec<Step>) -> usize {
        *self.numbers.entry(steps).or_insert_with_key(|steps| {
            self.shapes.push(Shape {
                steps: steps.clone(),
                function: None,
                runs: 0,
            });
            self.shapes.len() - 1
        })
    }

    /// All that the plan reads is up to date.
    pub fn value(&mut self, plan: &Plan, own: Address) -> Value {
        let inputs = self.ready(plan, own);
        // A range stands for its cell in the formula's own row or column, and a list for its first.
        let crossing = |view: &View| {
            let along = |own: u32, first: u32, count: u32| {
                if count == 1 || !view.is_cells() {
                    Some(0)
                } else {
                    own.checked_sub(first).filter(|at| *at < count)
                }
            };
            let area = view.area;
            along(own.row, area.first.row, area.rows)
                .zip(along(own.column, area.first.column, area.columns))
                .ok_or(ErrorValue::Value)
        };
        let value = self.run(plan.shape, &inputs, 0, crossing, |_| (0, 0));
        if value == Value::Blank {
            Value::Number(0.0)
        } else {
            value
        }
    }

    fn array(&mut self, plan: &Plan, own: Address) -> Operand {
        let mark = lock(&self.shared).handles.len();
        let inputs = self.ready(plan, own);
        let sizes = inputs.iter().filter_map(|input| match input {
            Ready::Fixed(_) => None,
            Ready::Elements(view) => Some((view.area.rows, view.area.columns)),
            Ready::Counted(measure, view) => Some(if *measure == Measure::Row {
                (view.area.rows, 1)
            } else {
                (1, view.area.columns)
            }),
        });
        let (rows, columns) = sizes.fold((1, 1), |(rows, columns), own| {
            (own.0.max(rows), own.1.max(columns))
        });
        let mut store = lock(&self.shared);
        let varying = |input: &Ready| match input {
            Ready::Fixed(_) => 1,
            Ready::Elements(view) if [1, rows].contains(&view.area.rows) => {
                view.varying_rows(&store.grid)
            }
            _ => rows,
        };
        let held_rows = inputs.iter().map(varying).max().unwrap_or(1);
        let kept = store.handles.len();
        let operand = |input: &Ready| match input {
            Ready::Fixed(word) => Some(store.operand_of(*word)),
            Ready::Elements(view) => Some(Operand::Range(view.clone())),
            Ready::Counted(..) => None,
        };
        let key = inputs
            .iter()
            .map(operand)
            .collect::<Option<Vec<_>>>()
            .and_then(|operands| store.memo.array_key(plan.shape, &operands));
        let known = store
            .memo
            .last_array
            .as_ref()
            .filter(|(last, _)| Some(last) == key.as_ref())
            .map(|(_, array)| array.clone());
        if let Some(answer) = known.or((u64::from(rows) * u64::from(columns) > MAX_ARRAY_CELLS)
            .then(|| ErrorValue::Num.into()))
        {
            store.handles.truncate(mark);
            return answer;
        }
        drop(store);
        let element = |(row, column): (u32, u32)| {
            // One row or column repeats, and a shorter range runs out.
            let along = |at: u32, count: u32| {
                if count == 1 {
                    Some(0)
                } else {
                    (at < count).then_some(at)
                }
            };
            let place = |view: &View| {
                along(row, view.area.rows)
                    .zip(along(column, view.area.columns))
                    .ok_or(ErrorValue::NotAvailable)
            };
            self.run(plan.shape, &inputs, kept, place, |view| {
                (
                    row.min(view.area.rows - 1),
                    column.min(view.area.columns - 1),
                )
            })
        };
        let values = (0..held_rows)
            .flat_map(|row| (0..columns).map(move |column| (row, column)))
            .map(element)
            .collect();
        let array = Operand::Range(View::of_array(Arc::new(Array {
            rows,
            columns,
            values,
        })));
        let mut store = lock(&self.shared);
        store.handles.truncate(mark);
        store.memo.last_array = key.map(|key| (key, array.clone()));
        array
    }

    fn ready(&mut self, plan: &Plan, own: Address) -> SmallVec<[Ready; 8]> {
        let mut ready = SmallVec::new();
        for input in &plan.inputs {
            let mut operand = |source: &Source| match source {
                Source::Cells(reference) => Operand::Range(View::of_cells(reference.from(own))),
                Source::List(array) => Operand::Range(View::of_array(array.clone())),
                Source::Computed(plan) => {
                    stacker::maybe_grow(256 << 10, 4 << 20, || self.array(plan, own))
                }
            };
            let fixed = match input {
                Input::Constant(value) => Operand::Value(value.clone()),
                Input::Whole(source) => operand(source),
                Input::Geometry(Measure::Rows, reference) => {
                    f64::from(reference.from(own).rows).into()
                }
                Input::Geometry(Measure::Columns, reference) => {
                    f64::from(reference.from(own).columns).into()
                }
                Input::Geometry(measure, reference) => {
                    ready.push(Ready::Counted(
                        *measure,
                        View::of_cells(reference.from(own)),
                    ));
                    continue;
                }
                Input::Element(source) => {
                    ready.push(Ready::Elements(operand(source).view()));
                    continue;
                }
            };
            ready.push(Ready::Fixed(lock(&self.shared).word_of(fixed)));
        }
        ready
    }

    /// It keeps only the first `kept` handles. `element` and `counted` pick a row and a column of an input.
    fn run(
        &mut self,
        shape: usize,
        inputs: &[Ready],
        kept: usize,
        element: impl Fn(&View) -> Result<(u32, u32), ErrorValue>,
        counted: impl Fn(&View) -> (u32, u32),
    ) -> Value {
        let mut store = lock(&self.shared);
        let mut words = SmallVec::<[u64; 16]>::new();
        for input in inputs {
            let word = match input {
                Ready::Fixed(word) => *word,
                Ready::Elements(view) => {
                    let value = element(view).map_or_else(Value::Error, |(row, column)| {
                        view.at(&store.grid, row, column).clone()
                    });
                    store.word_of(Operand::Value(value))
                }
                Ready::Counted(measure, view) => {
                    let (row, column) = counted(view);
                    let cell = view.area.at(row, column);
                    Word {
                        tag: tag::NUMBER,
                        number: f64::from(
                            if *measure == Measure::Row {
                                cell.row
                            } else {
                                cell.column
                            } + 1,
                        ),
                    }
                }
            };
            words.extend([word.tag as u64, word.number.to_bits()]);
        }
        drop(store);
        let shape = &mut self.shapes[shape];
        let function = shape.function.get_or_insert_with(|| {
            let (graph, results) = lower(&shape.steps, &self.shared);
            Function::new(&graph, &results)
        });
        shape.runs = shape.runs.saturating_add(1);
        if shape.runs == RUNS_BEFORE_NATIVE && !self.only_interprets {
            function.make_native();
        }
        let mut result = [0; 2];
        function.call(&words, &mut result);
        let mut store = lock(&self.shared);
        let value = store.value_of(Word {
            tag: result[0] as i64,
            number: f64::from_bits(result[1]),
        });
        store.handles.truncate(kept);
        value
    }
}
