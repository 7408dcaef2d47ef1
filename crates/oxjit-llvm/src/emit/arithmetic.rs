//! Pure operations, alike for scalars and vectors. Each gives its last instruction, after writing any before it.

use super::{Writer, mangled, ty};
use oxjit_ir::{Binary, Cast, Compare, FastMath, Lane, Op, Ty, Unary};

impl Writer<'_> {
    /// A call of the intrinsic for the type of the first operand.
    pub(super) fn intrinsic(&self, op: &Op, name: &str, extra: &str) -> String {
        let result = ty(self.func.ty(op.result()));
        let suffix = mangled(self.func.ty(op.operand()));
        format!("call {result} @llvm.{name}.{suffix}({}{extra})", self.typed_list(&op.args))
    }

    pub(super) fn unary(&self, op: &Op, unary: Unary) -> String {
        match unary {
            Unary::FNeg => format!("fneg {}", self.typed(op.operand())),
            Unary::FAbs => self.intrinsic(op, "fabs", ""),
            Unary::Sqrt => self.intrinsic(op, "sqrt", ""),
            Unary::Floor => self.intrinsic(op, "floor", ""),
            Unary::Ceil => self.intrinsic(op, "ceil", ""),
            Unary::Trunc => self.intrinsic(op, "trunc", ""),
            Unary::Round => self.intrinsic(op, "rint", ""),
            Unary::CountOnes => self.intrinsic(op, "ctpop", ""),
            Unary::LeadingZeros => self.intrinsic(op, "ctlz", ", i1 false"),
            Unary::TrailingZeros => self.intrinsic(op, "cttz", ", i1 false"),
            Unary::ReverseBits => self.intrinsic(op, "bitreverse", ""),
        }
    }

    pub(super) fn compare(&self, op: &Op, compare: Compare) -> String {
        format!("{} {}, {}", predicate(compare), self.typed(op.lhs()), self.operand(op.rhs()))
    }

    pub(super) fn cast(&self, op: &Op, cast: Cast) -> String {
        let to = self.func.ty(op.result());
        if self.addresses.get(&op.operand()) == Some(&true) && to.lane().is_pointer() {
            return format!("getelementptr i8, ptr %{}.pointer, i64 0", op.operand());
        }
        let name = conversion(cast, self.func.lane(op.operand()), to.lane());
        format!("{name} {} to {}", self.typed(op.operand()), ty(to))
    }

    /// x86 converts a float that does not fit to the least integer by itself, and so needs no test.
    pub(super) fn checked_conversion(&mut self, select: &Op) -> Option<String> {
        let is_x86 = cfg!(target_arch = "x86_64") && !self.shared.gpu;
        let (float, _) = self.func.as_converted_float(select.result()).filter(|_| is_x86)?;
        let (name, vector) = match self.func.ty(float) {
            Ty::Scalar(Lane::F32) => ("sse.cvttss2si", "<4 x float>"),
            Ty::Scalar(Lane::F64) => ("sse2.cvttsd2si", "<2 x double>"),
            _ => return None,
        };
        let (result, suffix) = match self.func.lane(select.result()) {
            Lane::I32 => ("i32", ""),
            Lane::I64 => ("i64", "64"),
            _ => return None,
        };
        let scalar = self.typed(float);
        let operand = self.temporary(format_args!("insertelement {vector} poison, {scalar}, i64 0"));
        Some(format!("call {result} @llvm.x86.{name}{suffix}({vector} {operand})"))
    }

    pub(super) fn splat(&mut self, op: &Op) -> String {
        let result = self.func.ty(op.result());
        let [vector, order] = [result, result.with_lane(Lane::I32)].map(ty);
        let scalar = self.typed(op.operand());
        let first = self.temporary(format_args!("insertelement {vector} poison, {scalar}, i64 0"));
        format!("shufflevector {vector} {first}, {vector} poison, {order} zeroinitializer")
    }

    pub(super) fn iota(&self, op: &Op) -> String {
        let result = self.func.ty(op.result());
        let Ty::Vector(_, lanes) = result else { unreachable!("the verifier takes only a vector") };
        format!("add {} {}, zeroinitializer", ty(result), counting("i64", 0..lanes))
    }

    pub(super) fn shuffle(&self, op: &Op, places: &[u8]) -> String {
        let order = counting("i32", places.iter().copied());
        format!("shufflevector {}, <{} x i32> {order}", self.typed_list(&op.args), places.len())
    }

    pub(super) fn reduce(&mut self, op: &Op, binary: Binary) -> String {
        let terms = self.func.ty(op.operand());
        match op.start() {
            Some(start) => {
                let args = self.typed_list(&[start, op.operand()]);
                format!("call {} @llvm.vector.reduce.fadd.{}({args})", ty(self.func.ty(start)), mangled(terms))
            }
            None if terms.lane().is_float() => self.reduce_by_halves(binary, terms, self.operand(op.operand())),
            None => self.intrinsic(op, &format!("vector.reduce.{binary:?}").to_lowercase(), ""),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, fast_math: FastMath, of: Ty, a: &str, b: &str) -> String {
        use Binary::*;
        let name = format!("{op:?}").to_lowercase();
        let t = ty(of);
        let mask = ty(of.with_lane(Lane::Bool));
        match op {
            SMin | SMax | UMin | UMax | CopySign => {
                format!("call {t} @llvm.{name}.{}({t} {a}, {t} {b})", mangled(of))
            }
            MulSaturating => {
                let pair = format!("{{ {t}, {mask} }}");
                let both = self
                    .temporary(format_args!("call {pair} @llvm.umul.with.overflow.{}({t} {a}, {t} {b})", mangled(of)));
                let [product, overflowed] =
                    [0, 1].map(|at| self.temporary(format_args!("extractvalue {pair} {both}, {at}")));
                let ones = self.temporary(format_args!("sext {mask} {overflowed} to {t}"));
                format!("or {t} {product}, {ones}")
            }
            FMin | FMax | FMinimum | FMaximum => {
                let beats = if matches!(op, FMin | FMinimum) { "olt" } else { "ogt" };
                let wins = self.temporary(format_args!("fcmp {beats} {t} {b}, {a}"));
                let chosen = format!("select {mask} {wins}, {t} {b}, {t} {a}");
                if matches!(op, FMin | FMax) {
                    return chosen;
                }
                let chosen = self.temporary(format_args!("{chosen}"));
                let is_nan = self.temporary(format_args!("fcmp uno {t} {b}, {b}"));
                format!("select {mask} {is_nan}, {t} {b}, {t} {chosen}")
            }
            Add | Sub | Mul | SDiv | UDiv | SRem | URem | And | Or | Xor | Shl | LShr | AShr => {
                format!("{name} {t} {a}, {b}")
            }
            FAdd | FSub | FMul | FDiv => {
                let flags = [
                    (fast_math.reassociate, " reassoc"),
                    (fast_math.either_zero, " nsz"),
                    (fast_math.contract, " contract"),
                    (fast_math.reciprocal, " arcp"),
                ];
                let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
                format!("{name}{flags} {t} {a}, {b}")
            }
        }
    }

    fn reduce_by_halves(&mut self, op: Binary, mut of: Ty, mut vector: String) -> String {
        while let Ty::Vector(lane, lanes @ 2..) = of {
            let whole = ty(of);
            let half = lanes / 2;
            let [low, high] = [0..half, half..lanes].map(|part| {
                self.temporary(format_args!(
                    "shufflevector {whole} {vector}, {whole} poison, <{half} x i32> {}",
                    counting("i32", part)
                ))
            });
            of = Ty::Vector(lane, half);
            let combined = self.binary(op, FastMath::default(), of, &low, &high);
            vector = self.temporary(format_args!("{combined}"));
        }
        format!("extractelement {} {vector}, i64 0", ty(of))
    }
}

