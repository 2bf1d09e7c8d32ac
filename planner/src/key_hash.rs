//! Divides keys into parts by their hash, for the shares of a cluster and for partitions on disk.

use flux_ir::{Prim, Routine, Scalars, Ty};
use flux_logical::{ExprId, Key, Plan};
use twox_hash::XxHash3_64;

/// Which of `count` parts has a key. The hash is one with a specification, since every machine must deal a key alike.
pub fn part_of_key(plan: &mut Plan, keys: &[Key], count: u64) -> ExprId {
    let lane = |&Key { value, valid }: &Key| match plan.ty(value) {
        Ty::Float => plan.op1(Prim::FloatKey, value),
        ty => {
            let blank = plan.blank(ty);
            plan.select(valid, value, blank)
        }
    };
    let lanes = Vec::from_iter(keys.iter().map(lane));
    let types = Vec::from_iter(lanes.iter().map(|&lane| plan.ty(lane)));
    let name = format!("part_of({count}, {types:?})");
    let mut routine = Routine::new(name, &types.clone(), Ty::Int, move |key| {
        let hash = types.iter().enumerate().fold(0, |hash, (at, ty)| match ty {
            Ty::Text if !key.bits(at).text().is_inline() => {
                XxHash3_64::oneshot_with_seed(hash, key.str(at).as_bytes())
            }
            _ => XxHash3_64::oneshot_with_seed(
                hash,
                &(key.bits(at).0 & u128::MAX >> (128 - 8 * ty.bytes())).to_le_bytes(),
            ),
        });
        ((u128::from(hash) * u128::from(count)) >> 64) as i64
    });
    routine.parts = Some(count);
    plan.call(routine, &lanes)
}
