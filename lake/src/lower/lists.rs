//! Indexing, slices, `IN` and the equality of lists.
//!
//! A column's lists are padded with nulls to one length, so a list from the data ends at its last element that is not null.

use super::operators::Operand;
use super::{Lowering, scalar_kind, whole};
use crate::syntax::ast::{Expr, Form};
use flux_ir::{Prim, Scalars};
use flux_kinds::Kind;
use flux_logical::ExprId;
use flux_typeck::builder::{Arithmetic, Checked, Comparison};
use flux_typeck::value::{Scalar, Value};

fn signal(node: ExprId) -> Value {
    Scalar::new(Kind::Signal, node).into()
}

impl Lowering<'_> {
    /// Each element, and where it is no padding.
    fn elements(&mut self, (expr, list): &Operand, subject: &str) -> Checked<Vec<(Value, ExprId)>> {
        let Value::Vector(elements) = list else {
            return Err(self.b.wrong_kind(subject, "a list", list));
        };
        let mut has_ended = if matches!(expr.value, Form::List(_) | Form::Parameter(_)) {
            ExprId::FALSE
        } else {
            ExprId::TRUE
        };
        let mut marked = Vec::new();
        for element in elements.iter().rev() {
            let is_null = self.b.is_missing(element);
            has_ended = self.b.and(has_ended, is_null);
            marked.push((element.clone(), self.b.not(has_ended)));
        }
        marked.reverse();
        Ok(marked)
    }

    pub(super) fn list_size(&mut self, list: &Operand) -> Checked {
        let size =
            self.elements(list, "`size`")?
                .iter()
                .fold(ExprId::ZERO, |size, (_, is_there)| {
                    let one = self.b.apply(Prim::BoolToInt, &[*is_there]);
                    self.b.apply(Prim::Add, &[size, one])
                });
        Ok(Scalar {
            poison: self.b.poison_of(&list.1),
            ..Scalar::new(Kind::INT, size)
        }
        .into())
    }

    pub(super) fn index(&mut self, list: &Expr, index: &Expr) -> Checked {
        let list = self.operand(list)?;
        let index = self.cell(index)?;
        if let Value::Record(_) = list.1 {
            let name = self.b.constant_text(&index, "the name of a property")?;
            return self.field(&list.1, &name, "this node or map");
        }
        self.element(&list, &index)
    }

    /// A negative index counts from the end, and one out of range gives null.
    pub(super) fn element(&mut self, list: &Operand, index: &Value) -> Checked {
        if scalar_kind(&list.1) == Some(&Kind::Any) {
            return Ok(Value::NA);
        }
        // As a scalar, an index that is out of range is no error.
        let index = self.b.settle(index)?;
        let from_start = self.b.index(&list.1, &index)?;
        let is_negative = self.b.compare(Comparison::Less, &index, &whole(0))?;
        if self.b.decided(&is_negative)? == Some(false) {
            return Ok(from_start);
        }
        let size = self.list_size(list)?;
        let from_end = self
            .b
            .arithmetic(Arithmetic::Add, &size, &index)
            .and_then(|at| self.b.index(&list.1, &at))?;
        self.b.choose(&is_negative, &from_end, &from_start)
    }

    pub(super) fn slice(&mut self, list: &Expr, ends: &[Option<Box<Expr>>; 2]) -> Checked {
        let list = self.operand(list)?;
        let elements = self.elements(&list, "a slice")?;
        let mut places = [0, elements.len()];
        for (place, end) in places
            .iter_mut()
            .zip(ends)
            .filter_map(|(place, end)| Some((place, end.as_ref()?)))
        {
            *place = self
                .count(end, "the end of a slice")?
                .min(elements.len() as u64) as usize;
        }
        Ok(Value::Vector(
            elements[places[0].min(places[1])..places[1]]
                .iter()
                .map(|(element, _)| element.clone())
                .collect(),
        ))
    }

    /// Null if nothing equals it and a null might.
    pub(super) fn is_in(&mut self, sought: &Operand, list: &Operand) -> Checked {
        if scalar_kind(&list.1) == Some(&Kind::Any) {
            return Ok(Value::NA);
        }
        let elements = self.elements(list, "`IN`")?;
        if let Some(found) = self
            .b
            .elements(&list.1)
            .ok()
            .and_then(|options| self.b.is_among_many(&sought.1, &options))
        {
            return Ok(found);
        }
        let written = if let Form::List(written) = &list.0.value {
            &written[..]
        } else {
            &[]
        };
        let padded = Expr {
            value: Form::Null,
            span: list.0.span,
        };
        elements.into_iter().enumerate().try_fold(
            signal(ExprId::FALSE),
            |found, (at, (element, is_there))| {
                let equal = self.compare(
                    Comparison::Equal,
                    sought,
                    &(written.get(at).unwrap_or(&padded), element),
                )?;
                let equal = self.b.logical(false, &signal(is_there), &equal)?;
                self.b.logical(true, &found, &equal)
            },
        )
    }

    pub(super) fn equal_lists(&mut self, left: &Operand, right: &Operand) -> Checked {
        let a = self.elements(left, "`=`")?;
        let b = self.elements(right, "`=`")?;
        let past_the_end = (Value::NA, ExprId::FALSE);
        (0..a.len().max(b.len())).try_fold(signal(ExprId::TRUE), |so_far, at| {
            let [(x, has_x), (y, has_y)] =
                [&a, &b].map(|list| list.get(at).unwrap_or(&past_the_end).clone());
            let has_both = self.b.and(has_x, has_y);
            let has_either = self.b.or(has_x, has_y);
            let equal = match has_both {
                ExprId::FALSE => Value::NA,
                _ => self.compare(Comparison::Equal, &(left.0, x), &(right.0, y))?,
            };
            let has_neither = signal(self.b.not(has_either));
            let equal = self.b.choose(&signal(has_both), &equal, &has_neither)?;
            self.b.logical(false, &so_far, &equal)
        })
    }
}
