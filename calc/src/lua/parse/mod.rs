//! Turns `full_moon`'s tree into a script, refusing what its syntax alone rules out.

use super::ast::{Arithmetic, Binary, Bitwise, Block, Expression, Form, Function, Script, Statement, Unary};
use super::unsupported::{self, refusal};
use super::{literal, number};
use crate::datum::Datum;
use flux_ir::{Code, Diagnostic, Span};
use full_moon::ast::{self as moon, BinOp, LuaVersion, UnOp};
use full_moon::node::Node;
use full_moon::tokenizer::{Position, StringLiteralQuoteType, Symbol, TokenReference, TokenType};
use std::collections::BTreeSet;

const MAX_SCRIPT_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 1000;
/// `full_moon` recurses without a limit, and one byte can open a level.
const STACK_PER_BYTE: usize = 16 << 10;
const GIVEN_GLOBALS: [&str; 6] = ["math", "string", "state", "tonumber", "tostring", "type"];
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
        let message = format!("the script has {} bytes, and the most is {MAX_SCRIPT_BYTES}", text.len());
        return Err(Diagnostic::new(Code::ErrLimit, message).help("split it into several fields"));
    }
    // Blanks keep the places of what follows the mark.
    let text = &text.strip_prefix('\u{feff}').map_or(text.to_owned(), |rest| format!("   {rest}"));
    let tree = |text: &str| full_moon::parse_fallible(text, LuaVersion::lua54()).into_result();
    stacker::grow((1 << 20) + text.len() * STACK_PER_BYTE, || match tree(text) {
        Ok(tree) => Parser::default().script(tree.nodes()),
        Err(errors) => {
            let fix = match tree(&format!("return {text}")) {
                Ok(_) => "put `return` before the value",
                Err(_) => "write Lua 5.4, with `~=`, `and`, `or`, `not`, `elseif` and `if … then … end`",
            };
            Err(refusal(Code::ErrSyntax, span(errors[0].range()), errors[0].error_message(), fix))
        }
    })
}

fn span((start, end): (Position, Position)) -> Span {
    Span { file: 0, start: start.bytes() as u32, end: end.bytes().max(start.bytes()) as u32 }
}

fn place(node: &impl Node) -> Span {
    span(node.range().unwrap_or_default())
}

fn word(token: &TokenReference) -> String {
    token.token().to_string()
}

fn key(token: &TokenReference) -> Expression {
    Expression { form: Form::Literal(Datum::Str(word(token))), at: place(token) }
}

fn not_lua(node: &impl Node) -> Diagnostic {
    refusal(Code::ErrSyntax, place(node), "this is not Lua 5.4", "write it in plain Lua")
}

fn varargs(node: &impl Node) -> Diagnostic {
    let message = "`...` is not supported, because a function's values are counted when it is compiled";
    refusal(Code::ErrUnbounded, place(node), message, "name the parameters, or pass a table")
}

