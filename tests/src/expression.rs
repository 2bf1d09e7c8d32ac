//! Writes well-kinded expressions by filling in the forms of the grammar.

use super::dice::{Dice, hash};
use super::table::Ty::{self, *};
use super::{grammar, levels};

const SCALARS: [Ty; 13] = [
    Int, Int, Int, Float, Float, Float, Decimal, Str, Str, Signal, Date, Time, Duration,
];

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: Ty,
    /// Whether it is a time that never falls, as windows of time and as-of joins need.
    pub ascends: bool,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Ty) -> Field {
        Field {
            name: name.into(),
            ty,
            ascends: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In a verb's argument.
    Rows,
    /// In `agg`, outside any reduction.
    Group,
    /// In the step of a recurrence, which cannot look along the rows.
    Step,
}

pub struct Writer<'a> {
    pub dice: &'a mut Dice,
    pub fields: &'a [Field],
    pub place: Place,
    /// The most rows that the table has.
    pub rows: usize,
}

pub fn any_scalar(dice: &mut Dice) -> Ty {
    dice.pick(&SCALARS)
}

pub fn any_kind(dice: &mut Dice) -> Ty {
    if dice.percent(10) {
        dice.pick(&[Vector, Record])
    } else {
        any_scalar(dice)
    }
}

/// Chooses by a hash of the names, so that the choice mostly survives when shrinking drops other columns.
pub fn choose<'f>(
    dice: &mut Dice,
    fields: &'f [Field],
    fits: impl Fn(&Field) -> bool,
) -> Option<&'f Field> {
    let salt = dice.bits();
    fields
        .iter()
        .filter(|field| fits(field))
        .max_by_key(|field| hash(salt, &field.name))
}

