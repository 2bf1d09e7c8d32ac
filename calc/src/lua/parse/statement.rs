//! Blocks, statements and functions.

use super::expression::key;
use super::{Parsed, Parser, not_lua, place, varargs, word};
use crate::lua::ast::{Block, Expression, Form, Function, Statement};
use crate::lua::unsupported::{self, refusal};
use flux_ir::Code;
use full_moon::ast as moon;
use full_moon::tokenizer::TokenReference;

impl Parser {
    pub(super) fn block(&mut self, names: &[String], block: &moon::Block) -> Parsed<Block> {
        let outer = self.locals.len();
        self.locals
            .extend(names.iter().map(|name| (name.clone(), false)));
        let mut statements: Block = self.deeper(block, 1, |parser| {
            block
                .stmts()
                .map(|statement| parser.statement(statement))
                .collect()
        })?;
        match block.last_stmt() {
            Some(moon::LastStmt::Return(last)) => {
                self.returns |= !last.returns().is_empty();
                statements.push(Statement::Return(self.expressions(last.returns())?));
            }
            Some(_) if self.is_in_loop => statements.push(Statement::Break),
            Some(last) => {
                return Err(refusal(
                    Code::ErrSyntax,
                    place(last),
                    "`break` is outside a loop",
                    "use `return`",
                ));
            }
            None => {}
        }
        self.locals.truncate(outer);
        Ok(statements)
    }

    fn loop_body(&mut self, names: &[String], block: &moon::Block) -> Parsed<Block> {
        let outer = std::mem::replace(&mut self.is_in_loop, true);
        self.block(names, block)
            .inspect(|_| self.is_in_loop = outer)
    }

    fn statement(&mut self, statement: &moon::Stmt) -> Parsed<Statement> {
        Ok(match statement {
            moon::Stmt::Assignment(assigned) => {
                let targets = assigned.variables().iter().map(|target| match target {
                    moon::Var::Name(name) => self.assigned_name(name),
                    other => self.variable(other),
                });
                Statement::Assign(
                    targets.collect::<Parsed<_>>()?,
                    self.expressions(assigned.expressions())?,
                )
            }
            moon::Stmt::LocalAssignment(local) => self.local(local)?,
            moon::Stmt::LocalFunction(declared) => {
                self.locals.push((word(declared.name()), false));
                Statement::LocalFunction(
                    word(declared.name()),
                    self.function(declared.body(), false)?,
                )
            }
            moon::Stmt::FunctionDeclaration(declared) => self.declaration(declared)?,
            moon::Stmt::FunctionCall(call) => {
                Statement::Call(self.chain(call.prefix(), call.suffixes())?)
            }
            moon::Stmt::Do(inner) => Statement::Do(self.block(&[], inner.block())?),
            moon::Stmt::If(choice) => {
                let others = choice
                    .else_if()
                    .into_iter()
                    .flatten()
                    .map(|arm| (arm.condition(), arm.block()));
                let arms: Vec<_> = [(choice.condition(), choice.block())]
                    .into_iter()
                    .chain(others)
                    .collect();
                self.choice(&arms, choice.else_block())?
            }
            moon::Stmt::NumericFor(counted) => {
                let name = word(counted.index_variable());
                let bounds = self.expressions(
                    [counted.start(), counted.end()]
                        .into_iter()
                        .chain(counted.step()),
                )?;
                Statement::For(
                    name.clone(),
                    bounds,
                    self.loop_body(&[name], counted.block())?,
                )
            }
            moon::Stmt::GenericFor(each) => self.for_each(each)?,
            moon::Stmt::While(endless) => {
                return Err(unsupported::endless("while", place(endless.while_token())));
            }
            moon::Stmt::Repeat(endless) => {
                return Err(unsupported::endless(
                    "repeat",
                    place(endless.repeat_token()),
                ));
            }
            moon::Stmt::Goto(_) | moon::Stmt::Label(_) => {
                return Err(unsupported::endless("goto", place(statement)));
            }
            other => return Err(not_lua(other)),
        })
    }

