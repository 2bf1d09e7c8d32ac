//! Builds scalar expressions, folding constants and trivial logic on the way.
//!
//! The logical plan and the graph both build theirs through this, so they fold alike. Capacities
//! and validity depend on the folding, so it happens with or without the optimizer.

use crate::batch::Ty;
use crate::bits::Bits;
use crate::prim::Prim;
use crate::routine::Routine;
use crate::site::SiteId;
use crate::text_pool::TextPool;
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Longer results are left for the run, so that a program cannot fill the compiler with text.
const LONGEST_FOLDED_TEXT: u64 = 1 << 20;

/// A formula over floats, bracketed in full so that its order of operations is plain to see.
#[macro_export]
macro_rules! formula {
    ($b:expr, ($l:tt + $r:tt)) => { $crate::formula!(@apply $b, FAdd, $l, $r) };
    ($b:expr, ($l:tt - $r:tt)) => { $crate::formula!(@apply $b, FSub, $l, $r) };
    ($b:expr, ($l:tt * $r:tt)) => { $crate::formula!(@apply $b, FMul, $l, $r) };
    ($b:expr, ($l:tt / $r:tt)) => { $crate::formula!(@apply $b, FDiv, $l, $r) };
    ($b:expr, $number:literal) => { $b.float($number) };
    ($b:expr, $node:ident) => { $node };
    (@apply $b:expr, $prim:ident, $l:tt, $r:tt) => {{
        let operands = [$crate::formula!($b, $l), $crate::formula!($b, $r)];
        $b.apply($crate::Prim::$prim, &operands)
    }};
}