/// Otherwise the script is a bare body.
fn defines_compute(block: &moon::Block) -> bool {
    let is_compute = |spelled: String| spelled.trim() == COMPUTE;
    let declares = block.stmts().any(|statement| match statement {
        moon::Stmt::FunctionDeclaration(declared) => declared.name().names().iter().map(word).eq([COMPUTE]),
        moon::Stmt::LocalFunction(declared) => is_compute(word(declared.name())),
        moon::Stmt::LocalAssignment(local) => local.names().iter().map(word).any(is_compute),
        moon::Stmt::Assignment(assigned) => {
            assigned.variables().iter().any(|target| matches!(target, moon::Var::Name(name) if is_compute(word(name))))
        }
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
        let at = Span { file: 0, start: 0, end: 0 };
        let (mut body, compute) = if defines_compute(block) {
            (self.block(&[], block)?, Form::Name(COMPUTE.to_owned()))
        } else {
            let parameters = ["row", "prev", "event"].map(str::to_owned).to_vec();
            let body = self.block(&parameters, block)?;
            (Vec::new(), Form::Function(Function { parameters, body }))
        };
        if let Some((name, at)) = self.read_globals.iter().find(|(name, _)| !self.assigned_globals.contains(name)) {
            return Err(unsupported::global(name, *at));
        }
        if matches!(compute, Form::Function(_)) && !self.returns {
            return Err(Diagnostic::new(Code::ErrSyntax, "the script gives no value")
                .help("`return` one, or define `function compute(row, prev, event)`"));
        }
        body.push(Statement::Return(vec![Expression { form: compute, at }]));
        Ok(Script { chunk: Function { parameters: Vec::new(), body }, globals: self.assigned_globals })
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

    fn block(&mut self, names: &[String], block: &moon::Block) -> Parsed<Block> {
        let outer = self.locals.len();
        self.locals.extend(names.iter().map(|name| (name.clone(), false)));
        let mut statements: Block =
            self.deeper(block, 1, |parser| block.stmts().map(|statement| parser.statement(statement)).collect())?;
        match block.last_stmt() {
            Some(moon::LastStmt::Return(last)) => {
                self.returns |= !last.returns().is_empty();
                statements.push(Statement::Return(self.expressions(last.returns())?));
            }
            Some(_) if self.is_in_loop => statements.push(Statement::Break),
            Some(last) => {
                return Err(refusal(Code::ErrSyntax, place(last), "`break` is outside a loop", "use `return`"));
            }
            None => {}
        }
        self.locals.truncate(outer);
        Ok(statements)
    }

    fn loop_body(&mut self, names: &[String], block: &moon::Block) -> Parsed<Block> {
        let outer = std::mem::replace(&mut self.is_in_loop, true);
        self.block(names, block).inspect(|_| self.is_in_loop = outer)
    }

    fn statement(&mut self, statement: &moon::Stmt) -> Parsed<Statement> {
        Ok(match statement {
            moon::Stmt::Assignment(assigned) => {
                let targets = assigned.variables().iter().map(|target| match target {
                    moon::Var::Name(name) => self.assigned_name(name),
                    other => self.variable(other),
                });
                Statement::Assign(targets.collect::<Parsed<_>>()?, self.expressions(assigned.expressions())?)
            }
            moon::Stmt::LocalAssignment(local) => self.local(local)?,
            moon::Stmt::LocalFunction(declared) => {
                self.locals.push((word(declared.name()), false));
                Statement::LocalFunction(word(declared.name()), self.function(declared.body(), false)?)
            }
            moon::Stmt::FunctionDeclaration(declared) => self.declaration(declared)?,
            moon::Stmt::FunctionCall(call) => Statement::Call(self.chain(call.prefix(), call.suffixes())?),
            moon::Stmt::Do(inner) => Statement::Do(self.block(&[], inner.block())?),
            moon::Stmt::If(choice) => {
                let others = choice.else_if().into_iter().flatten().map(|arm| (arm.condition(), arm.block()));
                let arms: Vec<_> = [(choice.condition(), choice.block())].into_iter().chain(others).collect();
                self.choice(&arms, choice.else_block())?
            }
            moon::Stmt::NumericFor(counted) => {
                let name = word(counted.index_variable());
                let bounds = self.expressions([counted.start(), counted.end()].into_iter().chain(counted.step()))?;
                Statement::For(name.clone(), bounds, self.loop_body(&[name], counted.block())?)
            }
            moon::Stmt::GenericFor(each) => self.for_each(each)?,
            moon::Stmt::While(endless) => return Err(unsupported::endless("while", place(endless.while_token()))),
            moon::Stmt::Repeat(endless) => return Err(unsupported::endless("repeat", place(endless.repeat_token()))),
            moon::Stmt::Goto(_) | moon::Stmt::Label(_) => return Err(unsupported::endless("goto", place(statement))),
            other => return Err(not_lua(other)),
        })
    }

    fn local(&mut self, local: &moon::LocalAssignment) -> Parsed<Statement> {
        let values = self.expressions(local.expressions())?;
        let (names, mut attributes) = (Vec::from_iter(local.names().iter().map(word)), local.attributes());
        for name in &names {
            let attribute = attributes.next().flatten();
            if let Some(other) = attribute.filter(|attribute| word(attribute.name()) != "const") {
                return Err(refusal(Code::ErrSyntax, place(other), "only `<const>` is supported here", "remove it"));
            }
            self.locals.push((name.clone(), attribute.is_some()));
        }
        Ok(Statement::Local(names, values))
    }

    fn declaration(&mut self, declared: &moon::FunctionDeclaration) -> Parsed<Statement> {
        let path: Vec<_> = declared.name().names().iter().chain(declared.name().method_name()).collect();
        let root = if path.len() == 1 { self.assigned_name(path[0])? } else { self.name(path[0]) };
        let target = self.deeper(declared, path.len(), |_| {
            let index = |table, name: &&TokenReference| Form::Index(Box::new(table), Box::new(key(name)));
            Ok(path[1..]
                .iter()
                .fold(root, |table, name| Expression { form: index(table, name), at: place(declared.name()) }))
        })?;
        Ok(Statement::Assign(
            vec![target],
            vec![self.function(declared.body(), declared.name().method_name().is_some())?],
        ))
    }

    fn choice(&mut self, arms: &[(&moon::Expression, &moon::Block)], last: Option<&moon::Block>) -> Parsed<Statement> {
        let (condition, then) = (self.expression(arms[0].0)?, self.block(&[], arms[0].1)?);
        let otherwise = match (&arms[1..], last) {
            ([], None) => Vec::new(),
            ([], Some(last)) => self.block(&[], last)?,
            (rest, _) => vec![self.deeper(rest[0].0, 1, |parser| parser.choice(rest, last))?],
        };
        Ok(Statement::If(condition, then, otherwise))
    }

    fn for_each(&mut self, each: &moon::GenericFor) -> Parsed<Statement> {
        let (names, first_read) = (Vec::from_iter(each.names().iter().map(word)), self.read_globals.len());
        let mut heads = self.expressions(each.expressions())?;
        if let [Expression { form: Form::Call(callee, arguments), .. }] = &mut heads[..]
            && let (Form::Name(name), 1) = (&callee.form, arguments.len())
            && self.read_globals.get(first_read) == Some(&(name.clone(), callee.at))
        {
            if name != "ipairs" {
                return Err(unsupported::global(if name == "pairs" { name } else { "ipairs" }, callee.at));
            }
            self.read_globals.remove(first_read);
            let table = arguments.remove(0);
            return Ok(Statement::ForEach(names.clone(), table, self.loop_body(&names, each.block())?));
        }
        let message = "this `for` is not supported, because it might never end";
        Err(refusal(Code::ErrUnbounded, heads[0].at, message, "go over `ipairs(t)`, or count with `for i = 1, 10`"))
    }

    fn function(&mut self, body: &moon::FunctionBody, is_method: bool) -> Parsed<Expression> {
        let mut parameters = Vec::from_iter(is_method.then(|| "self".to_owned()));
        for parameter in body.parameters() {
            let moon::Parameter::Name(name) = parameter else { return Err(varargs(parameter)) };
            parameters.push(word(name));
        }
        let outer = (std::mem::take(&mut self.is_in_loop), self.returns);
        let block = self.block(&parameters, body.block())?;
        (self.is_in_loop, self.returns) = outer;
        Ok(Expression { form: Form::Function(Function { parameters, body: block }), at: place(body) })
    }

    /// Whether the name is `<const>`, if it is a local.
    fn find_local(&self, name: &str) -> Option<bool> {
        self.locals.iter().rfind(|(own, _)| own == name).map(|&(_, is_const)| is_const)
    }

    fn name(&mut self, token: &TokenReference) -> Expression {
        let (name, at) = (word(token), place(token));
        if self.find_local(&name).is_none() && !GIVEN_GLOBALS.contains(&name.as_str()) {
            self.read_globals.push((name.clone(), at));
        }
        Expression { form: Form::Name(name), at }
    }

    fn assigned_name(&mut self, token: &TokenReference) -> Parsed<Expression> {
        let (name, at) = (word(token), place(token));
        match self.find_local(&name) {
            Some(true) => {
                return Err(refusal(Code::ErrSyntax, at, format!("`{name}` is `<const>`"), "use a new local"));
            }
            None if matches!(name.as_str(), "ipairs" | "_ENV") => return Err(unsupported::global(&name, at)),
            None => _ = self.assigned_globals.insert(name.clone()),
            Some(false) => {}
        }
        Ok(Expression { form: Form::Name(name), at })
    }

    fn variable(&mut self, variable: &moon::Var) -> Parsed<Expression> {
        match variable {
            moon::Var::Name(name) => Ok(self.name(name)),
            moon::Var::Expression(chain) => self.chain(chain.prefix(), chain.suffixes()),
            other => Err(not_lua(other)),
        }
    }

    fn chain<'a>(
        &mut self,
        prefix: &moon::Prefix,
        suffixes: impl Iterator<Item = &'a moon::Suffix>,
    ) -> Parsed<Expression> {
        let suffixes = Vec::from_iter(suffixes);
        self.deeper(prefix, suffixes.len(), |parser| {
            let first = match prefix {
                moon::Prefix::Name(name) => parser.name(name),
                moon::Prefix::Expression(inner) => parser.expression(inner)?,
                other => return Err(not_lua(other)),
            };
            suffixes.into_iter().try_fold(first, |inner, suffix| parser.suffixed(Box::new(inner), suffix))
        })
    }

    fn suffixed(&mut self, inner: Box<Expression>, suffix: &moon::Suffix) -> Parsed<Expression> {
        let mut at = Span { end: place(suffix).end, ..inner.at };
        let form = match suffix {
            moon::Suffix::Index(moon::Index::Dot { name, .. }) => Form::Index(inner, Box::new(key(name))),
            moon::Suffix::Index(moon::Index::Brackets { expression, brackets }) => {
                at.end = place(brackets).end;
                Form::Index(inner, Box::new(self.expression(expression)?))
            }
            moon::Suffix::Call(moon::Call::AnonymousCall(arguments)) => Form::Call(inner, self.arguments(arguments)?),
            moon::Suffix::Call(moon::Call::MethodCall(call)) => {
                Form::Method(inner, word(call.name()), self.arguments(call.args())?)
            }
            other => return Err(not_lua(other)),
        };
        Ok(Expression { form, at })
    }

    fn arguments(&mut self, arguments: &moon::FunctionArgs) -> Parsed<Vec<Expression>> {
        let only = match arguments {
            moon::FunctionArgs::Parentheses { arguments, .. } => return self.expressions(arguments),
            moon::FunctionArgs::String(token) => constant(token)?,
            moon::FunctionArgs::TableConstructor(table) => self.table(table)?,
            other => return Err(not_lua(other)),
        };
        Ok(vec![only])
    }

    fn expressions<'a>(&mut self, all: impl IntoIterator<Item = &'a moon::Expression>) -> Parsed<Vec<Expression>> {
        all.into_iter().map(|expression| self.expression(expression)).collect()
    }

    fn expression(&mut self, expression: &moon::Expression) -> Parsed<Expression> {
        self.deeper(expression, 1, |parser| match expression {
            moon::Expression::BinaryOperator { lhs, binop, rhs } => {
                let (left, right) = (Box::new(parser.expression(lhs)?), Box::new(parser.expression(rhs)?));
                Ok(Expression {
                    at: Span { end: right.at.end, ..left.at },
                    form: Form::Binary(binary(binop)?, left, right),
                })
            }
            moon::Expression::UnaryOperator { unop, expression } => {
                let operator = match unop {
                    UnOp::Minus(_) => Unary::Minus,
                    UnOp::Not(_) => Unary::Not,
                    UnOp::Hash(_) => Unary::Length,
                    _ => Unary::Complement,
                };
                let operand = Box::new(parser.expression(expression)?);
                Ok(Expression { at: Span { end: operand.at.end, ..place(unop) }, form: Form::Unary(operator, operand) })
            }
            moon::Expression::Parentheses { contained, expression } => Ok(Expression {
                form: Form::Parentheses(Box::new(parser.expression(expression)?)),
                at: place(contained),
            }),
            moon::Expression::Function(function) => parser.function(function.body(), false),
            moon::Expression::FunctionCall(call) => parser.chain(call.prefix(), call.suffixes()),
            moon::Expression::TableConstructor(table) => parser.table(table),
            moon::Expression::Number(token) | moon::Expression::String(token) | moon::Expression::Symbol(token) => {
                constant(token)
            }
            moon::Expression::Var(variable) => parser.variable(variable),
            other => Err(not_lua(other)),
        })
    }

    fn table(&mut self, table: &moon::TableConstructor) -> Parsed<Expression> {
        let entries = table.fields().iter().map(|field| match field {
            moon::Field::ExpressionKey { key, value, .. } => Ok((Some(self.expression(key)?), self.expression(value)?)),
            moon::Field::NameKey { key: name, value, .. } => Ok((Some(key(name)), self.expression(value)?)),
            moon::Field::NoKey(value) => Ok((None, self.expression(value)?)),
            other => Err(not_lua(other)),
        });
        Ok(Expression { form: Form::Table(entries.collect::<Parsed<_>>()?), at: place(table.braces()) })
    }
}