    fn local(&mut self, local: &moon::LocalAssignment) -> Parsed<Statement> {
        let values = self.expressions(local.expressions())?;
        let names = Vec::from_iter(local.names().iter().map(word));
        let mut attributes = local.attributes();
        for name in &names {
            let attribute = attributes.next().flatten();
            if let Some(other) = attribute.filter(|attribute| word(attribute.name()) != "const") {
                return Err(refusal(
                    Code::ErrSyntax,
                    place(other),
                    "only `<const>` is supported here",
                    "remove it",
                ));
            }
            self.locals.push((name.clone(), attribute.is_some()));
        }
        Ok(Statement::Local(names, values))
    }

    fn declaration(&mut self, declared: &moon::FunctionDeclaration) -> Parsed<Statement> {
        let path: Vec<_> = declared
            .name()
            .names()
            .iter()
            .chain(declared.name().method_name())
            .collect();
        let root = if path.len() == 1 {
            self.assigned_name(path[0])?
        } else {
            self.name(path[0])
        };
        let target = self.deeper(declared, path.len(), |_| {
            let index =
                |table, name: &&TokenReference| Form::Index(Box::new(table), Box::new(key(name)));
            Ok(path[1..].iter().fold(root, |table, name| Expression {
                form: index(table, name),
                at: place(declared.name()),
            }))
        })?;
        Ok(Statement::Assign(
            vec![target],
            vec![self.function(declared.body(), declared.name().method_name().is_some())?],
        ))
    }

    fn choice(
        &mut self,
        arms: &[(&moon::Expression, &moon::Block)],
        last: Option<&moon::Block>,
    ) -> Parsed<Statement> {
        let condition = self.expression(arms[0].0)?;
        let then = self.block(&[], arms[0].1)?;
        let otherwise = match (&arms[1..], last) {
            ([], None) => Vec::new(),
            ([], Some(last)) => self.block(&[], last)?,
            (rest, _) => vec![self.deeper(rest[0].0, 1, |parser| parser.choice(rest, last))?],
        };
        Ok(Statement::If(condition, then, otherwise))
    }

    fn for_each(&mut self, each: &moon::GenericFor) -> Parsed<Statement> {
        let names = Vec::from_iter(each.names().iter().map(word));
        let first_read = self.read_globals.len();
        let mut heads = self.expressions(each.expressions())?;
        if let [
            Expression {
                form: Form::Call(callee, arguments),
                ..
            },
        ] = &mut heads[..]
            && let (Form::Name(name), 1) = (&callee.form, arguments.len())
            && self.read_globals.get(first_read) == Some(&(name.clone(), callee.at))
        {
            if name != "ipairs" {
                return Err(unsupported::global(
                    if name == "pairs" { name } else { "ipairs" },
                    callee.at,
                ));
            }
            self.read_globals.remove(first_read);
            let table = arguments.remove(0);
            return Ok(Statement::ForEach(
                names.clone(),
                table,
                self.loop_body(&names, each.block())?,
            ));
        }
        let message = "this `for` is not supported, because it might never end";
        Err(refusal(
            Code::ErrUnbounded,
            heads[0].at,
            message,
            "go over `ipairs(t)`, or count with `for i = 1, 10`",
        ))
    }

    pub(super) fn function(
        &mut self,
        body: &moon::FunctionBody,
        is_method: bool,
    ) -> Parsed<Expression> {
        let mut parameters = Vec::from_iter(is_method.then(|| "self".to_owned()));
        for parameter in body.parameters() {
            let moon::Parameter::Name(name) = parameter else {
                return Err(varargs(parameter));
            };
            parameters.push(word(name));
        }
        let outer = (std::mem::take(&mut self.is_in_loop), self.returns);
        let block = self.block(&parameters, body.block())?;
        (self.is_in_loop, self.returns) = outer;
        Ok(Expression {
            form: Form::Function(Function {
                parameters,
                body: block,
            }),
            at: place(body),
        })
    }
}
