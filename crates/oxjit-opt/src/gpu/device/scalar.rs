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
//! was compiled without them.
//!
//! Left out: `special`'s functions may differ from the C library's in their last bits.

use super::special;
use crate::lower::elementary;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning::gpu;
use oxjit_ir::*;

pub fn for_gpu(func: &Func, checks_indices: bool) -> Func {
    rebuild(func, &mut Expander { checks_indices })
}

struct Expander {
    checks_indices: bool,
}

impl Rewrite for Expander {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let result = match op.kind {
            OpKind::Index { wraps, check: Some(_) } if !self.checks_indices => {
                let args = copier.get_all(b, &op.args);
                b.value(OpKind::Index { wraps, check: None }, &args, Ty::I64)
            }
            OpKind::Math(function) => {
                let args = copier.get_all(b, &op.args);
                elementary::whole(b, function, &args).unwrap_or_else(|| special::expand(b, function, &args))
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
