//! Random numbers, which are pure functions of their operands.

use super::{Builder, Checked};
use crate::error::ShapeError;
use crate::value::{Scalar, Value};
use flux_ir::{Direct, Prim, Routine, Scalars, Ty};
use flux_kinds::Kind;
use flux_logical::{ExprId, Poison};
use flux_stdlib::random;

#[derive(Clone, Copy)]
pub enum Draw {
    Uniform,
    Normal,
    Integer,
}

impl Builder {
    /// The routine's result, which is `na` where an operand is, or where `is_sound` is false.
    fn drawn(
        &mut self,
        routine: Routine,
        kind: Kind,
        operands: &[Scalar],
        is_sound: ExprId,
    ) -> Value {
        let value = self.call(
            routine,
            &Vec::from_iter(operands.iter().map(|operand| operand.value)),
        );
        let known = self.all(
            operands
                .iter()
                .map(|operand| operand.valid)
                .chain([is_sound]),
        );
        let poison = operands.iter().fold(Poison::NONE, |poison, operand| {
            self.either(poison, operand.poison)
        });
        Scalar {
            poison,
            ..self.keep_if(&Scalar::new(kind, value), known)
        }
        .into()
    }

    /// `operands` are the counter, for `Integer` the number of choices, and the seed.
    pub(crate) fn draw(&mut self, draw: Draw, subject: &str, operands: &[Value]) -> Checked {
        self.by_element(operands, &mut |builder, cells| {
            let ints = cells
                .iter()
                .map(|cell| builder.whole_operand(cell, subject))
                .collect::<Checked<Vec<_>>>()?;
            let float = |routine| (routine, Kind::NUM, ExprId::TRUE);
            let (routine, kind, is_sound) = match draw {
                Draw::Uniform => float(Routine::direct("uniform", Direct::OfInts(random::uniform))),
                Draw::Normal => float(Routine::direct("normal", Direct::OfInts(random::normal))),
                Draw::Integer => {
                    let routine = Routine::new("integer", &[Ty::Int; 3], Ty::Int, |x| {
                        random::integer(x.int(0), x.int(1), x.int(2))
                    });
                    (
                        routine,
                        Kind::INT,
                        builder.op2(Prim::Lt, ExprId::ZERO, ints[1].value),
                    )
                }
            };
            Ok(builder.drawn(routine, kind, &ints, is_sound))
        })
    }

    pub(crate) fn philox(&mut self, counter: &Value, key: &Value) -> Checked {
        self.by_row(&[counter.clone(), key.clone()], &mut |builder, cells| {
            if (cells[0].vector_len(), cells[1].vector_len()) != (Some(4), Some(2)) {
                return Err(ShapeError::PhiloxWords.into());
            }
            let words = [builder.elements(&cells[0])?, builder.elements(&cells[1])?].concat();
            let words = words
                .iter()
                .map(|word| builder.whole_operand(word, "`rand.philox`"))
                .collect::<Checked<Vec<_>>>()?;
            let end = builder.int(1 << 32);
            let fits: Vec<ExprId> = words
                .iter()
                .map(|word| builder.is_index(word, end))
                .collect();
            let all_fit = builder.all(fits);
            let word = |at: usize| {
                let routine = Routine::new(
                    format!("philox word {at}"),
                    &[Ty::Int; 6],
                    Ty::Int,
                    move |x| {
                        let word = |at| x.int(at) as u32;
                        i64::from(random::philox([0, 1, 2, 3].map(word), [4, 5].map(word))[at])
                    },
                );
                builder.drawn(routine, Kind::INT, &words, all_fit)
            };
            Ok(Value::Vector((0..4).map(word).collect()))
        })
    }
}
