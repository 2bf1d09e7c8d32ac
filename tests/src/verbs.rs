//! Adds one verb to a chain, and keeps track of the columns and rows that it leaves.

use super::dice::Dice;
use super::expression::{Field, Place, Writer, any_kind, any_scalar, choose};
use super::table::Ty;

/// No verb multiplies a table past this many rows.
const MOST_ROWS: usize = 300_000;

/// A table in a program.
#[derive(Clone)]
pub struct Frame {
    pub code: String,
    pub fields: Vec<Field>,
    /// At least as many as it has.
    pub rows: usize,
}

pub struct Step<'a> {
    pub dice: Dice,
    pub depth: usize,
    pub frame: Frame,
    /// The second source.
    pub other: &'a Frame,
}

fn names(fields: &[Field]) -> String {
    fields
        .iter()
        .map(|field| field.name.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

impl Step<'_> {
    pub fn any_verb(mut self) -> Frame {
        match self.dice.below(43) {
            0..=4 => self.derive(),
            5..=8 => self.filter(),
            9 => self.redefine(),
            10 => self.pick_columns(),
            11 => self.assert(),
            12 => self.compact(),
            13..=15 => self.sort(),
            16 => self.cut(),
            17 => self.distinct(),
            18..=21 => self.aggregate(),
            22..=25 => self.within_groups(),
            26..=28 => self.join(),
            29 => self.semi_join(),
            30..=32 => self.asof_join(),
            33 => self.cross_join(),
            34 => self.concat(),
            35 => self.pivot(),
            36 => self.unpivot(),
            37 => self.explode(),
            38 => self.fill_gaps(),
            39..=41 => self.flatten(),
            _ if self.dice.percent(30) => self.describe(),
            _ => self.bars(),
        }
        self.frame
    }

    fn push(&mut self, verb: String) {
        self.frame.code += &format!(".{verb}");
    }

    fn write(&mut self, place: Place, form: &str, ty: Ty, depth: usize) -> String {
        Writer {
            dice: &mut self.dice,
            fields: &self.frame.fields,
            place,
            rows: self.frame.rows,
        }
        .fill(form, ty, depth)
    }

    fn fill(&mut self, form: &str) -> String {
        self.write(Place::Rows, form, Ty::Int, self.depth)
    }

    /// Names come from the step's own seed, so that they survive when shrinking drops other steps.
    fn fresh(&mut self, ty: Ty) -> Field {
        Field::new(format!("c{:05}", self.dice.below(100_000)), ty)
    }

    /// New columns, and the fields of a record that defines them.
    fn define(&mut self, place: Place, kinds: &[Ty], depth: usize) -> (Vec<Field>, String) {
        let fields: Vec<Field> = kinds.iter().map(|&ty| self.fresh(ty)).collect();
        let define = |field: &Field| {
            format!(
                "{}: {}",
                field.name,
                self.write(place, "$x", field.ty, depth)
            )
        };
        let record = fields.iter().map(define).collect::<Vec<_>>().join(", ");
        (fields, record)
    }

    fn values(&mut self, place: Place) -> (Vec<Field>, String) {
        let kinds: Vec<Ty> = (0..=self.dice.below(3))
            .map(|_| any_kind(&mut self.dice))
            .collect();
        self.define(
            place,
            &kinds,
            if place == Place::Rows {
                self.depth.max(1)
            } else {
                self.depth.min(2)
            },
        )
    }

    fn key_kinds(&mut self) -> Vec<Ty> {
        (0..self.dice.pick(&[1, 1, 1, 2, 3]))
            .map(|_| any_scalar(&mut self.dice))
            .collect()
    }

    /// Mostly plain columns.
    fn keys(&mut self, kinds: &[Ty]) -> (Vec<Field>, String) {
        let depth = self.dice.pick(&[0, 0, self.depth.min(1)]);
        self.define(Place::Rows, kinds, depth)
    }

    /// Now and then one that the data may break.
    fn cap(&mut self) -> usize {
        if self.dice.percent(4) {
            3
        } else {
            self.frame.rows.max(1)
        }
    }

    fn group_by(&mut self) -> Vec<Field> {
        let kinds = self.key_kinds();
        let (keys, record) = self.keys(&kinds);
        let cap = self.cap();
        let cap = if self.dice.percent(15) {
            self.fill("~1|4|50~, overflow: Drop")
        } else {
            cap.to_string()
        };
        self.push(format!("groupBy({{ {record} }}, maxGroups: {cap})"));
        keys
    }

    fn forget_order(&mut self) {
        self.frame
            .fields
            .iter_mut()
            .for_each(|field| field.ascends = false);
    }

    fn derive(&mut self) {
        let (fields, record) = self.values(Place::Rows);
        self.push(format!("derive({{ {record} }})"));
        self.frame.fields.extend(fields);
    }

    fn filter(&mut self) {
        // A mask that the compiler can decide leaves loops with nothing in them.
        let verb = match self.dice.percent(8) {
            true => self.fill("where(~false|true|isNa(rowIndex())|$b and false~)"),
            false => self
                .fill("where(~$b|fill($b, true)|$b or $i % 3 != 1|not isNa($a) and ($b or $b)~)"),
        };
        self.push(verb);
    }

    fn set(&mut self) {
        let index = self.dice.below(self.frame.fields.len());
        let ty = any_kind(&mut self.dice);
        let name = self.frame.fields[index].name.clone();
        let value = self.write(Place::Rows, "$x", ty, self.depth);
        self.push(format!("set({{ {name}: {value} }})"));
        self.frame.fields[index] = Field::new(name, ty);
    }

    /// Gives columns one value for all the rows, or for each group. The engine keeps such a value once, not in each row.
    pub fn flatten(&mut self) {
        let is_grouped = self.dice.percent(30);
        if is_grouped {
            self.group_by();
        }
        let mut values = Vec::new();
        for field in self
            .frame
            .fields
            .iter_mut()
            .filter(|field| field.ty != Ty::Other)
        {
            let forms: &[&str] = match field.ty {
                Ty::Int => &[
                    "first(_)",
                    "sum(_ % 3)",
                    "count(_)",
                    "countDistinct(_)",
                    "1",
                    "na.as(int)",
                ],
                Ty::Float => &[
                    "last(_)",
                    "sum(_)",
                    "median(_)",
                    "highest(_)",
                    "0.5.as(num)",
                ],
                Ty::Str => &["first(_)", "lowest(_)", "\"a constant that is not short\""],
                _ => &["first(_)", "last(_)"],
            };
            if self.dice.percent(60) {
                values.push(format!(
                    "{}: {}",
                    field.name,
                    self.dice.pick(forms).replace('_', &field.name)
                ));
                field.ascends &= !is_grouped;
            }
        }
        self.push(format!("set({{ {} }})", values.join(", ")));
    }

    fn redefine(&mut self) {
        let kept = choose(&mut self.dice, &self.frame.fields, |field| {
            matches!(field.ty, Ty::Int | Ty::Float | Ty::Str)
        });
        let Some(Field { name, ty, .. }) = kept.filter(|_| self.dice.percent(50)).cloned() else {
            return self.set();
        };
        let value = self.write(Place::Rows, "$x", ty, self.depth);
        self.frame.code = format!("({} with {{ {name}: {value} }})", self.frame.code);
    }

    fn pick_columns(&mut self) {
        let index = self.dice.below(self.frame.fields.len());
        let Field { name, ty, .. } = self.frame.fields[index].clone();
        match self.dice.below(3) {
            0 if self.frame.fields.len() > 1 => {
                self.push(format!("drop({name})"));
                self.frame.fields.remove(index);
            }
            1 => {
                let new = self.fresh(ty).name;
                self.push(format!("rename({{ {new}: {name} }})"));
                self.frame.fields[index].name = new;
            }
            _ => {
                let (fields, record) = self.values(Place::Rows);
                self.push(format!("select({name}, {record})"));
                self.frame.fields = [&self.frame.fields[index..=index], &fields].concat();
            }
        }
    }

    fn assert(&mut self) {
        let verb = self.fill(
            r#"assert(~fill($b, true)|let z = $a in same(z, z)|fill($i != 7, true)~, "generated")"#,
        );
        self.push(verb);
    }

    fn compact(&mut self) {
        self.filter();
        let verb = if self.dice.percent(50) {
            format!("compact(maxRows: {})", self.cap())
        } else {
            "compact()".into()
        };
        self.push(verb);
    }

    fn sort(&mut self) {
        let depth = self.dice.pick(&[0, self.depth]);
        let kinds = self.key_kinds();
        let keys: Vec<String> = kinds
            .iter()
            .map(|&ty| self.write(Place::Rows, "~$x|desc($x)~", ty, depth))
            .collect();
        self.push(format!("sortBy({})", keys.join(", ")));
        self.forget_order();
        if self.dice.percent(40) {
            self.cut();
        }
    }

    fn cut(&mut self) {
        let rows = self.dice.pick(&[0, 1, 2, 5, 5, 10, 10, 40, 40, 1500]);
        let verb = self.dice.pick(&["head", "head", "tail"]);
        self.push(format!("{verb}({rows})"));
        self.frame.rows = self.frame.rows.min(rows);
    }

    fn distinct(&mut self) {
        let key =
            choose(&mut self.dice, &self.frame.fields, |_| true).filter(|_| self.dice.percent(80));
        let key = key.map_or(String::new(), |key| format!("{}, ", key.name));
        let cap = self.cap();
        self.push(format!("distinct({key}maxGroups: {cap})"));
    }

    pub fn aggregate(&mut self) {
        let keys = if self.dice.percent(80) {
            self.group_by()
        } else {
            Vec::new()
        };
        let (fields, record) = self.values(Place::Group);
        self.push(format!("agg((g) -> {{ {record} }})"));
        self.frame.rows = if keys.is_empty() { 1 } else { self.frame.rows };
        self.frame.fields = [keys, fields].concat();
    }

    fn within_groups(&mut self) {
        self.group_by();
        match self.dice.below(8) {
            0 => self.set(),
            1 => self.filter(),
            2 => {
                let verb = self.fill("~head|tail~(~1|2|5~)");
                self.push(verb);
            }
            _ => self.derive(),
        }
    }

    /// The right side of a join: the second source or this very table, perhaps with a mask.
    fn right(&mut self) -> Step<'_> {
        let frame = if self.dice.percent(75) {
            self.other
        } else {
            &self.frame
        }
        .clone();
        let mut right = Step {
            dice: self.dice.fork(),
            depth: self.depth.min(1),
            frame,
            other: self.other,
        };
        if right.dice.percent(30) {
            right.filter();
        }
        right
    }

    /// Gives both sides key columns. The result is the right side, its other columns, and the pairs of keys.
    fn keyed_right(
        &mut self,
        kinds: &[Ty],
        time: Option<&str>,
    ) -> Option<(Frame, Vec<Field>, String)> {
        // The same dice choose the same columns on both sides, whose values then overlap.
        let seed = self.dice.bits();
        let mut right = self.right();
        let (taken, values) = right.values(Place::Rows);
        let time = match time {
            Some(name) => format!(
                "{name}: {}, ",
                right.frame.fields.iter().find(|field| field.ascends)?.name
            ),
            None => String::new(),
        };
        right.dice = Dice::new(seed);
        let (_, right_keys) = right.keys(kinds);
        right.push(format!("select({time}{values}, {right_keys})"));
        let right = right.frame;
        self.dice = Dice::new(seed);
        let (keys, record) = self.keys(kinds);
        if !keys.is_empty() {
            self.push(format!("derive({{ {record} }})"));
        }
        let listed = format!("[{}]", names(&keys));
        self.frame.fields.extend(keys);
        Some((right, taken, listed))
    }

    fn join(&mut self) {
        let kinds = self.key_kinds();
        let kind = self.dice.pick(&["Inner", "Left", "Full"]);
        let Some((right, taken, keys)) = self.keyed_right(&kinds, None) else {
            return;
        };
        let (fanout, overflow) = match self.dice.below(10) {
            0 => (2, ""),
            1..=5 if self.frame.rows * right.rows < 10_000 => (right.rows.max(1), ""),
            _ => (
                self.dice
                    .pick(&[1, 2, 3])
                    .min(MOST_ROWS / (self.frame.rows + 1))
                    .max(1),
                ", overflow: Drop",
            ),
        };
        self.push(format!(
            "join({}, key: {keys}, kind: {kind}, maxFanout: {fanout}{overflow})",
            right.code
        ));
        self.frame.rows = self.frame.rows * fanout + if kind == "Full" { right.rows } else { 0 };
        self.frame.fields.extend(taken);
    }

    fn semi_join(&mut self) {
        let kinds = self.key_kinds();
        let verb = self.dice.pick(&["semiJoin", "antiJoin"]);
        let Some((right, _, keys)) = self.keyed_right(&kinds, None) else {
            return;
        };
        self.push(format!("{verb}({}, key: {keys})", right.code));
    }

    fn asof_join(&mut self) {
        let Some(time) = self
            .frame
            .fields
            .iter()
            .find(|field| field.ascends)
            .cloned()
        else {
            return self.join();
        };
        let kinds = if self.dice.percent(50) {
            self.key_kinds()
        } else {
            Vec::new()
        };
        let Some((right, taken, by)) = self.keyed_right(&kinds, Some(&time.name)) else {
            return;
        };
        let by = if kinds.is_empty() {
            String::new()
        } else {
            format!(", by: {by}")
        };
        let options = "~|, direction: Forward|, direction: Nearest~~||, tolerance: 0s|, tolerance: 2m~~||, strict: true~";
        let options = self.fill(options);
        self.push(format!(
            "asofJoin({}, key: {}{by}{options})",
            right.code, time.name
        ));
        self.frame.fields.extend(taken);
    }

    fn cross_join(&mut self) {
        let rows = 3.min(MOST_ROWS / (self.frame.rows + 1)).max(1);
        let mut right = self.right();
        let (taken, values) = right.values(Place::Rows);
        let verb = format!(
            "crossJoin({}.select({values}).head({rows}))",
            right.frame.code
        );
        self.push(verb);
        self.frame.rows *= rows;
        self.frame.fields.extend(taken);
    }

    fn concat(&mut self) {
        let mut second = Step {
            dice: self.dice.fork(),
            frame: self.frame.clone(),
            ..*self
        };
        second.filter();
        self.push(format!("concat({})", second.frame.code));
        self.frame.rows *= 2;
        self.forget_order();
    }

    fn pivot(&mut self) {
        let ty = any_scalar(&mut self.dice);
        let index = any_scalar(&mut self.dice);
        let (mut fields, index) = self.keys(&[index]);
        let cap = self.cap();
        let labels = [self.fresh(ty), self.fresh(ty)];
        let a = &labels[0].name;
        let b = &labels[1].name;
        // A plain column mostly has several rows for a cell, which is a fault.
        let values = if self.dice.percent(20) { "$x" } else { "$R" };
        let form = format!(
            r#"on: ["{a}", "{b}", "other"][$i % 4], values: {values}, labels: ["{a}", "{b}"]"#
        );
        let cells = self.write(Place::Rows, &form, ty, self.depth.min(1));
        self.push(format!(
            "pivot(index: {{ {index} }}, {cells}, maxGroups: {cap})"
        ));
        fields.extend(labels);
        self.frame.fields = fields;
    }

    fn unpivot(&mut self) {
        let ty = any_scalar(&mut self.dice);
        let (fields, record) = self.keys(&[ty, ty]);
        let name = self.fresh(Ty::Str);
        let value = self.fresh(ty);
        let renamed = format!("{}: name, {}: value", name.name, value.name);
        self.push(format!(
            "derive({{ {record} }}).unpivot({}).rename({{ {renamed} }})",
            names(&fields)
        ));
        self.frame.fields.extend([name, value]);
        self.frame.rows *= 2;
    }

    fn explode(&mut self) {
        let ty = any_kind(&mut self.dice);
        let field = self.fresh(ty);
        let vector = self.write(Place::Rows, "[$x, ?x]", ty, self.depth);
        self.push(format!("derive({0}, {vector}).explode({0})", field.name));
        self.frame.fields.push(field);
        self.frame.rows *= 2;
    }

    fn fill_gaps(&mut self) {
        let time = self
            .frame
            .fields
            .iter()
            .find(|field| field.ascends)
            .filter(|_| self.frame.rows < 10_000);
        let Some(time) = time.map(|time| time.name.clone()) else {
            return self.derive();
        };
        let by = choose(&mut self.dice, &self.frame.fields, |field| {
            field.ty == Ty::Signal
        });
        let by = by
            .filter(|_| self.dice.percent(50))
            .map_or(String::new(), |by| format!(", by: {}", by.name));
        self.frame.rows = 10 * self.frame.rows + 100;
        self.push(format!(
            "fillGaps(on: {time}, every: 1m{by}, maxRows: {})",
            self.frame.rows
        ));
        self.forget_order();
    }

    fn describe(&mut self) {
        let (_, record) = self.values(Place::Rows);
        self.push(format!("select({record}).describe().select(missing, mean)"));
        self.frame.fields = vec![
            Field::new("missing", Ty::Int),
            Field::new("mean", Ty::Other),
        ];
        self.frame.rows = 8;
    }

    fn bars(&mut self) {
        let bars = self.fill("high: $f, low: $f, close: $f");
        let field = self.fresh(Ty::Float);
        let indicator = self.fill("~atr(3)|atr()|trueRange()~");
        self.push(format!(
            "derive({{ {bars}, {}: {indicator} }}).drop(high, low, close)",
            field.name
        ));
        self.frame.fields.push(field);
    }
}
