//! Finds the one kind that holds a column of several files.

use flux_kinds::{Kind, Name};
use std::sync::Arc;

/// `None` if the kinds have no common one. Where both sides `are_text`, two scalars can always be `str`.
pub fn unify(a: &Kind, b: &Kind, are_text: bool) -> Option<Kind> {
    let is_scalar = |kind: &Kind| !matches!(kind, Kind::Vector(..) | Kind::Record(_));
    let common = match (a, b) {
        _ if a == b => Some(a.clone()),
        (Kind::Any, other) | (other, Kind::Any) => Some(other.clone()),
        (Kind::Number(a, a_dim), Kind::Number(b, b_dim)) => {
            a.meet(*b).zip(a_dim.join(b_dim)).map(|(repr, dim)| Kind::Number(repr, dim))
        }
        (Kind::Date, Kind::Time(tick)) | (Kind::Time(tick), Kind::Date) => Some(Kind::Time(*tick)),
        (Kind::Time(a), Kind::Time(b)) => Some(Kind::Time(*a.max(b))),
        (Kind::Vector(a, a_len), Kind::Vector(b, b_len)) => {
            Some(Kind::Vector(Arc::new(unify(a, b, are_text)?), *a_len.max(b_len)))
        }
        (Kind::Record(a), Kind::Record(b)) => {
            let mut fields: Vec<(Name, Kind)> = a.to_vec();
            for (name, kind) in b.iter() {
                match fields.iter_mut().find(|(known, _)| known == name) {
                    Some((_, known)) => *known = unify(known, kind, are_text)?,
                    None => fields.push((name.clone(), kind.clone())),
                }
            }
            Some(Kind::Record(fields.into()))
        }
        _ => None,
    };
    common.or_else(|| (are_text && is_scalar(a) && is_scalar(b)).then_some(Kind::Str))
}
