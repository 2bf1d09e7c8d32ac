//! Counts the edges at or below a value. Many constant edges are searched, in time that grows with the logarithm of their number.

use super::{Builder, Checked, Comparison};
use crate::constant::Constant;

use crate::value::{Scalar, Value};
use flux_ir::{Bits, Prim, Scalars, Ty};
use flux_kinds::Kind;
use flux_logical::ExprId;
use std::sync::Arc;

/// Fewer are compared one by one, which runs as fast.
const MANY_EDGES: usize = 16;

impl Builder {
    /// It is `na` where `x` or any edge is.
    pub fn bucket(&mut self, x: &Value, edges: &[Value]) -> Checked {
        self.by_element(
            &[std::slice::from_ref(x), edges].concat(),
            &mut |builder, cells| {
                let missing = builder.is_na(&cells[0])?;
                let none = builder.choose(&missing, &Value::NA, &Constant::from(0).into())?;
                let none = builder.scalar(&none)?;
                let mut tests = Vec::new();
                let mut count = Scalar {
                    kind: Kind::INT,
                    ..none
                };
                for edge in &cells[1..] {
                    let passes =
                        builder.compare_scalars(Comparison::GreaterOrEqual, &cells[0], edge)?;
                    tests.push(passes.value);
                    count.valid = builder.and(count.valid, passes.valid);
                    count.poison = builder.either(count.poison, passes.poison);
                }
                count.value = builder.search_edges(&tests).unwrap_or_else(|| {
                    tests.iter().fold(ExprId::ZERO, |count, &passes| {
                        let one = builder.op1(Prim::BoolToInt, passes);
                        builder.op2(Prim::Add, count, one)
                    })
                });
                Ok(count.into())
            },
        )
    }

    /// How many of the tests hold, by a binary search. `None` unless they are many, and all compare one number with constants.
    fn search_edges(&mut self, tests: &[ExprId]) -> Option<ExprId> {
        let parts = |test: ExprId| {
            // A test of a whole number that may be `na` starts with its validity.
            self.conjuncts(test)
                .into_iter()
                .rev()
                .find_map(|part| match self.as_applied(part)? {
                    (prim @ (Prim::Le | Prim::FLe), &[edge, x]) => {
                        Some((prim.clone(), x, self.as_const(edge)?))
                    }
                    _ => None,
                })
        };
        let (prim, x, _) = parts(*tests.get(MANY_EDGES - 1)?)?;
        let edge = |&test: &ExprId| {
            parts(test)
                .filter(|own| (&own.0, own.1) == (&prim, x))
                .map(|own| own.2)
        };
        let mut edges: Vec<Bits> = tests.iter().map(edge).collect::<Option<_>>()?;
        let ty = self.ty(x);
        edges.sort_by_key(|edge| match ty {
            Ty::Float => flux_ir::float_key(edge.float()).into(),
            _ => edge.whole(ty),
        });
        let edges = Arc::<[Bits]>::from(edges);
        // The count lies from `passed` to `passed + left`.
        let mut passed = ExprId::ZERO;
        let mut left = edges.len() as i64;
        while left > 0 {
            let step = (left + 1) / 2;
            let place = self.apply_with(Prim::Add, passed, step - 1);
            let edge = self.plan.pick(edges.clone(), ty, place);
            let passes = self.op2(prim.clone(), edge, x);
            let further = self.apply_with(Prim::Add, passed, step);
            passed = self.select(passes, further, passed);
            left -= step;
        }
        Some(passed)
    }
}
