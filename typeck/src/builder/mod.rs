//! Builds the logical plan, checking kinds and levels as it goes. It knows no syntax.

mod along;
mod annotate;
mod arithmetic;
mod array;
mod asof;
mod calendar;
mod compare;
mod constant;
mod convert;
mod element;
mod fourier;
mod group;
mod host;
mod join;
mod lift;
mod linalg;
mod loops;
mod map;
mod math;
mod membership;
mod moments;
mod new_rows;
mod offset;
mod pivot;
mod state;

mod own_window;
mod poison;
mod random;
mod ratio;
mod recurrence;
mod reduce;
mod regression;
mod reorder;
mod reshape;
mod result;
mod source;
mod table;
mod temporal;
mod text;
mod unify;
mod vector;
mod window;

pub use crate::spec::Spec;
pub use arithmetic::Arithmetic;
pub(crate) use asof::AsOf;
pub(crate) use calendar::Period;
pub use calendar::{CalendarField, Tz};
pub use constant::Constant;
pub use flux_ir::Comparison;
pub use group::Overflow;
pub(crate) use host::Host;
pub(crate) use join::{EquiJoin, Pairing};
pub(crate) use linalg::Factoring;
pub(crate) use loops::iterate;
pub(crate) use map::map;
pub use math::Rounder;
pub use moments::Moment;

pub use crate::error::{Failure, nearest};
pub use crate::value::Checked;
pub(crate) use own_window::{fold_window, merge_window};
pub(crate) use random::Draw;
pub(crate) use recurrence::{fold, scan};
pub use reduce::Reduction;
pub use table::missing_field;
pub use text::TextTest;
pub(crate) use window::Extent;

use crate::error::{Advice, ArgumentError, Fault, KindError};
use crate::value::{Scalar, Value};
use flux_ir::{Binder, Code, Diagnostic, Prim, Scalars, SiteId, Span, Ty};
use flux_kinds::{Kind, Repr};
use flux_logical::{ExprId, Id, Plan, Poison, RelId};
use foldhash::HashMap;
use indexmap::IndexSet;
use num_traits::ToPrimitive;

/// The most parts that one value may be spelled out into, and the most columns of a table.
pub(crate) const MAX_PARTS: u64 = 100_000;

/// It derefs to the plan.
pub struct Builder {
    plan: Plan,
    /// The place in the user's source that faults and warnings point at.
    pub at: Span,
    /// Inside an arm that may not be taken, where even a reduction or a verb must put off its faults.
    pub(crate) speculative: bool,
    pub warnings: Vec<Diagnostic>,
    /// Puts a fault's message and its fix in the words of another language than Flux.
    pub reword: Box<dyn Fn(Fault<'_>) -> Diagnostic>,
    assertions: IndexSet<RelId>,
    /// Sites by their code, their silence and the nodes that cause them, so that a repeated expression stays one node.
    sites: HashMap<(Code, bool, Vec<Id>), SiteId>,
    /// Why a text column was not read as something else.
    hints: HashMap<ExprId, String>,
    /// What each ratio was before its units cancelled, so that converting it back rounds nothing.
    uncancelled: HashMap<Scalar, Scalar>,
    /// What each label numbers.
    lineages: IndexSet<new_rows::Lineage>,
    /// How many verbs have been given groups.
    verbs_in_groups: u32,
    /// For each element whose function is being checked.
    stand_ins: HashMap<Binder, element::StandIns>,
}

impl std::ops::Deref for Builder {
    type Target = Plan;
    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl std::ops::DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Plan {
        &mut self.plan
    }
}

impl Builder {
    pub fn new(at: Span) -> Builder {
        Builder {
            plan: Plan::default(),
            at,
            speculative: false,
            warnings: Vec::new(),
            reword: Box::new(|fault| fault.into()),
            assertions: IndexSet::new(),
            sites: HashMap::default(),
            hints: HashMap::default(),
            uncancelled: HashMap::default(),
            lineages: IndexSet::new(),
            verbs_in_groups: 0,
            stand_ins: HashMap::default(),
        }
    }

