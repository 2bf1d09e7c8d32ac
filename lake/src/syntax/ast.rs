//! The tree of a statement.

use flux_ir::Span;
use flux_typeck::builder::{Arithmetic, Comparison};

/// Two are equal wherever they were written, which is how `ORDER BY` finds an expression in `RETURN`.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

pub fn text_at(statement: &str, span: Span) -> &str {
    &statement[span.start as usize..span.end as usize]
}

pub type Ident = Spanned<String>;
pub type Expr = Spanned<Form>;

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Null,
    Truth(bool),
    Number(String),
    Text(String),
    Parameter(String),
    Name(String),
    Property(Box<Expr>, Ident),
    Index(Box<Expr>, Box<Expr>),
    Slice(Box<Expr>, [Option<Box<Expr>>; 2]),
    List(Vec<Expr>),
    Map(Vec<(Ident, Expr)>),
    /// The name is in lower case. `count(*)` has no arguments.
    Call {
        name: Ident,
        distinct: bool,
        arguments: Vec<Expr>,
    },
    Unary(Unary, Box<Expr>),
    /// Operators of one precedence, from left to right. A long run is flat, so the tree stays shallow.
    Run(Box<Expr>, Vec<(Binary, Expr)>),
    /// `a < b <= c` is `a < b AND b <= c`.
    Comparisons(Box<Expr>, Vec<(Comparison, Expr)>),
    Case {
        subject: Option<Box<Expr>>,
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Not,
    Minus,
    Plus,
    IsNull,
    IsNotNull,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Or,
    Xor,
    And,
    In,
    NotIn,
    StartsWith,
    EndsWith,
    Contains,
    Matches,
    Arithmetic(Arithmetic),
    Power,
}

impl Form {
    /// The expressions directly inside it.
    pub fn parts(&self) -> Vec<&Expr> {
        use Form::*;
        match self {
            Null | Truth(_) | Number(_) | Text(_) | Parameter(_) | Name(_) => Vec::new(),
            Property(part, _) | Unary(_, part) => vec![part],
            Index(list, index) => vec![list, index],
            Slice(list, ends) => [list]
                .into_iter()
                .chain(ends.iter().flatten())
                .map(Box::as_ref)
                .collect(),
            List(parts)
            | Call {
                arguments: parts, ..
            } => parts.iter().collect(),
            Map(entries) => entries.iter().map(|(_, part)| part).collect(),
            Run(first, rest) => [&**first]
                .into_iter()
                .chain(rest.iter().map(|(_, part)| part))
                .collect(),
            Comparisons(first, rest) => [&**first]
                .into_iter()
                .chain(rest.iter().map(|(_, part)| part))
                .collect(),
            Case {
                subject,
                arms,
                otherwise,
            } => {
                let arms = arms.iter().flat_map(|(when, then)| [when, then]);
                subject
                    .as_deref()
                    .into_iter()
                    .chain(arms)
                    .chain(otherwise.as_deref())
                    .collect()
            }
        }
    }
}

impl Expr {
    /// Those within it, itself included, that are `wanted` and lie inside no other such one. They are in source order.
    pub fn find(&self, wanted: impl Fn(&Form) -> bool) -> Vec<&Expr> {
        let mut found = Vec::new();
        let mut pending = vec![self];
        while let Some(expr) = pending.pop() {
            if wanted(&expr.value) {
                found.push(expr)
            } else {
                pending.extend(expr.value.parts().into_iter().rev())
            }
        }
        found
    }

    /// The conditions that it is the `AND` of.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        self.find(|form| !matches!(form, Form::Run(_, rest) if rest[0].0 == Binary::And))
    }
}

pub enum Statement {
    Create(Create),
    Match(Match),
    Explain(Match),
    Analyze(Ident),
    Describe(Ident),
    Drop(Ident),
    ShowLabels,
}

pub struct Create {
    pub replaces: bool,
    pub name: Ident,
    pub pattern: Spanned<String>,
    pub computed: Vec<(Ident, Expr)>,
}

pub struct Match {
    pub node: Node,
    pub condition: Option<Expr>,
    pub distinct: bool,
    pub items: Vec<Item>,
    /// Each key, and whether it descends.
    pub order: Vec<(Expr, bool)>,
    pub skip: Option<Expr>,
    pub limit: Option<Expr>,
}

/// `(f:Label { key: value })`.
pub struct Node {
    pub variable: Option<Ident>,
    pub label: Ident,
    pub properties: Vec<(Ident, Expr)>,
}

#[derive(Clone)]
pub enum Item {
    /// `*`.
    All(Span),
    One(Expr, Option<Ident>),
}
