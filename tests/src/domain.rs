//! The values that a column draws from. Each style aims at a shortcut that an engine might take:
//! indexing by a dense key, comparing a prefix, or hashing the low word.

use super::dice::{Dice, mix};
use super::table::{Cell, Ty};

const INT_EDGES: [i64; 10] = [
    0,
    i64::MAX,
    i64::MIN,
    -1,
    i64::MIN + 1,
    i64::MAX - 1,
    1 << 32,
    -(1 << 31),
    1 << 53,
    255,
];
const FLOAT_EDGES: [f64; 11] = [
    0.0,
    -0.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
    1.0,
    -1.0,
    5e-324,
    -5e-324,
    f64::MAX,
    f64::MIN,
    0.5,
];
const TEXT_EDGES: [&str; 12] = [
    "",
    "a",
    "a\0",
    "A",
    " a ",
    "\0",
    "é",
    "straße",
    "ŉİ",
    "日本語のテキスト",
    "\u{10ffff}",
    "a,\"b\"\nc",
];
const DAY_EDGES: [i64; 7] = [0, -1, 19_782, -719_162, 2_932_896, 11_016, -25_508];
const MICROS_A_DAY: i64 = 86_400_000_000;
/// An hour before Europe's clocks went forward in 2024.
const BEFORE_SUMMER: i64 = 1_711_843_200_000_000;

#[derive(Clone)]
pub struct Domain {
    pub ty: Ty,
    /// About how many distinct values it has.
    pub size: usize,
    style: usize,
    salt: u64,
}

impl Domain {
    /// The styles below this one are safe to do arithmetic on.
    const TAME_STYLES: usize = 4;

    /// Values of ordinary size, for a table of `rows` rows.
    pub fn tame(dice: &mut Dice, ty: Ty, rows: usize) -> Domain {
        let size = dice.pick(&[
            1,
            2,
            3,
            5,
            12,
            40,
            300,
            rows / 4 + 1,
            rows + 1,
            4 * rows + 1,
        ]);
        Domain {
            ty,
            size,
            style: dice.below(Domain::TAME_STYLES),
            salt: dice.bits(),
        }
    }

    /// Also the largest and smallest values of the kind.
    pub fn wild(dice: &mut Dice, ty: Ty, rows: usize) -> Domain {
        Domain {
            style: dice.below(10),
            ..Domain::tame(dice, ty, rows)
        }
    }

    pub fn nth(&self, n: usize) -> Cell {
        let noise = mix(self.salt ^ n as u64);
        let n = n as i64;
        match self.ty {
            Ty::Int => Cell::Whole(self.int(n, noise).into()),
            Ty::Float => Cell::float(self.float(n, noise)),
            Ty::Decimal => Cell::Whole(match self.style {
                // These differ only in their high words.
                4 | 5 => i128::from(n - 3) << 64,
                6 if n < 2 => (10i128.pow(38) - 1) * i128::from(1 - 2 * n),
                _ => self.int(n, noise).into(),
            }),
            Ty::Str => Cell::Text(self.text(n as usize, noise)),
            Ty::Signal => Cell::Whole(((n as u64 ^ self.salt) & 1).into()),
            Ty::Date => Cell::Whole(self.day(n, noise).into()),
            Ty::Time => Cell::Whole(i128::from(match self.style {
                0 => BEFORE_SUMMER + n * 600_000_000,
                1 => n - 5,
                _ => self.day(n, noise) * MICROS_A_DAY + (noise >> 8) as i64 % MICROS_A_DAY,
            })),
            other => panic!("tables hold no {other:?}"),
        }
    }

    fn int(&self, n: i64, noise: u64) -> i64 {
        match self.style {
            0 => n,
            1 => n - self.size as i64 / 2,
            2 => 1000 - 3 * n,
            3 => (noise % 200_001) as i64 - 100_000,
            4 => i64::MAX - n,
            5 => i64::MIN + n,
            6 => (n - 2) << 32,
            7 => noise as i64,
            8 => INT_EDGES.get(n as usize).copied().unwrap_or(n),
            // Dense but for the last, which an ordered column meets late.
            _ if n + 1 == self.size as i64 => self.salt as i64 >> (self.salt % 50),
            _ => n,
        }
    }