fn constant(token: &TokenReference) -> Parsed<Expression> {
    let datum = match token.token_type() {
        TokenType::Number { text } => {
            Some(number::parse(text)).filter(|number| *number != Datum::Nil).ok_or_else(|| not_lua(token))?
        }
        TokenType::StringLiteral { literal, quote_type: StringLiteralQuoteType::Brackets, .. } => {
            Datum::Str(literal::long(literal))
        }
        TokenType::StringLiteral { literal, .. } => Datum::Str(literal::quoted(literal).ok_or_else(|| {
            let fix = r"write `\\` for a backslash, and `\u{e9}` for a character";
            refusal(Code::ErrSyntax, place(token), "this string has a wrong escape, or is not UTF-8", fix)
        })?),
        TokenType::Symbol { symbol: Symbol::Nil } => Datum::Nil,
        TokenType::Symbol { symbol: symbol @ (Symbol::True | Symbol::False) } => Datum::Bool(*symbol == Symbol::True),
        _ => return Err(varargs(token)),
    };
    Ok(Expression { form: Form::Literal(datum), at: place(token) })
}

fn binary(operator: &BinOp) -> Parsed<Binary> {
    Ok(match operator {
        BinOp::And(_) => Binary::And,
        BinOp::Or(_) => Binary::Or,
        BinOp::TwoDots(_) => Binary::Concat,
        BinOp::TwoEqual(_) => Binary::Equal,
        BinOp::TildeEqual(_) => Binary::NotEqual,
        BinOp::LessThan(_) => Binary::Less,
        BinOp::LessThanEqual(_) => Binary::LessOrEqual,
        BinOp::GreaterThan(_) => Binary::Greater,
        BinOp::GreaterThanEqual(_) => Binary::GreaterOrEqual,
        BinOp::Plus(_) => Binary::Arithmetic(Arithmetic::Add),
        BinOp::Minus(_) => Binary::Arithmetic(Arithmetic::Subtract),
        BinOp::Star(_) => Binary::Arithmetic(Arithmetic::Multiply),
        BinOp::Slash(_) => Binary::Arithmetic(Arithmetic::Divide),
        BinOp::DoubleSlash(_) => Binary::Arithmetic(Arithmetic::FloorDivide),
        BinOp::Percent(_) => Binary::Arithmetic(Arithmetic::Modulo),
        BinOp::Caret(_) => Binary::Arithmetic(Arithmetic::Power),
        BinOp::Ampersand(_) => Binary::Bitwise(Bitwise::And),
        BinOp::Pipe(_) => Binary::Bitwise(Bitwise::Or),
        BinOp::Tilde(_) => Binary::Bitwise(Bitwise::Xor),
        BinOp::DoubleLessThan(_) => Binary::Bitwise(Bitwise::ShiftLeft),
        BinOp::DoubleGreaterThan(_) => Binary::Bitwise(Bitwise::ShiftRight),
        other => return Err(not_lua(other)),
    })
}
