//! Kinds as users write them, and the check of a value against an annotation.

use super::lift::different_lengths;
use super::table::missing_field;
use super::{Builder, Checked, Failure};
use crate::value::{Fields, Scalar, Table, Value};
use flux_ir::Code;
use flux_kinds::{Axis, Capacity, Dim, Kind, Name, Repr};
use std::fmt;

/// A written kind, which may leave parts open.
#[derive(Clone, Debug)]
pub enum Spec {
    Number {
        repr: Option<Repr>,
        dim: Option<Dim>,
    },
    /// A scalar kind that is not a number.
    Exactly(Kind),
    Vector(Box<Spec>, Option<u64>),
    Record(Vec<(Name, Spec)>),
    Column(Box<Spec>, Option<u64>),
    Table(Vec<(Name, Spec)>, Option<u64>),
}

impl Spec {
    /// The scalar kind that text is parsed into.
    pub(crate) fn parsed_kind(&self) -> Option<Kind> {
        match self {
            Spec::Number { repr, dim } => Some(Kind::Number(
                repr.unwrap_or(Repr::Float),
                dim.clone().unwrap_or(Dim::NONE),
            )),
            Spec::Exactly(kind) => Some(kind.clone()),
            _ => None,
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.parsed_kind()) {
            (
                Spec::Number {
                    repr: Some(Repr::Float),
                    dim: None,
                },
                _,
            ) => f.write_str("f64"),
            (_, Some(kind)) => kind.fmt(f),
            (Spec::Vector(element, _), _) => write!(f, "a vector of {element}"),
            (Spec::Column(cell, _), _) => write!(f, "a column of {cell}"),
            (Spec::Record(_), _) => f.write_str("a record"),
            _ => f.write_str("a table"),
        }
    }
}

impl Builder {
    /// The value as `spec` describes it. An `int` widens and a constant takes the kind, but nothing converts.
    pub(crate) fn annotate(&mut self, value: &Value, spec: &Spec, subject: &str) -> Checked {
        match (value, spec) {
            (Value::Table(table), Spec::Table(wanted, rows)) => {
                check_capacity(table.scope.capacity, *rows, subject)?;
                Ok(Table {
                    scope: table.scope,
                    fields: self.annotate_fields(&table.fields, wanted, subject)?,
                }
                .into())
            }
            (Value::Column(column), Spec::Column(cell, rows)) => {
                check_capacity(column.scope.capacity, *rows, subject)?;
                self.annotate(value, cell, subject)
            }
            (Value::Column(_) | Value::Varying(_), _) => Ok(Value::at(
                value.level(),
                self.annotate(value.cell(), spec, subject)?,
            )),
            (Value::Record(fields), Spec::Record(wanted)) => {
                Ok(self.annotate_fields(fields, wanted, subject)?.into())
            }
            (
                Value::Vector(_) | Value::Sequence(_),
                Spec::Vector(element, len) | Spec::Column(element, len),
            ) => {
                if let Some((own, wanted)) = value
                    .vector_len()
                    .zip(*len)
                    .filter(|(own, wanted)| own != wanted)
                {
                    return Err(different_lengths(own, wanted));
                }
                self.each_element(value, &mut |builder, part| {
                    builder.annotate(part, element, subject)
                })
            }
            (Value::Vector(_) | Value::Sequence(_), Spec::Number { .. } | Spec::Exactly(_)) => self
                .each_element(value, &mut |builder, part| {
                    builder.annotate(part, spec, subject)
                }),
            (Value::Constant(_) | Value::Scalar(_), Spec::Number { .. } | Spec::Exactly(_)) => {
                Ok(self.annotate_scalar(value, spec, subject)?.into())
            }
            _ => Err(self.wrong_kind(subject, &spec.to_string(), value)),
        }
    }

    fn annotate_fields(
        &mut self,
        fields: &Fields,
        wanted: &[(Name, Spec)],
        subject: &str,
    ) -> Checked<Fields> {
        let mut annotated = fields.clone();
        for (name, spec) in wanted {
            let field = fields
                .get(name)
                .ok_or_else(|| missing_field(name, fields, subject))?;
            annotated[name] = self.annotate(field, spec, &format!("`{name}` in {subject}"))?;
        }
        Ok(annotated)
    }

    fn annotate_scalar(&mut self, value: &Value, spec: &Spec, subject: &str) -> Checked<Scalar> {
        let own = self.kind_of(value)?;
        let refuse = |code| Failure::new(code, format!("{subject} needs {spec}, not {own}"));
        let kind = match (&own, spec) {
            (Kind::Any, _) => spec.parsed_kind().unwrap_or(Kind::Any),
            (Kind::Number(own_repr, own_dim), Spec::Number { repr, dim }) => {
                let needed = match (value, repr) {
                    (Value::Constant(constant), Some(Repr::Decimal(_))) => {
                        Repr::Decimal(constant.places()?)
                    }
                    _ => *own_repr,
                };
                let repr = repr.unwrap_or(if needed == Repr::Int {
                    Repr::Float
                } else {
                    needed
                });
                let dim = match (value, dim) {
                    (_, None) => own_dim.clone(),
                    (Value::Constant(_), Some(dim)) => dim.clone(),
                    (_, Some(dim)) => {
                        let on_axis = !own_dim.is_price()
                            || [Axis::Either, dim.axis()].contains(&own_dim.axis());
                        own_dim
                            .labelled(dim)
                            .filter(|_| on_axis)
                            .ok_or_else(|| refuse(Code::ErrDim).help(argument_fix(own_dim, dim)))?
                    }
                };
                if needed.meet(repr) != Some(repr) {
                    return Err(
                        refuse(Code::ErrRepr).help(format!("convert it with `.as({spec})`"))
                    );
                }
                Kind::Number(repr, dim)
            }
            (_, Spec::Exactly(kind)) if super::unify::meet(&own, kind).as_ref() == Some(kind) => {
                kind.clone()
            }
            (Kind::Time(_), Spec::Exactly(Kind::Time(_))) => own.clone(),
            (Kind::Number(..), Spec::Exactly(Kind::Duration))
            | (Kind::Duration, Spec::Number { .. }) => {
                return Err(
                    refuse(Code::ErrDim).help("a duration is written with its unit, as in `5m`")
                );
            }
            _ => return Err(self.with_text_help(refuse(Code::ErrKind), value)),
        };
        self.coerce_scalar(value, &kind)
    }
}

fn argument_fix(own: &Dim, wanted: &Dim) -> String {
    if own.is_none()
        || own.labelled(wanted).is_some()
        || flux_kinds::conversion(own, wanted).is_some()
    {
        return format!("convert it with `.as({wanted})`");
    }
    if wanted.is_none() {
        return "divide it by a value of the same kind, or drop the dimension with `.as(num)`"
            .to_owned();
    }
    super::unify::dimension_fix(wanted, own)
}

fn check_capacity(own: Capacity, wanted: Option<u64>, subject: &str) -> Checked<()> {
    match wanted.filter(|&wanted| wanted != own.rows()) {
        Some(wanted) => Err(Failure::new(
            Code::ErrRows,
            format!("{subject} needs a capacity of {wanted}, not {own}"),
        )),
        None => Ok(()),
    }
}
