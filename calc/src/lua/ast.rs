//! The part of Lua that compiles.

use crate::datum::Datum;
use flux_ir::Span;
use std::collections::BTreeSet;

pub struct Script {
    /// Takes nothing, and returns `compute`.
    pub chunk: Function,
    /// Those that it assigns to.
    pub globals: BTreeSet<String>,
}

pub struct Function {
    pub parameters: Vec<String>,
    pub body: Block,
}

pub type Block = Vec<Statement>;

pub enum Statement {
    Local(Vec<String>, Vec<Expression>),
    LocalFunction(String, Expression),
    /// Each target is a `Name` or an `Index`.
    Assign(Vec<Expression>, Vec<Expression>),
    Call(Expression),
    Do(Block),
    If(Expression, Block, Block),
    /// The first value, the last, and perhaps the step.
    For(String, Vec<Expression>, Block),
    /// Over `ipairs` of the expression.
    ForEach(Vec<String>, Expression, Block),
    Return(Vec<Expression>),
    Break,
}

pub struct Expression {
    pub form: Form,
    pub at: Span,
}

pub enum Form {
    Literal(Datum),
    Name(String),
    Index(Box<Expression>, Box<Expression>),
    Call(Box<Expression>, Vec<Expression>),
    Method(Box<Expression>, String, Vec<Expression>),
    Unary(Unary, Box<Expression>),
    Binary(Binary, Box<Expression>, Box<Expression>),
    /// Keeps only the first of a call's values.
    Parentheses(Box<Expression>),
    Function(Function),
    /// Each entry's key, if it is written, and its value.
    Table(Vec<(Option<Expression>, Expression)>),
}

#[derive(Clone, Copy)]
pub enum Unary {
    Minus,
    Not,
    Length,
    Complement,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    And,
    Or,
    Concat,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Arithmetic(Arithmetic),
    Bitwise(Bitwise),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bitwise {
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}