    fn float(&self, n: i64, noise: u64) -> f64 {
        match self.style {
            0 => FLOAT_EDGES[..2]
                .get(n as usize)
                .copied()
                .unwrap_or((n - 8) as f64 / 4.0),
            1 => 100.0 + (noise % 10_000) as f64 / 100.0,
            2 => (noise % 2001) as f64 / 1000.0 - 1.0,
            3 => FLOAT_EDGES[..6]
                .get(n as usize)
                .copied()
                .unwrap_or(n as f64 * 0.1),
            4 => f64::from_bits(1f64.to_bits() + n as u64),
            5 => -f64::from_bits(n as u64),
            6 | 7 => f64::from_bits(noise),
            _ => FLOAT_EDGES.get(n as usize).copied().unwrap_or(-n as f64),
        }
    }

    fn day(&self, n: i64, noise: u64) -> i64 {
        match self.style {
            0 | 2 => 19_770 + n % 100_000,
            1 => n % 100_000 - 5,
            3..=6 => (noise % 60_000) as i64 - 30_000,
            _ => DAY_EDGES.get(n as usize).copied().unwrap_or(n % 100_000),
        }
    }

    fn text(&self, n: usize, noise: u64) -> String {
        let stem = "the same long beginning, over and over and over again";
        match self.style {
            0 => format!("k{n}"),
            1 => format!("{}{n}", &stem[..self.salt as usize % stem.len()]),
            2 => TEXT_EDGES
                .get(n)
                .map_or_else(|| format!("{n}é,{}", n % 7), |text| (*text).to_owned()),
            3 => [
                format!("{n}"),
                format!("-{n}.25"),
                format!("2024-02-{:02}", n % 31),
                format!("{stem} {n}"),
            ][n % 4]
                .clone(),
            // Each is the start of a longer one.
            4 => format!(
                "{}{}",
                "a".repeat(n % 33),
                if n < 33 {
                    String::new()
                } else {
                    (n / 33).to_string()
                }
            ),
            5 => format!("{}{}", n / 20, "\0".repeat(n % 20)),
            6 => format!("{}{n:07}{stem}", &stem[..self.salt as usize % 20]),
            7 => format!("{noise:016x}")[..1 + n % 16].to_owned(),
            8 => format!(
                "{}{}",
                "é".repeat(n % 11),
                char::from_u32(0x70 + (n / 11 % 50_000) as u32).unwrap_or('?')
            ),
            _ => format!("{}{n}", stem.repeat(if n % 64 == 1 { 30 } else { 1 })),
        }
    }

    /// Cells in some order, some of them `na`.
    pub fn cells(&self, dice: &mut Dice, rows: usize) -> Vec<Cell> {
        let missing = dice.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 5, 5, 5, 20, 20, 50, 90, 100]);
        self.cells_missing(dice, rows, missing)
    }

    /// `missing` is a percentage.
    pub fn cells_missing(&self, dice: &mut Dice, rows: usize, missing: usize) -> Vec<Cell> {
        let mut dice = dice.fork();
        let mut held = 0;
        let order = dice.below(9);
        let mut cell = |row: usize| {
            let rising = row * self.size / rows;
            held = match order {
                0 => rising,
                1 => self.size - 1 - rising,
                2 => row % self.size,
                3 if dice.percent(85) => held,
                4 if dice.percent(97) => rising,
                _ => dice.below(self.size),
            };
            if dice.percent(missing) {
                Cell::Na
            } else {
                self.nth(held)
            }
        };
        (0..rows).map(&mut cell).collect()
    }

    /// Whole numbers that never fall, with ties and gaps, in steps of `unit`.
    pub fn ascending(dice: &mut Dice, rows: usize, start: i128, unit: i128) -> Vec<Cell> {
        let mut dice = dice.fork();
        let mut at = start;
        let steps = dice.pick(&[&[1][..], &[0, 1], &[0, 0, 0, 1, 2], &[0, 1, 1, 2, 3, 9]]);
        let mut cell = |_| {
            at += unit * dice.pick(steps);
            Cell::Whole(at)
        };
        (0..rows).map(&mut cell).collect()
    }
}
