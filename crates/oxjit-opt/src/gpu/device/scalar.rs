//! Leaves device code with only what a GPU has an instruction for.
//!
//! ```text
//! %y = for (%i < 2, %y = %x) {      ... fma ...     the algorithm of exp, on %x
//!   yield (exp %y)              =>  ... fma ...     and again, on that result
//! }
//! ```
//!
//! An elementary function becomes the algorithm that the host runs too, or one of `special`'s if the host takes it from
//! the C library. Short loops are unrolled, which keeps their order. Index checks are dropped only for a kernel that
//! was compiled without them. Only the program's own products and sums are contracted, never those of an algorithm.
//!
//! Left out: `special`'s functions may differ from the C library's in their last bits.

use super::special;
use crate::GpuOptions;
use crate::analysis::use_counts;
use crate::lower::elementary;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning::gpu;
use oxjit_ir::*;

pub fn for_gpu(func: &Func, options: GpuOptions) -> Func {
    rebuild(func, &mut Expander { options, uses: use_counts(func, func.body) })
}

struct Expander {
    options: GpuOptions,
    uses: SecondaryMap<Value, u32>,
}

impl Expander {
    /// A product with two uses keeps its rounding, so that `x * x - x * x` is still zero.
    fn contracts(&self, op: &Op, binary: Binary) -> bool {
        let is_lone_product = binary == Binary::FMul && self.uses[op.result()] == 1;
        self.options.contracts && (is_lone_product || matches!(binary, Binary::FAdd | Binary::FSub))
    }
}

/// Leaves `Sin`, `Cos`, `Exp2` and `Log2`, for each of which a GPU has an approximate instruction.
fn approximation(b: &mut Builder, function: Math, x: Value) -> Option<Value> {
    use std::f32::consts::{LN_2, LOG2_E, LOG10_2};
    let apply = |b: &mut Builder, function, x| b.value(OpKind::Math(function), &[x], b.ty(x));
    let scaled = |b: &mut Builder, x, factor: f32| {
        let factor = b.constant(b.ty(x), factor.to_bits().into());
        b.binary(Binary::FMul, x, factor)
    };
    match function {
        _ if b.func.lane(x) != Lane::F32 => None,
        Math::Sin | Math::Cos | Math::Exp2 | Math::Log2 => Some(apply(b, function, x)),
        Math::Exp => Some(scaled(b, x, LOG2_E)).map(|exponent| apply(b, Math::Exp2, exponent)),
        Math::Log => Some(apply(b, Math::Log2, x)).map(|logarithm| scaled(b, logarithm, LN_2)),
        Math::Log10 => Some(apply(b, Math::Log2, x)).map(|logarithm| scaled(b, logarithm, LOG10_2)),
        _ => None,
    }
}

impl Rewrite for Expander {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let result = match op.kind {
            OpKind::Index { wraps, check: Some(_) } if self.options.skips_index_checks => {
                let args = copier.get_all(b, &op.args);
                b.value(OpKind::Index { wraps, check: None }, &args, Ty::I64)
            }
            OpKind::Math(function) => {
                let args = copier.get_all(b, &op.args);
                (self.options.approximates.then(|| approximation(b, function, args[0])).flatten())
                    .or_else(|| elementary::whole(b, function, &args))
                    .unwrap_or_else(|| special::expand(b, function, &args))
            }
            OpKind::Binary(binary, flags) if self.contracts(op, binary) => {
                let args = copier.get_all(b, &op.args);
                b.value(OpKind::Binary(binary, FastMath { contract: true, ..flags }), &args, b.ty(args[0]))
            }
            // Local arrays stay in registers only if every index is a constant.
            OpKind::For { .. } => {
                return copier.unroll(b, self, op, gpu::MAX_UNROLLED_ITERATIONS, gpu::MAX_UNROLLED_COST);
            }
            _ => return false,
        };
        copier.bind(&op.results, &[result]);
        true
    }
}