fn counting(lane: &str, places: impl Iterator<Item = u8>) -> String {
    format!("<{}>", places.map(|at| format!("{lane} {at}")).collect::<Vec<_>>().join(", "))
}

fn predicate(compare: Compare) -> &'static str {
    match compare {
        Compare::Eq => "icmp eq",
        Compare::Ne => "icmp ne",
        Compare::SLt => "icmp slt",
        Compare::SLe => "icmp sle",
        Compare::ULt => "icmp ult",
        Compare::ULe => "icmp ule",
        Compare::FEq => "fcmp oeq",
        Compare::FNe => "fcmp une",
        Compare::FLt => "fcmp olt",
        Compare::FLe => "fcmp ole",
    }
}

fn conversion(cast: Cast, from: Lane, to: Lane) -> &'static str {
    match cast {
        Cast::SignExtend => "sext",
        Cast::ZeroExtend => "zext",
        Cast::Truncate => "trunc",
        Cast::FloatResize if to.bits() > from.bits() => "fpext",
        Cast::FloatResize => "fptrunc",
        Cast::SignedToFloat => "sitofp",
        Cast::UnsignedToFloat => "uitofp",
        Cast::FloatToSigned => "fptosi",
        Cast::Bits if from.is_pointer() == to.is_pointer() => "bitcast",
        Cast::Bits if to.is_pointer() => "inttoptr",
        Cast::Bits => "ptrtoint",
    }
}