    /// Whether the scalar is not `na`.
    pub fn known(&mut self, scalar: &Scalar) -> ExprId {
        if !scalar.kind.is_float() {
            return scalar.valid;
        }
        let is_nan = self.op1(Prim::IsNan, scalar.value);
        self.not(is_nan)
    }

    /// The scalar, made `na` where `keep` is false.
    fn keep_if(&mut self, scalar: &Scalar, keep: ExprId) -> Scalar {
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
    fn derived(&mut self, from: &Scalar, kind: Kind, value: ExprId) -> Scalar {
        let known = self.known(from);
        Scalar {
            poison: from.poison,
            ..self.keep_if(&Scalar::new(kind, value), known)
        }
    }

    fn missing(&mut self, kind: &Kind) -> Scalar {
        let blank = self.blank(Ty::of(kind));
        self.keep_if(&Scalar::new(kind.clone(), blank), ExprId::FALSE)
    }

    /// The scalar with each of its expressions replaced, as when it moves to other rows.
    fn map_exprs(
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

    fn map_exprs_of(
        &mut self,
        cell: &Value,
        mut change: impl FnMut(&mut Builder, ExprId) -> ExprId,
    ) -> Value {
        cell.map_scalars(|scalar| self.map_exprs(scalar, &mut change))
    }

    /// Lets `copy` explain itself as the text column `original` does.
    fn pass_hint(&mut self, original: ExprId, copy: ExprId) {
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

    /// The scalar and its cell, if it is known before the run and is not `na`.
    fn known_const<'a>(&self, value: &'a Value) -> Option<(&'a Scalar, flux_ir::Bits)> {
        let Value::Scalar(scalar) = value else {
            return None;
        };
        let bits = self
            .as_const(scalar.value)
            .filter(|_| scalar.valid == ExprId::TRUE && scalar.poison.is_none())?;
        (!scalar.kind.is_float() || !bits.float().is_nan()).then_some((scalar, bits))
    }

    pub fn is_constant(&self, value: &Value) -> bool {
        match value {
            Value::Constant(_) => true,
            Value::Scalar(scalar) => scalar
                .exprs()
                .iter()
                .all(|&node| self.as_const(node).is_some()),
            Value::Record(fields) => fields.values().all(|field| self.is_constant(field)),
            Value::Vector(elements) => elements.iter().all(|element| self.is_constant(element)),
            Value::Sequence(sequence) => sequence
                .element
                .scalars()
                .iter()
                .all(|scalar| self.domain(scalar.value).is_none()),
            _ => false,
        }
    }

    /// A dimensionless number that is known before the run, exactly.
    pub fn exact(&self, value: &Value) -> Option<Constant> {
        if let Value::Constant(constant) = value {
            return Some((**constant).clone());
        }
        match self.known_const(value)? {
            (
                Scalar {
                    kind: Kind::Number(repr, dim),
                    ..
                },
                bits,
            ) if dim.is_none() => match repr {
                Repr::Int => Some(bits.int().into()),
                Repr::Float => Constant::from_float(bits.float()),
                Repr::Decimal(places) => Some(Constant::from_decimal(bits.wide(), *places)),
            },
            _ => None,
        }
    }

    /// A constant whole number of at least `least`. Larger than 2^63 saturates.
    pub fn constant_count(&mut self, value: &Value, what: &str, least: u64) -> Checked<u64> {
        let whole = self.constant_whole(value, what)?;
        if whole < i128::from(least) {
            return Err(ArgumentError::TooSmall {
                what,
                least,
                found: whole,
            }
            .into());
        }
        Ok(whole.min(1 << 63) as u64)
    }

    pub(crate) fn constant_whole(&mut self, value: &Value, what: &str) -> Checked<i128> {
        let Some(exact) = self.exact(value) else {
            let is_number = matches!(
                value.cell(),
                Value::Scalar(Scalar {
                    kind: Kind::Number(..),
                    ..
                })
            );
            return Err(match is_number && !self.is_constant(value) {
                true => ArgumentError::UnknownCount { what }.into(),
                false => ArgumentError::NotNumber {
                    what,
                    found: self.describe(value),
                }
                .into(),
            });
        };
        let Some(whole) = exact.whole() else {
            return Err(ArgumentError::NotWhole { what }.into());
        };
        Ok(whole.to_i128().unwrap_or(if exact.is_negative() {
            i128::MIN
        } else {
            i128::MAX
        }))
    }

    pub fn constant_text(&mut self, value: &Value, what: &str) -> Checked<String> {
        let text = self
            .known_const(value)
            .and_then(|(scalar, _)| self.as_text(scalar.value));
        text.ok_or_else(|| self.not_constant(value, what, "text"))
    }

    pub(crate) fn constant_signal(&mut self, value: &Value, what: &str) -> Checked<bool> {
        let truth = self
            .known_const(value)
            .filter(|(scalar, _)| scalar.kind == Kind::Signal);
        truth
            .map(|(_, bits)| bits.bool())
            .ok_or_else(|| self.not_constant(value, what, "`true` or `false`"))
    }

    /// In nanoseconds, and above zero.
    pub(crate) fn constant_duration(&mut self, value: &Value, what: &str) -> Checked<i128> {
        match self
            .known_const(value)
            .filter(|(scalar, _)| scalar.kind == Kind::Duration)
        {
            Some((_, nanos)) if nanos.wide() > 0 => Ok(nanos.wide()),
            Some(_) => Err(ArgumentError::EmptyDuration { what }.into()),
            None => Err(self.not_constant(value, what, "duration, such as `5m`")),
        }
    }

    pub(crate) fn constant_number(&mut self, value: &Value, what: &str) -> Checked<Constant> {
        self.exact(value)
            .ok_or_else(|| self.not_constant(value, what, "number"))
    }

    fn not_constant(&mut self, value: &Value, what: &str, wanted: &str) -> Failure {
        ArgumentError::NotConstant {
            what,
            wanted,
            is_from_data: !self.is_constant(value),
            found: self.describe(value),
        }
        .into()
    }

    /// A value's kind in the user's words. For a column, that of its cells.
    pub fn describe(&mut self, value: &Value) -> String {
        match value {
            Value::Function(_) => "a function".to_owned(),
            Value::Grouped(_) => "a grouped table".to_owned(),
            Value::Chart(_) => "a chart".to_owned(),
            Value::Descending(_) => "a sort key".to_owned(),
            Value::Table(_) => "a table".to_owned(),
            _ => match self.split(value).and_then(|(_, cell)| self.kind_of(&cell)) {
                Ok(kind) => kind.to_string(),
                Err(_) => "a record of tables, columns or functions".to_owned(),
            },
        }
    }

    /// `ErrKind`: `subject` needs `wanted`, and got `value`.
    pub fn wrong_kind(&mut self, subject: &str, wanted: &str, value: &Value) -> Failure {
        if let Value::Unreadable(reason) = value.cell() {
            return (**reason).clone().into();
        }
        let failure = Failure::from(KindError::WrongKind {
            subject,
            wanted,
            found: self.describe(value),
        });
        match value.cell() {
            Value::Grouped(_) => failure.advise(Advice::FinishGrouping),
            Value::Table(_) => failure.advise(Advice::PickColumn),
            Value::Function(_) => failure.advise(Advice::CallOrInline),
            Value::Descending(_) => failure.advise(Advice::DescInSort),
            cell => self.with_text_help(failure, cell),
        }
    }

    fn with_text_help(&self, failure: Failure, cell: &Value) -> Failure {
        match cell {
            Value::Scalar(Scalar {
                kind: Kind::Str,
                value,
                ..
            }) => failure.advise(match self.hints.get(value) {
                Some(hint) => Advice::FromSource { hint },
                None => Advice::ParseText,
            }),
            _ => failure,
        }
    }
}
