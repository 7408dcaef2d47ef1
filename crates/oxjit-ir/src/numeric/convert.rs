//! Casts between dtypes. Every value has a defined result.

use super::Scalar;
use crate::{Binary, Builder, Cast, Compare, DType, Func, Kind, Lane, OpKind, Unary, Value};

impl Builder {
    /// `dtype(x)`. Integers wrap, floats truncate, and an imaginary part is dropped.
    pub fn convert(&mut self, x: Scalar, dtype: DType) -> Scalar {
        if dtype == DType::Bool {
            return Scalar::new(dtype, self.truth(x));
        }
        if dtype.is_half() && x.dtype != dtype {
            let wide = self.convert(x, if x.dtype.lane() == Lane::F32 { DType::Float32 } else { DType::Float64 });
            return Scalar::new(dtype, self.round_to_half(wide.re, dtype));
        }
        let re = self.convert_real(x.re, x.dtype.real(), dtype.real());
        let im = (dtype.kind() == Kind::Complex).then(|| match x.im {
            Some(im) => self.cast(Cast::FloatResize, im, dtype.lane()),
            None => self.zero_of(dtype),
        });
        Scalar { dtype, weak: false, re, im }
    }

    pub fn truth(&mut self, x: Scalar) -> Value {
        let zero = self.zero_of(x.dtype);
        let never = self.bool(false);
        let differs = if x.dtype.is_integral() { Compare::Ne } else { Compare::FNe };
        x.parts().into_iter().fold(never, |any, part| {
            let nonzero = self.compare(differs, part, zero);
            self.or(any, nonzero)
        })
    }

    fn convert_real(&mut self, x: Value, from: DType, to: DType) -> Value {
        let signed = from.kind() == Kind::Signed;
        match (from.is_integral(), to.is_integral()) {
            (true, true) => self.resize(x, to.lane(), signed),
            (true, false) if from == DType::UInt64 => self.cast(Cast::UnsignedToFloat, x, to.lane()),
            (true, false) => {
                let wide = self.resize(x, Lane::I64, signed);
                self.cast(Cast::SignedToFloat, wide, to.lane())
            }
            (false, false) => self.cast(Cast::FloatResize, x, to.lane()),
            (false, true) => self.float_to_integer(x, to),
        }
    }

    fn float_to_integer(&mut self, x: Value, to: DType) -> Value {
        // SIMD units convert to 32 bits far faster, and NumPy goes through them too.
        let via = if to.itemsize() < 4 || to == DType::Int32 { Lane::I32 } else { Lane::I64 };
        let limit = self.float_like(x, 2f64.powi(via.bits() as i32 - 1));
        let signed = self.float_to_signed(x, limit, via);
        if to != DType::UInt64 {
            return self.resize(signed, to.lane(), true);
        }
        let is_high = self.compare(Compare::FLe, limit, x);
        let lowered = self.binary(Binary::FSub, x, limit);
        let low_bits = self.float_to_signed(lowered, limit, via);
        let high = self.binary_int(Binary::Xor, low_bits, i64::MIN);
        self.select(is_high, high, signed)
    }

    /// The least integer for NaN and for what does not fit, as x86 gives.
    fn float_to_signed(&mut self, x: Value, limit: Value, lane: Lane) -> Value {
        let magnitude = self.unary(Unary::FAbs, x);
        let converted = self.cast(Cast::FloatToSigned, x, lane);
        let fits = self.compare(Compare::FLt, magnitude, limit);
        let least = self.int_like(converted, 1 << (lane.bits() - 1));
        self.select(fits, converted, least)
    }
}

impl Func {
    /// The float that an integer was converted from, with the test that it fits, if it is the least integer otherwise.
    pub fn as_converted_float(&self, integer: Value) -> Option<(Value, Value)> {
        let made_by = |value, kind: OpKind| self.def_op(value).filter(|op| op.kind == kind);
        let select = made_by(integer, OpKind::Select)?;
        let [converted, least] = select.arms();
        let float = made_by(converted, OpKind::Cast(Cast::FloatToSigned))?.operand();
        let fits = made_by(select.condition(), OpKind::Compare(Compare::FLt))?;
        let top_bit = self.lane(integer).bits() - 1;
        let is_conversion = made_by(fits.lhs(), OpKind::Unary(Unary::FAbs))?.operand() == float
            && self.as_float(fits.rhs()) == Some(2f64.powi(top_bit as i32))
            && self.bits(least) == Some(1 << top_bit);
        is_conversion.then_some((float, select.condition()))
    }
}
