//! The types that arrays hold.

use std::fmt::Debug;

pub(crate) mod sealed {
    /// Every implementor is plain data of this dtype, and its default is all zero bits.
    pub trait Element {
        const DTYPE: oxjit_ir::DType;
        /// The word that compiled code takes for it.
        fn word(self) -> u64;
    }
}

/// What an array can hold: `bool`, an integer of 8 to 64 bits, `f32` or `f64`.
pub trait Element: sealed::Element + Copy + Debug + Default + PartialOrd + Send + Sync + 'static {
    /// The type of a sum: a float's own, else `u64` if unsigned, else `i64`.
    type Sum: Number;
}

/// Every [`Element`] but `bool`.
pub trait Number: Element {}

/// `f32` and `f64`.
pub trait Float: Number<Sum = Self> {}

/// `bool` and the integers, which have `&`, `|`, `^` and `!`.
pub trait Bits: Element {}

macro_rules! elements {
    ($($ty:ty: $dtype:ident, $sum:ty, $($kind:ident)+, $word:expr;)*) => {$(
        impl sealed::Element for $ty {
            const DTYPE: oxjit_ir::DType = oxjit_ir::DType::$dtype;
            fn word(self) -> u64 {
                $word(self)
            }
        }
        impl Element for $ty {
            type Sum = $sum;
        }
        $(impl $kind for $ty {})+
    )*};
}

fn signed(value: impl Into<i64>) -> u64 {
    value.into().cast_unsigned()
}

elements! {
    bool: Bool, i64, Bits, u64::from;
    i8: Int8, i64, Bits Number, signed;
    i16: Int16, i64, Bits Number, signed;
    i32: Int32, i64, Bits Number, signed;
    i64: Int64, i64, Bits Number, signed;
    u8: UInt8, u64, Bits Number, u64::from;
    u16: UInt16, u64, Bits Number, u64::from;
    u32: UInt32, u64, Bits Number, u64::from;
    u64: UInt64, u64, Bits Number, std::convert::identity;
    f32: Float32, f32, Float Number, |value: f32| u64::from(value.to_bits());
    f64: Float64, f64, Float Number, f64::to_bits;
}
