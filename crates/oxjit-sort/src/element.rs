//! Each dtype's order, as unsigned integers.

use crate::select::Code;

/// Plain data, for which every bit pattern is a value.
pub trait Element: Copy {
    /// How many words a key has, the most significant first.
    const WORDS: usize = 1;

    /// Elements that NumPy does not tell apart, such as the two zeros or any two NaNs, have the same key.
    fn key(self, word: usize) -> u64;

    /// The elements' order, for comparisons that are not worth making a key for.
    fn precedes(self, other: Self) -> bool {
        (self.key(0), self.key(Self::WORDS - 1)) < (other.key(0), other.key(Self::WORDS - 1))
    }
}

pub trait Real: Element {
    /// An unsigned integer of the same size.
    type Code: Code;

    /// Keeps the order and, unlike a key, loses nothing.
    fn encode(self) -> Self::Code;
    fn decode(code: Self::Code) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! integers {
    ($($integer:ty: $code:ty),*) => {$(
        impl Element for $integer {
            fn key(self, _: usize) -> u64 {
                self.encode().into()
            }

            fn precedes(self, other: Self) -> bool {
                self < other
            }
        }

        impl Real for $integer {
            type Code = $code;

            fn encode(self) -> $code {
                (self ^ Self::MIN) as $code
            }

            fn decode(code: $code) -> Self {
                code as Self ^ Self::MIN
            }

            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

integers!(i8: u8, i16: u16, i32: u32, i64: u64, u8: u8, u16: u16, u32: u32, u64: u64);

macro_rules! floats {
    ($($float:ty: $code:ty),*) => {$(
        impl Element for $float {
            fn key(self, _: usize) -> u64 {
                // Adding zero turns -0.0 into 0.0.
                if self.is_nan() { Self::INFINITY.encode() + 1 } else { (self + 0.0).encode() }.into()
            }

            fn precedes(self, other: Self) -> bool {
                (self < other) | (other.is_nan() & !self.is_nan())
            }
        }

        /// IEEE's total order, rotated so that -inf is 0 and the NaNs below it wrap round to the top.
        impl Real for $float {
            type Code = $code;

            fn encode(self) -> $code {
                let bits = self.to_bits();
                let flips = (bits.cast_signed() >> (<$code>::BITS - 1)).cast_unsigned() | !(<$code>::MAX >> 1);
                (bits ^ flips).wrapping_sub(!Self::NEG_INFINITY.to_bits())
            }

            fn decode(code: $code) -> Self {
                let ordered = code.wrapping_add(!Self::NEG_INFINITY.to_bits());
                let flips = (!ordered.cast_signed() >> (<$code>::BITS - 1)).cast_unsigned() | !(<$code>::MAX >> 1);
                Self::from_bits(ordered ^ flips)
            }

            fn to_f64(self) -> f64 {
                self.into()
            }
        }

        /// A complex number. Those with a NaN follow the rest: `x + nan j`, then `nan + y j`, then `nan + nan j`.
        impl Element for [$float; 2] {
            const WORDS: usize = 2;

            fn key(self, word: usize) -> u64 {
                let ([re, im], nan) = (self, <$float>::NAN.key(0));
                let words = match (re.is_nan(), im.is_nan()) {
                    (false, false) => [re.key(0), im.key(0)],
                    (false, true) => [nan, re.key(0)],
                    (true, _) => [nan + 1, im.key(0)],
                };
                words[word]
            }
        }
    )*};
}

floats!(f32: u32, f64: u64);

/// Calls a generic function for the dtype of this kind and size. A second function takes the complex ones.
macro_rules! by_dtype {
    ($kind:expr, $size:expr, $real:ident $(| $complex:ident)?, $arguments:tt) => {
        match ($kind as u8, $size) {
            $((b'c', 8) => $complex::<[f32; 2]> $arguments,
            (b'c', _) => $complex::<[f64; 2]> $arguments,)?
            (b'f', 4) => $real::<f32> $arguments,
            (b'f', _) => $real::<f64> $arguments,
            (b'i', 1) => $real::<i8> $arguments,
            (b'i', 2) => $real::<i16> $arguments,
            (b'i', 4) => $real::<i32> $arguments,
            (b'i', _) => $real::<i64> $arguments,
            (_, 1) => $real::<u8> $arguments,
            (_, 2) => $real::<u16> $arguments,
            (_, 4) => $real::<u32> $arguments,
            _ => $real::<u64> $arguments,
        }
    };
}

pub(crate) use by_dtype;
