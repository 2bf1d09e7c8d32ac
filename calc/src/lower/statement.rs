//! Blocks, variables and loops.

use super::machine::{Flow, Local, Machine, Slot, Stop};
use super::value::{Record, Type, Value, given_global};
use crate::datum::Datum;
use crate::lua::ast::{Block, Expression, Form, Statement};
use flux_ir::{Code, Scalars};
use flux_logical::ExprId;
use std::rc::Rc;

pub const KEEP_IN_STATE: &str = "declare it `local` inside the function, or keep it in `state`";

impl<'s> Machine<'s, '_> {
    pub(super) fn block(&mut self, block: &'s Block) -> Flow<()> {
        self.scoped(&[], Vec::new(), block)
    }

    fn scoped(&mut self, names: &'s [String], values: Vec<Value>, block: &'s Block) -> Flow<()> {
        let outer = self.scope.clone();
        self.declare(names, values);
        let flow = self.within(self.at, |machine| {
            block
                .iter()
                .try_for_each(|statement| machine.statement(statement))
        });
        self.scope = outer;
        flow
    }

    pub(super) fn declare(&mut self, names: &'s [String], values: Vec<Value>) {
        let mut values = values.into_iter();
        for name in names {
            let value = self.first(values.next());
            let slot = self.new_slot(value);
            self.scope = Some(Rc::new(Local {
                name,
                slot,
                outer: self.scope.take(),
            }));
        }
    }

    fn statement(&mut self, statement: &'s Statement) -> Flow<()> {
        match statement {
            Statement::Local(names, values) => {
                self.list(values).map(|values| self.declare(names, values))
            }
            Statement::LocalFunction(name, function) => {
                self.declare(std::slice::from_ref(name), Vec::new());
                self.value(function)
                    .and_then(|function| self.set_variable(name, function))
            }
            Statement::Assign(targets, values) => self.assign(targets, values),
            Statement::Call(call) => self.values(call).map(drop),
            Statement::Do(block) => self.block(block),
            Statement::If(condition, then, otherwise) => {
                let holds = self.value(condition)?.is_truthy(self.b);
                let arm = |holds| if holds { then } else { otherwise };
                self.branch(holds, &mut |machine, holds| {
                    machine.block(arm(holds)).map(|()| Vec::new())
                })
                .map(drop)
            }
            Statement::For(name, bounds, body) => {
                self.within(bounds[1].at, |machine| machine.count(name, bounds, body))
            }
            Statement::ForEach(names, table, body) => self.within(table.at, |machine| {
                let table = machine.value(table)?;
                machine.in_loop(|machine| machine.for_each(names, &table, body))
            }),
            Statement::Return(values) => self
                .list(values)
                .and_then(|values| self.jump_out_of_call(values)),
            Statement::Break => self.jump_out_of_loop(),
        }
    }

    fn assign(&mut self, targets: &'s [Expression], values: &'s [Expression]) -> Flow<()> {
        let mut entries = Vec::new();
        for target in targets {
            if let Form::Index(table, key) = &target.form {
                entries.push((self.value(table)?, self.value(key)?));
            }
        }
        let values = self.list(values)?;
        // Lua stores the last one first.
        targets
            .iter()
            .enumerate()
            .rev()
            .try_for_each(|(at, target)| {
                let value = self.first(values.get(at).cloned());
                self.within(target.at, |machine| match &target.form {
                    Form::Name(name) => machine.set_variable(name, value),
                    _ => entries.pop().map_or(Ok(()), |(table, key)| {
                        machine.set_entry(&table, &key, &value)
                    }),
                })
            })
    }

    fn slot_of(&self, name: &str) -> Option<Slot> {
        let mut locals =
            std::iter::successors(self.scope.as_deref(), |local| local.outer.as_deref());
        locals
            .find(|local| local.name == name)
            .map(|local| local.slot)
            .or(self.globals.get(name).copied())
    }

    pub(super) fn variable(&mut self, name: &str) -> Flow<Value> {
        let value = self
            .slot_of(name)
            .map_or(Value::plain(given_global(name)), |slot| {
                self.slots[slot].clone()
            });
        if self.loaded.is_none() && value.only() == Some(Type::Unset) {
            return Ok(Value::nil());
        }
        if self.reached(value.when(Type::Unset)) != ExprId::FALSE {
            let message = format!("the global `{name}` may be read before this row sets it");
            return Err(self.refuse(Code::ErrName, message, KEEP_IN_STATE));
        }
        Ok(value.narrowed(|ty| ty != Type::Unset))
    }

    fn set_variable(&mut self, name: &str, value: Value) -> Flow<()> {
        let slot = self
            .slot_of(name)
            .expect("the parser lists every global that is assigned");
        let is_state = self.globals.get("state") == Some(&slot);
        if is_state && value.only() != Some(Type::Record(Record::State)) {
            return Err(self.refuse(
                Code::ErrKind,
                "`state` cannot be replaced",
                "set its keys, as in `state.n = nil`",
            ));
        }
        if !is_state && self.loaded.is_some_and(|loaded| slot < loaded.slots) {
            let message =
                format!("`{name}` cannot change here, because all rows and entities share it");
            return Err(self.refuse(Code::ErrName, message, KEEP_IN_STATE));
        }
        self.write(slot, value);
        Ok(())
    }

    fn count(&mut self, name: &'s String, bounds: &'s [Expression], body: &'s Block) -> Flow<()> {
        let mut numbers = vec![Datum::Int(1); 3];
        for (number, bound) in numbers.iter_mut().zip(bounds) {
            *number = self.within(bound.at, |machine| match machine.value(bound)?.as_constant(machine.b) {
                Some(number @ (Datum::Int(_) | Datum::Float(_))) => Ok(number),
                _ => {
                    let message = "a `for` needs constant numbers as its bounds, so that it is sure to end";
                    Err(machine.refuse(
                        Code::ErrUnbounded,
                        message,
                        "count to a constant, and leave early with `break`",
                    ))
                }
            })?;
        }
        if as_float(&numbers[2]) == 0.0 {
            return Err(self.refuse(
                Code::ErrUnbounded,
                "the step of this `for` is zero",
                "give it another step",
            ));
        }
        self.in_loop(|machine| {
            counted(&numbers[0], &numbers[1], &numbers[2]).try_for_each(|number| {
                let number = Value::constant(machine.b, &number);
                machine.scoped(std::slice::from_ref(name), vec![number], body)
            })
        })
    }

    fn for_each(&mut self, names: &'s [String], table: &Value, body: &'s Block) -> Flow<()> {
        (1..).try_for_each(|index| {
            let index = Value::new(Type::Int, self.b.int(index));
            let element = self.entry(table, &index)?;
            self.branch(
                element.when(Type::Nil),
                &mut |machine, is_past_end| match is_past_end {
                    true => machine.jump_out_of_loop().and(Err(Stop::Jumped)),
                    false => Ok(Vec::new()),
                },
            )?;
            self.scoped(
                names,
                vec![index, element.narrowed(|ty| ty != Type::Nil)],
                body,
            )
        })
    }
}

