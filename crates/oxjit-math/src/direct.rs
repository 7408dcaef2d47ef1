//! The target that computes at once. A value is its bits, zero-extended.

use std::hint::{cold_path, select_unpredictable};

use crate::machine::{Binary, Compare, Kind, Unary};
use crate::number::Evaluator;

#[derive(Clone, Copy)]
pub struct Direct<const SINGLE: bool, const FMA: bool>;

/// The Rust type behind a kind.
pub trait Stored: Copy {
    fn load(bits: u64) -> Self;
    fn store(self) -> u64;
}

macro_rules! stored {
    ($($type:ident: $load:expr, $store:expr;)*) => {
        $(impl Stored for $type {
            #[inline(always)]
            fn load(bits: u64) -> Self {
                $load(bits as _)
            }
            #[inline(always)]
            fn store(self) -> u64 {
                u64::from($store(self))
            }
        })*
    };
}

stored! {
    f32: f32::from_bits, f32::to_bits;
    f64: f64::from_bits, f64::to_bits;
    i32: u32::cast_signed, i32::cast_unsigned;
    i64: u64::cast_signed, i64::cast_unsigned;
}

/// Evaluates `$body` with the named values loaded as one of two types.
macro_rules! typed {
    ($narrow:ident or $wide:ident, $($value:ident),* => $body:expr) => {
        if SINGLE {
            $(let $value = $narrow::load($value);)*
            $body
        } else {
            $(let $value = $wide::load($value);)*
            $body
        }
    };
}

#[inline(always)]
fn holds<V: PartialOrd>(op: Compare, a: V, b: V) -> bool {
    match op {
        Compare::Lt => a < b,
        Compare::Le => a <= b,
        Compare::Eq => a == b,
    }
}

impl<const SINGLE: bool, const FMA: bool> Evaluator for Direct<SINGLE, FMA> {
    type Value = u64;
    type Wide = Direct<false, FMA>;
    const SINGLE: bool = SINGLE;

    #[inline(always)]
    fn wide(self) -> Self::Wide {
        Direct
    }

    #[inline(always)]
    fn has_fma(self) -> bool {
        FMA
    }

    #[inline(always)]
    fn constant(self, _: Kind, bits: u64) -> u64 {
        bits
    }

    #[inline(always)]
    fn unary(self, op: Unary, a: u64) -> u64 {
        match op {
            Unary::Neg => typed!(f32 or f64, a => (-a).store()),
            Unary::Abs => typed!(f32 or f64, a => a.abs().store()),
            Unary::Sqrt => typed!(f32 or f64, a => a.sqrt().store()),
            Unary::Floor => typed!(f32 or f64, a => a.floor().store()),
            Unary::Not => a ^ 1,
        }
    }

    #[inline(always)]
    fn binary(self, kind: Kind, op: Binary, a: u64, b: u64) -> u64 {
        let float = matches!(kind, Kind::F32 | Kind::F64);
        match op {
            Binary::Add if float => typed!(f32 or f64, a, b => (a + b).store()),
            Binary::Sub if float => typed!(f32 or f64, a, b => (a - b).store()),
            Binary::Mul if float => typed!(f32 or f64, a, b => (a * b).store()),
            Binary::Div => typed!(f32 or f64, a, b => (a / b).store()),
            Binary::Add => typed!(i32 or i64, a, b => a.wrapping_add(b).store()),
            Binary::Sub => typed!(i32 or i64, a, b => a.wrapping_sub(b).store()),
            Binary::Mul => typed!(i32 or i64, a, b => a.wrapping_mul(b).store()),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Shl => typed!(i32 or i64, a => (a << b).store()),
            Binary::Lshr => a >> b,
            Binary::Ashr => typed!(i32 or i64, a => (a >> b).store()),
        }
    }

    #[inline(always)]
    fn compare(self, kind: Kind, op: Compare, a: u64, b: u64) -> u64 {
        u64::from(match kind {
            Kind::F32 | Kind::F64 => typed!(f32 or f64, a, b => holds(op, a, b)),
            _ => typed!(i32 or i64, a, b => holds(op, a, b)),
        })
    }

    #[inline(always)]
    fn fma(self, a: u64, b: u64, c: u64) -> u64 {
        typed!(f32 or f64, a, b, c => a.mul_add(b, c).store())
    }

    #[inline(always)]
    fn select(self, kind: Kind, condition: u64, a: u64, b: u64) -> u64 {
        match kind {
            // Selecting among floats keeps them in float registers.
            Kind::F32 | Kind::F64 => typed!(f32 or f64, a, b => select_unpredictable(condition != 0, a, b).store()),
            _ => select_unpredictable(condition != 0, a, b),
        }
    }

    #[inline(always)]
    fn convert(self, kind: Kind, a: u64, _: Kind) -> u64 {
        match kind {
            Kind::F32 => f64::from(f32::load(a)).store(),
            Kind::F64 => (f64::load(a) as f32).store(),
            Kind::I32 => (i32::load(a) as f32).store(),
            Kind::I64 | Kind::Bool => (i64::load(a) as f64).store(),
        }
    }

    #[inline(always)]
    fn bitcast(self, a: u64, _: Kind) -> u64 {
        a
    }

    #[inline(always)]
    fn table(self, table: &'static [u64], index: u64) -> u64 {
        table[index as usize]
    }

    #[inline(always)]
    fn is_known(self, condition: u64) -> bool {
        condition != 0
    }

    #[inline(always)]
    fn begin_branch(self, condition: u64) -> bool {
        if condition != 0 {
            cold_path();
            return true;
        }
        false
    }

    #[inline(always)]
    fn end_branch(self, _: u64, then: u64, _: u64) -> u64 {
        then
    }
}
