//! Python's ints of 2**63 and more. `int(u)` of a uint64 is a weak uint64, which becomes an int64 only where it must
//! share a type with signed integers. It raises there if it does not fit.

use crate::trace::{Traced, Tracer};
use crate::value::Val;
use oxjit_ir::numeric::Scalar;
use oxjit_ir::{Binary, Compare, DType, Kind, Site, Value};

impl Tracer<'_> {
    /// The int with the value of a uint64.
    pub fn python_int(&self, x: Scalar) -> Scalar {
        if self.b.is_nonnegative(x.re) { Scalar::int(x.re) } else { x.weak_if(true) }
    }

    /// `operator.index`. The library counts with the result, so there it is an int64.
    pub fn python_index(&mut self, val: &Val) -> Traced {
        self.split(std::slice::from_ref(val), &mut |tracer, vals| {
            if tracer.in_library() || !is_uint64(&vals[0]) {
                return tracer.exact_integer(&vals[0], "an index").map(Val::int);
            }
            let bits = tracer.integer(&vals[0], "an index")?;
            Ok(Val::Scalar(tracer.python_int(Scalar::new(DType::UInt64, bits))))
        })
    }

    /// As [`Self::integer`], but raises for a uint64 that an int64 cannot hold.
    pub fn exact_integer(&mut self, val: &Val, role: &str) -> Traced<Value> {
        self.integer_with(val, role, Self::require_signed)
    }

    /// As [`Self::integer`], but a uint64 that an int64 cannot hold becomes the greatest that it can.
    pub fn clamped_integer(&mut self, val: &Val, role: &str) -> Traced<Value> {
        self.integer_with(val, role, |tracer, bits| tracer.b.binary_int(Binary::UMin, bits, i64::MAX))
    }

    fn integer_with(&mut self, val: &Val, role: &str, if_uint64: fn(&mut Self, Value) -> Value) -> Traced<Value> {
        let integer = self.split(std::slice::from_ref(val), &mut |tracer, vals| {
            let bits = tracer.integer(&vals[0], role)?;
            Ok(Val::int(if is_uint64(&vals[0]) { if_uint64(tracer, bits) } else { bits }))
        })?;
        Ok(integer.leaves()[0])
    }

    pub fn require_signed(&mut self, bits: Value) -> Value {
        let fits = self.b.compare_int(Compare::ULe, bits, i64::MAX);
        let message = "an int64 is needed here, and cannot hold 2**63 or more; wrap the number with `np.int64`";
        self.b.check(fits, Site::plain("OverflowError", message), &[]);
        bits
    }

    /// The operands of an elementwise function. If their common type is signed, each weak uint64 that is not a literal
    /// becomes an int64 here, where the check keeps nothing from fusing.
    pub fn signed_together(&mut self, operands: &[Val]) -> Vec<Val> {
        let kinds = || operands.iter().filter_map(Val::as_operand).map(|operand| operand.dtype().kind());
        let is_signed = kinds().max() == Some(Kind::Signed);
        let is_weak = |val: &Val| matches!(val, Val::Scalar(x) if x.weak);
        let narrows = is_signed && !operands.iter().any(|val| is_uint64(val) && !is_weak(val));
        let narrowed = |val: &Val| match *val {
            Val::Scalar(x) if narrows && x.is_weak_uint64() && self.b.known_integer(x).is_none() => {
                Val::int(self.require_signed(x.re))
            }
            _ => val.clone(),
        };
        operands.iter().map(narrowed).collect()
    }
}

fn is_uint64(val: &Val) -> bool {
    val.as_number().as_operand().is_some_and(|operand| operand.dtype() == DType::UInt64)
}