fn as_float(number: &Datum) -> f64 {
    match *number {
        Datum::Int(int) => int as f64,
        Datum::Float(float) => float,
        _ => f64::NAN,
    }
}

/// The values of a numeric `for`. They are integers if the first value and the step are.
fn counted(first: &Datum, last: &Datum, step: &Datum) -> Box<dyn Iterator<Item = Datum>> {
    let limit = as_float(last);
    let stride = as_float(step);
    if let (&Datum::Int(first), &Datum::Int(step)) = (first, step) {
        let last = match *last {
            Datum::Int(last) => i128::from(last),
            _ if limit.is_nan() => i128::MIN,
            _ => {
                (if step > 0 {
                    limit.floor()
                } else {
                    limit.ceil()
                }) as i128
            }
        };
        let is_within = move |int: &i64| {
            if step > 0 {
                i128::from(*int) <= last
            } else {
                i128::from(*int) >= last
            }
        };
        return Box::new(
            std::iter::successors(Some(first), move |int| int.checked_add(step))
                .take_while(is_within)
                .map(Datum::Int),
        );
    }
    let is_within = move |x: &f64| {
        if stride > 0.0 {
            *x <= limit
        } else {
            *x >= limit
        }
    };
    // The first test asks whether to skip the loop, so a NaN gets one trip.
    let first = Some(as_float(first)).filter(|x| is_within(x) || x.is_nan() || limit.is_nan());
    Box::new(
        std::iter::successors(first, move |x| Some(x + stride).filter(is_within)).map(Datum::Float),
    )
}
