//! Turns `full_moon`'s tree into a script, refusing what its syntax alone rules out.
//!
//! Names are resolved on the way, so that a global that nothing sets is refused with its place.

mod expression;
mod statement;

use super::ast::{Expression, Form, Function, Script, Statement};
use super::unsupported::{self, refusal};
use flux_ir::{Code, Diagnostic, Span};
use full_moon::ast::{self as moon, LuaVersion};
use full_moon::node::Node;
use full_moon::tokenizer::{Position, TokenReference};
use std::collections::BTreeSet;

const MAX_SCRIPT_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 1000;
/// `full_moon` recurses without a limit, and one byte can open a level.
const STACK_PER_BYTE: usize = 16 << 10;
const GIVEN_GLOBALS: [&str; 6] = ["math", "string", "state", "tonumber", "tostring", "type"];
const NOT_LUA: &str = "\u{1}";
const COMPUTE: &str = "compute";

type Parsed<T> = Result<T, Diagnostic>;

#[derive(Default)]
struct Parser {
    /// In scope, each with whether it is `<const>`.
    locals: Vec<(String, bool)>,
    read_globals: Vec<(String, Span)>,
    assigned_globals: BTreeSet<String>,
    depth: usize,
    is_in_loop: bool,
    /// Whether the current function has a `return` with a value.
    returns: bool,
}

pub fn parse(text: &str) -> Parsed<Script> {
    if text.len() > MAX_SCRIPT_BYTES {
        let message = format!(
            "the script has {} bytes, and the most is {MAX_SCRIPT_BYTES}",
            text.len()
        );
        return Err(Diagnostic::new(Code::ErrLimit, message).help("split it into several fields"));
    }
    // Blanks keep the places of what follows the mark.
    let text = &text
        .strip_prefix('\u{feff}')
        .map_or(text.to_owned(), |rest| format!("   {rest}"));
    stacker::grow((1 << 20) + text.len() * STACK_PER_BYTE, || {
        match tree(text) {
            Ok(tree) => Parser::default().script(tree.nodes()),
            Err(errors) => {
                let fix = match tree(&format!("return {text}")) {
                    Ok(_) => "put `return` before the value",
                    Err(_) => {
                        "write Lua 5.4, with `~=`, `and`, `or`, `not`, `elseif` and `if … then … end`"
                    }
                };
                Err(refusal(
                    Code::ErrSyntax,
                    span(errors[0].range()),
                    errors[0].error_message().replace(NOT_LUA, "`"),
                    fix,
                ))
            }
        }
    })
}

/// `full_moon` panics at a backtick outside strings and comments, so it first gets a text with none.
fn tree(text: &str) -> Result<full_moon::ast::Ast, Vec<full_moon::Error>> {
    let parse = |text: &str| full_moon::parse_fallible(text, LuaVersion::lua54()).into_result();
    if text.contains('`') {
        parse(&text.replace('`', NOT_LUA))?;
    }
    parse(text)
}

fn span((start, end): (Position, Position)) -> Span {
    Span {
        file: 0,
        start: start.bytes() as u32,
        end: end.bytes().max(start.bytes()) as u32,
    }
}

fn place(node: &impl Node) -> Span {
    span(node.range().unwrap_or_default())
}

fn word(token: &TokenReference) -> String {
    token.token().to_string()
}

fn not_lua(node: &impl Node) -> Diagnostic {
    refusal(
        Code::ErrSyntax,
        place(node),
        "this is not Lua 5.4",
        "write it in plain Lua",
    )
}

fn varargs(node: &impl Node) -> Diagnostic {
    let message =
        "`...` is not supported, because a function's values are counted when it is compiled";
    refusal(
        Code::ErrUnbounded,
        place(node),
        message,
        "name the parameters, or pass a table",
    )
}

/// Otherwise the script is a bare body.
fn defines_compute(block: &moon::Block) -> bool {
    let is_compute = |spelled: String| spelled.trim() == COMPUTE;
    let declares = block.stmts().any(|statement| match statement {
        moon::Stmt::FunctionDeclaration(declared) => {
            declared.name().names().iter().map(word).eq([COMPUTE])
        }
        moon::Stmt::LocalFunction(declared) => is_compute(word(declared.name())),
        moon::Stmt::LocalAssignment(local) => local.names().iter().map(word).any(is_compute),
        moon::Stmt::Assignment(assigned) => assigned
            .variables()
            .iter()
            .any(|target| matches!(target, moon::Var::Name(name) if is_compute(word(name)))),
        _ => false,
    });
    let gives_value = match block.last_stmt() {
        Some(moon::LastStmt::Return(last)) => !is_compute(last.returns().to_string()),
        _ => false,
    };
    declares && !gives_value
}

impl Parser {
    fn script(mut self, block: &moon::Block) -> Parsed<Script> {
        let at = Span {
            file: 0,
            start: 0,
            end: 0,
        };
        let (mut body, compute) = if defines_compute(block) {
            (self.block(&[], block)?, Form::Name(COMPUTE.to_owned()))
        } else {
            let parameters = ["row", "prev", "event"].map(str::to_owned).to_vec();
            let body = self.block(&parameters, block)?;
            (Vec::new(), Form::Function(Function { parameters, body }))
        };
        if let Some((name, at)) = self
            .read_globals
            .iter()
            .find(|(name, _)| !self.assigned_globals.contains(name))
        {
            return Err(unsupported::global(name, *at));
        }
        if matches!(compute, Form::Function(_)) && !self.returns {
            return Err(
                Diagnostic::new(Code::ErrSyntax, "the script gives no value")
                    .help("`return` one, or define `function compute(row, prev, event)`"),
            );
        }
        body.push(Statement::Return(vec![Expression { form: compute, at }]));
        Ok(Script {
            chunk: Function {
                parameters: Vec::new(),
                body,
            },
            globals: self.assigned_globals,
        })
    }

    fn deeper<T>(
        &mut self,
        node: &impl Node,
        levels: usize,
        parse: impl FnOnce(&mut Parser) -> Parsed<T>,
    ) -> Parsed<T> {
        self.depth += levels;
        if self.depth > MAX_DEPTH {
            let message = format!("the script nests more than {MAX_DEPTH} levels deep");
            return Err(refusal(
                Code::ErrLimit,
                place(node),
                message,
                "name its parts with `local`, or look them up in a table",
            ));
        }
        parse(self).inspect(|_| self.depth -= levels)
    }

    /// Whether the name is `<const>`, if it is a local.
    fn find_local(&self, name: &str) -> Option<bool> {
        self.locals
            .iter()
            .rfind(|(own, _)| own == name)
            .map(|&(_, is_const)| is_const)
    }

    fn name(&mut self, token: &TokenReference) -> Expression {
        let name = word(token);
        let at = place(token);
        if self.find_local(&name).is_none() && !GIVEN_GLOBALS.contains(&name.as_str()) {
            self.read_globals.push((name.clone(), at));
        }
        Expression {
            form: Form::Name(name),
            at,
        }
    }

    fn assigned_name(&mut self, token: &TokenReference) -> Parsed<Expression> {
        let name = word(token);
        let at = place(token);
        match self.find_local(&name) {
            Some(true) => {
                return Err(refusal(
                    Code::ErrSyntax,
                    at,
                    format!("`{name}` is `<const>`"),
                    "use a new local",
                ));
            }
            None if matches!(name.as_str(), "ipairs" | "_ENV") => {
                return Err(unsupported::global(&name, at));
            }
            None => _ = self.assigned_globals.insert(name.clone()),
            Some(false) => {}
        }
        Ok(Expression {
            form: Form::Name(name),
            at,
        })
    }
}
