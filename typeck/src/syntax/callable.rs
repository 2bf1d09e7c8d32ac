//! Functions as values, and the key under which the outcome of a call is remembered.

use super::env::{Env, Global, Link};
use crate::value::{Table, Value};
use flux_parser::ast::Function;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// A function's text, compared by identity.
#[derive(Clone)]
pub struct Text(pub Rc<Function>);

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Callable {
    Def { def: Global, trail: Link<Global> },
    Lambda(Text, Env),
    Library(&'static str),
}

impl Callable {
    pub fn lambda(function: &Rc<Function>, env: &Env) -> Callable {
        Callable::Lambda(Text(function.clone()), env.clone())
    }
}

/// Everything that the outcome of a call depends on.
#[derive(PartialEq, Eq, Hash)]
pub struct CallKey {
    pub(super) function: Text,
    pub(super) captures: Option<Env>,
    pub(super) arguments: Vec<Option<Value>>,
    pub(super) this: Option<Rc<Table>>,
    pub(super) speculative: bool,
    pub(super) is_in_def: bool,
}
