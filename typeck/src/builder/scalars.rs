//! Makes scalars, and keeps their validity and faults in step with their values.

use super::Builder;
use crate::value::{Scalar, Value};
use flux_ir::{Prim, Scalars, Ty};
use flux_kinds::Kind;
use flux_logical::{ExprId, Poison};

impl Builder {
    /// Whether the scalar is not `na`.
    pub fn known(&mut self, scalar: &Scalar) -> ExprId {
        if !scalar.kind.is_float() {
            return scalar.valid;
        }
        let is_nan = self.op1(Prim::IsNan, scalar.value);
        self.not(is_nan)
    }

    /// The scalar, made `na` where `keep` is false.
    pub(super) fn keep_if(&mut self, scalar: &Scalar, keep: ExprId) -> Scalar {
        let mut kept = scalar.clone();
        kept.poison.failed = self.and(scalar.poison.failed, keep);
        if scalar.kind.is_float() {
            kept.value = self.select(keep, scalar.value, ExprId::NAN);
            return kept;
        }
        kept.valid = self.and(scalar.valid, keep);
        if scalar.kind == Kind::Signal {
            kept.value = self.and(scalar.value, keep);
        }
        kept
    }

    /// `value` where `from` is known, and with `from`'s fault.
    pub(super) fn derived(&mut self, from: &Scalar, kind: Kind, value: ExprId) -> Scalar {
        let known = self.known(from);
        Scalar {
            poison: from.poison,
            ..self.keep_if(&Scalar::new(kind, value), known)
        }
    }

    pub(super) fn missing(&mut self, kind: &Kind) -> Scalar {
        let blank = self.blank(Ty::of(kind));
        self.keep_if(&Scalar::new(kind.clone(), blank), ExprId::FALSE)
    }

    /// The scalar with each of its expressions replaced, as when it moves to other rows.
    pub(super) fn map_exprs(
        &mut self,
        scalar: &Scalar,
        mut change: impl FnMut(&mut Builder, ExprId) -> ExprId,
    ) -> Scalar {
        let [value, valid, poison @ ..] = scalar.exprs().map(|expr| change(self, expr));
        Scalar {
            kind: scalar.kind.clone(),
            value,
            valid,
            poison: Poison::from_exprs(&poison),
        }
    }

    pub(super) fn map_exprs_of(
        &mut self,
        cell: &Value,
        mut change: impl FnMut(&mut Builder, ExprId) -> ExprId,
    ) -> Value {
        cell.map_scalars(|scalar| self.map_exprs(scalar, &mut change))
    }

    /// Lets `copy` explain itself as the text column `original` does.
    pub(super) fn pass_hint(&mut self, original: ExprId, copy: ExprId) {
        self.hints
            .extend(self.hints.get(&original).cloned().map(|hint| (copy, hint)));
    }

    pub fn string(&mut self, text: &str) -> Value {
        Scalar::new(Kind::Str, self.text(text)).into()
    }

    pub fn signal(&mut self, truth: bool) -> Value {
        Scalar::new(Kind::Signal, self.constant(Ty::Bool, truth)).into()
    }

    pub fn number(&mut self, number: f64) -> Value {
        Scalar::new(Kind::NUM, self.float(number)).into()
    }
}
