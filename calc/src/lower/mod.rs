//! Lowers a script by running it on nodes in place of values: calls are inlined, loops are unrolled, and both arms of a choice are taken.
//!
//! Invariant: every primitive is total, so a row goes on past its first fault, and what it then computes is dropped.

mod basic;
mod compare;
mod convert;
mod expression;
mod math;
mod operators;
mod paths;
mod recursion;
mod statement;
mod strings;
mod tables;
mod value;

pub use compare::{equal, less_by_type};
pub use convert::whole_float;
pub use value::{Type, Value};

use crate::lua::ast::{Function, Script};
use crate::lua::unsupported::refusal;
use flux_ir::{Code, Diagnostic, Span};
use flux_logical::ExprId;
use flux_typeck::builder::Builder;
use paths::{Frame, Slot};
use std::collections::BTreeMap;
use std::rc::Rc;
use value::{Builtin, Library};

const MAX_STEPS: usize = 400_000;
const MAX_NODES: usize = 400_000;

/// The tables that a script is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Record {
    Row,
    Prev,
    State,
}

/// Gives a record's entry as it stands before the script runs.
pub type Reader<'a> = dyn FnMut(&mut Builder, Record, &str) -> Value + 'a;

/// A Lua error.
pub struct Fault {
    pub when: ExprId,
    pub at: Span,
    pub message: String,
}

pub struct Lowered {
    pub result: Value,
    /// The first that holds is the one that happened.
    pub faults: Vec<Fault>,
    /// The keys of `state` that it uses, as it leaves them.
    pub state: BTreeMap<String, Value>,
    /// How many strings it builds in a row.
    pub strings_built: usize,
}

/// Why a path does not reach the next statement.
enum Stop {
    Failed,
    /// By `return` or `break`.
    Jumped,
    Refused(Box<Diagnostic>),
}

type Flow<T> = Result<T, Stop>;

/// The locals in scope, innermost first.
type Scope<'s> = Option<Rc<Local<'s>>>;

struct Local<'s> {
    name: &'s str,
    slot: Slot,
    outer: Scope<'s>,
}

impl Drop for Local<'_> {
    /// A block can have more locals than the stack has room for drops.
    fn drop(&mut self) {
        while let Some(mut outer) = self.outer.take().and_then(Rc::into_inner) {
            self.outer = outer.outer.take();
        }
    }
}

/// How many slots and tables the top level made. They would outlive a row, so they are constant from then on.
#[derive(Clone, Copy)]
struct Loaded {
    slots: usize,
    tables: usize,
}

struct Machine<'s, 'r> {
    b: &'r mut Builder,
    read: &'r mut Reader<'r>,
    /// The expression that faults and refusals point at.
    at: Span,
    steps_left: usize,
    node_limit: usize,
    scope: Scope<'s>,
    globals: BTreeMap<&'s str, Slot>,
    slots: Vec<Value>,
    /// Each write, with the value that it replaced.
    journal: Vec<(Slot, Value)>,
    tables: Vec<BTreeMap<tables::Key, Slot>>,
    closures: Vec<(&'s Function, Scope<'s>)>,
    state: BTreeMap<String, Slot>,
    loaded: Option<Loaded>,
    frame: Frame,
    running: Vec<recursion::Call>,
    faults: Vec<Fault>,
    strings_built: usize,
}

pub fn lower<'r>(
    b: &'r mut Builder,
    script: &Script,
    event: Value,
    read: &'r mut Reader<'r>,
) -> Result<Lowered, Diagnostic> {
    let mut machine = Machine {
        at: b.at,
        steps_left: MAX_STEPS,
        node_limit: b.node_count() + MAX_NODES,
        b,
        read,
        scope: None,
        globals: BTreeMap::new(),
        slots: Vec::new(),
        journal: Vec::new(),
        tables: Vec::new(),
        closures: Vec::new(),
        state: BTreeMap::new(),
        loaded: None,
        frame: Frame::new(ExprId::TRUE, 0),
        running: Vec::new(),
        faults: Vec::new(),
        strings_built: 0,
    };
    let arguments = vec![
        Value::plain(Type::Record(Record::Row)),
        Value::plain(Type::Record(Record::Prev)),
        event,
    ];
    let result = match machine
        .load(script)
        .and_then(|compute| machine.call(&compute, arguments))
    {
        Ok(results) => machine.first(results),
        Err(Stop::Refused(reason)) => return Err(*reason),
        Err(_) => Value::nil(),
    };
    let Machine {
        faults,
        state,
        slots,
        strings_built,
        ..
    } = machine;
    let state = state
        .into_iter()
        .map(|(key, slot)| (key, slots[slot].clone()))
        .collect();
    Ok(Lowered {
        result,
        faults,
        state,
        strings_built,
    })
}

fn given_global(name: &str) -> Type {
    match name {
        "math" => Type::Library(Library::Math),
        "string" => Type::Library(Library::String),
        "state" => Type::Record(Record::State),
        "tonumber" => Type::Builtin(Builtin::ToNumber),
        "tostring" => Type::Builtin(Builtin::ToString),
        "type" => Type::Builtin(Builtin::Type),
        _ => Type::Unset,
    }
}

impl<'s> Machine<'s, '_> {
    /// Runs the top level, and gives `compute`.
    fn load(&mut self, script: &'s Script) -> Flow<Value> {
        for name in &script.globals {
            let slot = self.new_slot(Value::plain(given_global(name)));
            self.globals.insert(name, slot);
        }
        self.closures.push((&script.chunk, None));
        let results = self.enter(self.closures.len() - 1, Vec::new());
        if let Some(Fault { at, message, .. }) = self.faults.pop() {
            self.at = at;
            return Err(self.refuse(
                Code::ErrKind,
                message,
                "this fails before any row: correct the top level",
            ));
        }
        let compute = self.first(results?);
        if !matches!(compute.only(), Some(Type::Closure(_))) {
            let fix = "write `function compute(row, prev, event) … end`";
            return Err(Stop::Refused(
                Diagnostic::new(Code::ErrKind, "`compute` is not a function")
                    .help(fix)
                    .into(),
            ));
        }
        // A global that is still unset lasts for one row, so it moves past the constant slots.
        self.loaded = Some(Loaded {
            slots: self.slots.len(),
            tables: self.tables.len(),
        });
        for (name, slot) in self.globals.clone() {
            if self.slots[slot].only() == Some(Type::Unset) {
                let slot = self.new_slot(Value::plain(Type::Unset));
                self.globals.insert(name, slot);
            }
        }
        Ok(compute)
    }

    fn refuse(&self, code: Code, message: impl Into<String>, fix: &str) -> Stop {
        Stop::Refused(Box::new(refusal(code, self.at, message, fix)))
    }

    fn spend(&mut self, steps: usize) -> Flow<()> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        if self.steps_left > 0 && self.b.node_count() < self.node_limit {
            return Ok(());
        }
        let message =
            "the script is too long once its loops are unrolled and its helpers are inlined";
        Err(self.refuse(
            Code::ErrLimit,
            message,
            "shorten its loops, or keep a running value in `state`",
        ))
    }

    /// Gives the nodes' place back afterwards, and makes room for the recursion.
    fn within<T>(&mut self, at: Span, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = std::mem::replace(&mut self.at, at);
        let lowered = self
            .spend(1)
            .and_then(|()| stacker::maybe_grow(256 << 10, 4 << 20, || lower(self)));
        self.at = outer;
        lowered
    }
}
