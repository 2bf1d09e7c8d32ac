//! One cell of any type.

use crate::batch::Ty;
use crate::text::Text;

/// Any one cell. Types narrower than 16 bytes fill the low bytes and leave the rest zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Bits(pub u128);

impl Bits {
    /// What a fallible `Wide` operation gives in place of a result.
    pub const NO_WIDE: i128 = i128::MIN;

    /// What stands under `na`, and for the rows before the first: NaN, or zero bits.
    pub fn blank(ty: Ty) -> Bits {
        if ty == Ty::Float {
            f64::NAN.into()
        } else {
            Bits(0)
        }
    }

    pub fn bool(self) -> bool {
        self.0 != 0
    }

    pub fn int(self) -> i64 {
        self.0 as i64
    }

    pub fn float(self) -> f64 {
        f64::from_bits(self.0 as u64)
    }

    pub fn wide(self) -> i128 {
        self.0 as i128
    }

    pub fn text(self) -> Text {
        Text(self.0)
    }

    /// A `Bool`, `Int` or `Wide` cell as the number that it is.
    pub fn whole(self, ty: Ty) -> i128 {
        if ty == Ty::Int {
            self.int().into()
        } else {
            self.wide()
        }
    }

    /// The inverse of [`Bits::whole`], wrapping.
    pub fn from_whole(whole: i128, ty: Ty) -> Bits {
        if ty == Ty::Int {
            (whole as i64).into()
        } else {
            whole.into()
        }
    }
}

macro_rules! bits_from {
    ($($from:ty: |$x:ident| $bits:expr;)*) => {$(
        impl From<$from> for Bits {
            fn from($x: $from) -> Bits {
                Bits($bits)
            }
        }
    )*};
}

bits_from! {
    bool: |x| x.into();
    i64: |x| (x as u64).into();
    f64: |x| x.to_bits().into();
    i128: |x| x as u128;
    Option<i128>: |x| x.unwrap_or(Bits::NO_WIDE) as u128;
    Text: |x| x.0;
}