impl Writer<'_> {
    pub fn expression(&mut self, ty: Ty, depth: usize) -> String {
        // Each part has its own dice, so that a shallower expression keeps its outer form.
        let mut dice = self.dice.fork();
        let mut writer = Writer {
            dice: &mut dice,
            ..*self
        };
        if writer.dice.percent(15) || depth == 0 {
            return writer.leaf(ty, depth);
        }
        let mixed = levels::in_rows(ty);
        if writer.place == Place::Rows && !mixed.is_empty() && writer.dice.percent(20) {
            let form = writer.dice.pick(mixed);
            return writer.fill(form, ty, depth - 1);
        }
        let forms = match writer.dice.percent(40) && writer.place == Place::Rows {
            true => [
                grammar::along(ty),
                grammar::ALONG_FOR_ANY,
                grammar::ALONG_FOR_SCALARS,
            ],
            false => [
                grammar::row_wise(ty),
                grammar::ROW_WISE_FOR_ANY,
                grammar::ROW_WISE_FOR_SCALARS,
            ],
        };
        writer.one_of(forms, ty, depth - 1)
    }

    /// The forms are those for this kind, for any kind and for any scalar.
    fn one_of(&mut self, [own, any, scalar]: [&[&str]; 3], ty: Ty, depth: usize) -> String {
        let shared = if SCALARS.contains(&ty) {
            [any, scalar].concat()
        } else {
            any.to_vec()
        };
        let forms = if self.dice.percent(65) && !own.is_empty() {
            own
        } else {
            &shared
        };
        let form = self.dice.pick(forms);
        self.fill(form, ty, depth)
    }

    fn leaf(&mut self, ty: Ty, depth: usize) -> String {
        if self.place == Place::Group {
            let depth = depth + usize::from(self.dice.percent(30));
            let mut rows = Writer {
                dice: self.dice,
                place: Place::Rows,
                ..*self
            };
            return match rows.dice.percent(10) {
                true => rows.fill(grammar::REDUCTIONS_OF_PARTS[0], ty, depth),
                false => rows.reduction(ty, depth),
            };
        }
        match choose(self.dice, self.fields, |field| field.ty == ty) {
            Some(field) => field.name.clone(),
            None if ty == Int => "rowIndex()".to_owned(),
            None => self.fill(grammar::from_others(ty), ty, 0),
        }
    }

    fn reduction(&mut self, ty: Ty, depth: usize) -> String {
        let mixed = levels::reductions(ty);
        if !mixed.is_empty() && self.dice.percent(12) {
            let form = self.dice.pick(mixed);
            return self.fill(form, ty, 0);
        }
        self.one_of(
            [
                grammar::reductions(ty),
                grammar::REDUCTIONS_FOR_ANY,
                grammar::REDUCTIONS_FOR_SCALARS,
            ],
            ty,
            depth,
        )
    }

    /// Fills in a form, where `$x` is of the kind `ty`.
    pub fn fill(&mut self, form: &str, ty: Ty, depth: usize) -> String {
        let chosen = form
            .split('~')
            .enumerate()
            .map(|(index, part)| match index % 2 {
                0 => part,
                _ => self.dice.pick(&part.split('|').collect::<Vec<_>>()),
            });
        let form: String = chosen.collect();
        let mut text = String::new();
        let mut letters = form.chars();
        while let Some(letter) = letters.next() {
            match letter {
                '$' | '?' => text += &self.hole(letters.next().unwrap(), letter == '?', ty, depth),
                _ => text.push(letter),
            }
        }
        text
    }

    fn hole(&mut self, letter: char, may_be_constant: bool, made: Ty, depth: usize) -> String {
        let ty = match letter {
            'w' => return self.window(),
            'z' => {
                return self.fill(
                    r#"~||, tz: "Europe/Paris"|, tz: "Asia/Kathmandu"~"#,
                    made,
                    0,
                );
            }
            'R' => return self.reduction(made, depth),
            'S' => return self.recurrence("scan", made, depth),
            'F' => return self.recurrence("fold", made, depth),
            'I' => return self.iteration(made, depth),
            'x' => made,
            'n' => self.dice.pick(&[Int, Float, Float, Decimal]),
            'a' => any_scalar(self.dice),
            _ => [
                Int, Float, Decimal, Str, Signal, Date, Time, Duration, Vector, Record,
            ]["ifdsbDTpvr"
                .find(letter)
                .expect("the grammar has that letter")],
        };
        match may_be_constant && self.dice.percent(50) {
            true => self.dice.pick(grammar::constants(ty)).to_owned(),
            false => self.expression(ty, depth),
        }
    }

    fn window(&mut self) -> String {
        match choose(self.dice, self.fields, |field| field.ascends)
            .filter(|_| self.dice.percent(35))
        {
            Some(time) => {
                let max_rows = if self.dice.percent(3) {
                    4
                } else {
                    self.rows.clamp(1, 2000)
                };
                format!(
                    "{}, on: {}, maxRows: {max_rows}",
                    self.dice.pick(&["1s", "1m", "150s", "20m"]),
                    time.name
                )
            }
            None => self
                .dice
                .pick(&[1, 2, 2, 3, 3, 3, 4, 5, 8, 20, 33, 600])
                .to_string(),
        }
    }

    /// A step's result, which must have its state's kind. Text that a step builds could grow without end.
    fn step(&mut self, fields: &[Field], ty: Ty, depth: usize) -> String {
        let mut step = Writer {
            dice: self.dice,
            fields,
            place: Place::Step,
            rows: self.rows,
        };
        match ty {
            Str | Record => format!(
                "if {} then {} else {}",
                step.leaf(Signal, 0),
                fields[0].name,
                fields[1].name
            ),
            Decimal => step.fill("$x.as(decimal(2))", ty, depth + 1),
            _ => step.fill("$x", ty, depth + 1),
        }
    }

    fn recurrence(&mut self, name: &str, ty: Ty, depth: usize) -> String {
        let inputs = self.fill("{ a: $x, n: $i }", ty, depth);
        let start = self.dice.pick(grammar::constants(ty));
        let start = if ty == Decimal {
            format!("{start}.as(decimal(2))")
        } else {
            start.to_owned()
        };
        let mut fields = vec![
            Field::new("acc", ty),
            Field::new("row.a", ty),
            Field::new("row.n", Int),
        ];
        if self.dice.percent(60) {
            return format!(
                "{name}({inputs}, {start}, (acc, row) -> {})",
                self.step(&fields, ty, depth)
            );
        }
        fields[0].name = "acc.a".to_owned();
        fields.push(Field::new("acc.n", Int));
        let step = self.step(&fields, ty, depth);
        format!(
            "{name}({inputs}, {{ a: {start}, n: 0 }}, (acc, row) -> {{ a: {step}, n: acc.n + 1 }}).a"
        )
    }

    fn iteration(&mut self, ty: Ty, depth: usize) -> String {
        let times = self.dice.pick(&[0, 1, 3, 6]);
        let start = self.expression(ty, depth);
        let mut fields = vec![Field::new("state", ty), Field::new("turn", Int)];
        if self.place != Place::Group {
            fields.extend(choose(self.dice, self.fields, |field| field.ty == ty).cloned());
        }
        format!(
            "iterate({times}, {start}, (state, turn) -> state - {})",
            self.step(&fields, ty, depth.min(1))
        )
    }
}