/// Names the variables of a loop, recurrence or window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Binder {
    /// Its body is still being built.
    Open(u32),
    /// Numbered by the height of the binders inside it, so that equal bodies are one node.
    Closed(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// An arena in which equal expressions are one, and operands come before their users.
pub trait Scalars {
    type Id: Copy + Ord;

    const FALSE: Self::Id;
    const TRUE: Self::Id;

    fn ty(&self, id: Self::Id) -> Ty;

    fn as_const(&self, id: Self::Id) -> Option<Bits>;

    /// The primitive and its operands, if the expression applies one.
    fn as_applied(&self, id: Self::Id) -> Option<(&Prim, &[Self::Id])>;

    fn texts(&self) -> &TextPool;

    fn texts_mut(&mut self) -> &mut TextPool;

    /// Adds the constant exactly as given.
    fn add_const(&mut self, ty: Ty, bits: Bits) -> Self::Id;

    /// Adds the application exactly as given.
    fn add_applied(&mut self, prim: Prim, ty: Ty, operands: &[Self::Id]) -> Self::Id;

    fn open_binder(&mut self) -> Binder;

    fn var(&mut self, binder: Binder, index: usize, ty: Ty) -> Self::Id;

    /// Whether a float is known to be a number.
    fn is_never_nan(&self, id: Self::Id) -> bool {
        matches!(
            self.as_applied(id),
            Some((Prim::IntToFloat | Prim::DecimalToFloat(_), _))
        )
    }

    fn constant(&mut self, ty: Ty, bits: impl Into<Bits>) -> Self::Id {
        let bits = bits.into();
        // One NaN for all, so that `na` is one expression.
        let is_nan = ty == Ty::Float && bits.float().is_nan();
        self.add_const(ty, if is_nan { f64::NAN.into() } else { bits })
    }

    fn int(&mut self, value: i64) -> Self::Id {
        self.constant(Ty::Int, value)
    }

    fn float(&mut self, value: f64) -> Self::Id {
        self.constant(Ty::Float, value)
    }

    fn wide(&mut self, value: i128) -> Self::Id {
        self.constant(Ty::Wide, value)
    }

    fn text(&mut self, text: &str) -> Self::Id {
        let cell = self.texts_mut().cell(text);
        self.add_const(Ty::Text, cell)
    }

    /// The constant [`Bits::blank`].
    fn blank(&mut self, ty: Ty) -> Self::Id {
        self.constant(ty, Bits::blank(ty))
    }

    /// The blank of the same type as `like`.
    fn blank_like(&mut self, like: Self::Id) -> Self::Id {
        self.blank(self.ty(like))
    }

    fn site_code(&mut self, site: SiteId) -> Self::Id {
        self.int(site.0.into())
    }

    fn as_text(&self, id: Self::Id) -> Option<String> {
        let cell = self.as_const(id).filter(|_| self.ty(id) == Ty::Text)?;
        self.texts().get(&cell).map(str::to_owned)
    }

    /// A constant as a person would write it.
    fn spell_const(&self, id: Self::Id) -> Option<String> {
        let bits = self.as_const(id)?;
        Some(match self.ty(id) {
            Ty::Bool => bits.bool().to_string(),
            Ty::Int => bits.int().to_string(),
            Ty::Float => format!("{:?}", bits.float()),
            Ty::Wide => format!("{}w", bits.wide()),
            Ty::Text => format!("{:?}", self.as_text(id)?),
        })
    }

    /// The expression's operands, if it applies `prim`.
    fn operands_of(&self, id: Self::Id, prim: &Prim) -> Option<&[Self::Id]> {
        let (own, operands) = self.as_applied(id)?;
        (own == prim).then_some(operands)
    }

    /// The same for a primitive that takes one operand.
    fn operand_of(&self, id: Self::Id, prim: &Prim) -> Option<Self::Id> {
        match self.operands_of(id, prim)? {
            &[operand] => Some(operand),
            _ => None,
        }
    }

    /// The conditions that `mask` is the `And` of, in evaluation order.
    fn conjuncts(&self, mask: Self::Id) -> Vec<Self::Id> {
        let mut pending = BTreeSet::from([mask]);
        let mut parts = Vec::new();
        // Taking the latest first meets each shared part once.
        while let Some(id) = pending.pop_last() {
            match self.operands_of(id, &Prim::And) {
                Some(operands) => pending.extend(operands),
                None if id == Self::TRUE => {}
                None => parts.push(id),
            }
        }
        parts.reverse();
        parts
    }

    fn apply(&mut self, prim: Prim, operands: &[Self::Id]) -> Self::Id {
        let ty = prim.result(self.ty(operands[operands.len() - 1]));
        fold_logic(self, &prim, operands)
            .or_else(|| fold_constants(self, &prim, operands, ty))
            .unwrap_or_else(|| self.add_applied(prim, ty, operands))
    }

    /// Applies `prim` to `a` and a whole constant of `a`'s type.
    fn apply_with(&mut self, prim: Prim, a: Self::Id, constant: impl Into<i128>) -> Self::Id {
        let ty = self.ty(a);
        let constant = self.constant(ty, Bits::from_whole(constant.into(), ty));
        self.apply(prim, &[a, constant])
    }

    fn op1(&mut self, prim: Prim, a: Self::Id) -> Self::Id {
        self.apply(prim, &[a])
    }

    fn op2(&mut self, prim: Prim, a: Self::Id, b: Self::Id) -> Self::Id {
        self.apply(prim, &[a, b])
    }

    fn call(&mut self, routine: Routine, operands: &[Self::Id]) -> Self::Id {
        let types = operands.iter().map(|&operand| self.ty(operand));
        assert!(
            types.eq(routine.operands().iter().copied()),
            "wrong operands for {routine:?}"
        );
        self.apply(Prim::Call(Arc::new(routine)), operands)
    }

    fn and(&mut self, a: Self::Id, b: Self::Id) -> Self::Id {
        self.op2(Prim::And, a, b)
    }

    fn or(&mut self, a: Self::Id, b: Self::Id) -> Self::Id {
        self.op2(Prim::Or, a, b)
    }

    fn not(&mut self, a: Self::Id) -> Self::Id {
        self.op1(Prim::Not, a)
    }

    fn and_not(&mut self, a: Self::Id, b: Self::Id) -> Self::Id {
        let not_b = self.not(b);
        self.and(a, not_b)
    }

    fn all(&mut self, conditions: impl IntoIterator<Item = Self::Id>) -> Self::Id {
        let conditions = conditions.into_iter();
        conditions.fold(Self::TRUE, |all, condition| self.and(all, condition))
    }

    fn select(&mut self, condition: Self::Id, then: Self::Id, otherwise: Self::Id) -> Self::Id {
        self.apply(Prim::Select, &[condition, then, otherwise])
    }

    /// Compares two values of one type, whatever their validity.
    fn ordered(&mut self, op: Comparison, a: Self::Id, b: Self::Id) -> Self::Id {
        let ty = self.ty(a);
        let is_inline = |id| {
            self.as_const(id)
                .is_some_and(|cell| cell.text().is_inline())
        };
        let by_type = |float, other| if ty == Ty::Float { float } else { other };
        match op {
            Comparison::Greater => self.ordered(Comparison::Less, b, a),
            Comparison::GreaterOrEqual => self.ordered(Comparison::LessOrEqual, b, a),
            Comparison::NotEqual => {
                let equal = self.ordered(Comparison::Equal, a, b);
                self.not(equal)
            }
            _ if ty == Ty::Text && !(op == Comparison::Equal && (is_inline(a) || is_inline(b))) => {
                let compare = Routine::new(Routine::COMPARE_TEXT, &[Ty::Text; 2], Ty::Int, |x| {
                    x.str(0).cmp(x.str(1)) as i64
                });
                let order = self.call(compare, &[a, b]);
                let zero = self.int(0);
                self.ordered(op, order, zero)
            }
            Comparison::Equal => self.op2(by_type(Prim::FEq, Prim::Eq), a, b),
            Comparison::Less => self.op2(by_type(Prim::FLt, Prim::Lt), a, b),
            Comparison::LessOrEqual => self.op2(by_type(Prim::FLe, Prim::Le), a, b),
        }
    }

    /// `challenger` if it is strictly further in the direction of `op`, and otherwise `holder`.
    fn better(&mut self, op: Comparison, challenger: Self::Id, holder: Self::Id) -> Self::Id {
        match (self.ty(holder), op) {
            (Ty::Float, Comparison::Less) => self.op2(Prim::Lesser, challenger, holder),
            (Ty::Float, _) => self.op2(Prim::Greater, challenger, holder),
            _ => {
                let wins = self.ordered(op, challenger, holder);
                self.select(wins, challenger, holder)
            }
        }
    }
}

fn fold_constants<S: Scalars + ?Sized>(
    arena: &mut S,
    prim: &Prim,
    operands: &[S::Id],
    ty: Ty,
) -> Option<S::Id> {
    let typed = |&id: &S::Id| Some((arena.ty(id), arena.as_const(id)?));
    let cells: SmallVec<[(Ty, Bits); 4]> = operands.iter().map(typed).collect::<Option<_>>()?;
    if let Prim::Call(routine) = prim {
        let lens = Vec::from_iter(cells.iter().map(|(_, cell)| cell.text().len() as u64));
        (routine.longest_result(&lens) <= LONGEST_FOLDED_TEXT).then_some(())?;
    }
    let result = arena.texts_mut().eval(prim, &cells);
    Some(arena.constant(ty, result))
}

fn fold_logic<S: Scalars + ?Sized>(
    arena: &mut S,
    prim: &Prim,
    operands: &[S::Id],
) -> Option<S::Id> {
    let negated = |id| arena.operand_of(id, &Prim::Not);
    match (prim, operands) {
        (Prim::And | Prim::Or, &[a, b]) => {
            let [deciding, neutral] = match prim {
                Prim::And => [S::FALSE, S::TRUE],
                _ => [S::TRUE, S::FALSE],
            };
            let absorbs = |whole, part| {
                let parts = arena.operands_of(whole, prim).unwrap_or_default();
                part == neutral || whole == part || parts.contains(&part)
            };
            if a == deciding || b == deciding {
                Some(deciding)
            } else if absorbs(a, b) {
                Some(a)
            } else if absorbs(b, a) {
                Some(b)
            } else {
                (negated(a) == Some(b) || negated(b) == Some(a)).then_some(deciding)
            }
        }
        (Prim::Not, &[a]) => negated(a),
        (Prim::Select, &[condition, then, otherwise]) => {
            if condition == S::TRUE || then == otherwise {
                Some(then)
            } else if condition == S::FALSE {
                Some(otherwise)
            } else if otherwise == S::FALSE {
                Some(arena.and(condition, then))
            } else if then == S::TRUE {
                Some(arena.or(condition, otherwise))
            } else if then == S::FALSE {
                Some(arena.and_not(otherwise, condition))
            } else {
                let opposite = negated(condition)?;
                Some(arena.select(opposite, otherwise, then))
            }
        }
        (Prim::IsNan, &[a]) => arena.is_never_nan(a).then_some(S::FALSE),
        _ => None,
    }
}
