//! Pure operations, alike for scalars and vectors.

use super::{Writer, mangled, ty};
use oxjit_ir::{Binary, Cast, Compare, Lane, Op, OpKind, Relax, Ty, Unary};

impl Writer<'_> {
    /// The instruction that gives an operation's result, after writing any that it needs first.
    pub(super) fn arithmetic(&mut self, op: &Op) -> String {
        let (result, args) = (self.func.ty(op.results[0]), self.typed_list(&op.args));
        let operands: Vec<_> = op.args.iter().map(|&arg| self.operand(arg)).collect();
        let source = op.args.first().map_or(result, |&arg| self.func.ty(arg));
        let intrinsic =
            |name: &str, extra: &str| format!("call {} @llvm.{name}.{}({args}{extra})", ty(result), mangled(source));
        match op.kind {
            OpKind::Unary(Unary::FNeg) => format!("fneg {args}"),
            OpKind::Unary(Unary::FAbs) => intrinsic("fabs", ""),
            OpKind::Unary(Unary::Sqrt) => intrinsic("sqrt", ""),
            OpKind::Unary(Unary::Floor) => intrinsic("floor", ""),
            OpKind::Unary(Unary::Ceil) => intrinsic("ceil", ""),
            OpKind::Unary(Unary::Trunc) => intrinsic("trunc", ""),
            OpKind::Unary(Unary::Round) => intrinsic("rint", ""),
            OpKind::Unary(Unary::CountOnes) => intrinsic("ctpop", ""),
            OpKind::Unary(Unary::LeadingZeros) => intrinsic("ctlz", ", i1 false"),
            OpKind::Unary(Unary::TrailingZeros) => intrinsic("cttz", ", i1 false"),
            OpKind::Unary(Unary::ReverseBits) => intrinsic("bitreverse", ""),
            OpKind::Fma => intrinsic("fma", ""),
            OpKind::Binary(binary, relax) => self.binary(binary, relax, result, &operands[0], &operands[1]),
            OpKind::Compare(compare) => {
                format!("{} {} {}, {}", predicate(compare), ty(source), operands[0], operands[1])
            }
            OpKind::Cast(cast) => {
                format!("{} {args} to {}", conversion(cast, source.lane(), result.lane()), ty(result))
            }
            OpKind::Select => format!("select {args}"),
            OpKind::Rarely => format!("or {args}, false"),
            OpKind::Splat => {
                let (vector, order) = (ty(result), ty(result.with_lane(Lane::I32)));
                let first = self.temporary(format_args!("insertelement {vector} poison, {args}, i64 0"));
                format!("shufflevector {vector} {first}, {vector} poison, {order} zeroinitializer")
            }
            OpKind::Iota => {
                let Ty::Vector(_, lanes) = result else { return "add i64 0, 0".to_owned() };
                format!("add {} {}, zeroinitializer", ty(result), counting("i64", 0..lanes))
            }
            OpKind::Reduce(_) if operands.len() == 2 => {
                let (start, terms) = (self.typed(op.args[1]), self.typed(op.args[0]));
                format!("call {} @llvm.vector.reduce.fadd.{}({start}, {terms})", ty(result), mangled(source))
            }
            OpKind::Reduce(binary) if result.lane().is_float() => {
                self.reduce_by_halves(binary, source, operands[0].clone())
            }
            OpKind::Reduce(binary) => intrinsic(&format!("vector.reduce.{}", format!("{binary:?}").to_lowercase()), ""),
            // LLVM's parser refuses this, which names the operation that a pass left behind.
            ref other => format!("unlowered \"{}\"", other.to_string().replace('"', "'")),
        }
    }

    fn binary(&mut self, op: Binary, relax: Relax, of: Ty, a: &str, b: &str) -> String {
        let (name, t, mask) = (format!("{op:?}").to_lowercase(), ty(of), ty(of.with_lane(Lane::Bool)));
        match op {
            Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax | Binary::CopySign => {
                format!("call {t} @llvm.{name}.{}({t} {a}, {t} {b})", mangled(of))
            }
            Binary::MulSaturating => {
                let pair = format!("{{ {t}, {mask} }}");
                let both = self
                    .temporary(format_args!("call {pair} @llvm.umul.with.overflow.{}({t} {a}, {t} {b})", mangled(of)));
                let [product, overflowed] =
                    [0, 1].map(|at| self.temporary(format_args!("extractvalue {pair} {both}, {at}")));
                let ones = self.temporary(format_args!("sext {mask} {overflowed} to {t}"));
                format!("or {t} {product}, {ones}")
            }
            Binary::FMin | Binary::FMax | Binary::FMinimum | Binary::FMaximum => {
                let beats = if matches!(op, Binary::FMin | Binary::FMinimum) { "olt" } else { "ogt" };
                let wins = self.temporary(format_args!("fcmp {beats} {t} {b}, {a}"));
                let chosen = format!("select {mask} {wins}, {t} {b}, {t} {a}");
                if matches!(op, Binary::FMin | Binary::FMax) {
                    return chosen;
                }
                let (chosen, is_nan) =
                    (self.temporary(format_args!("{chosen}")), self.temporary(format_args!("fcmp uno {t} {b}, {b}")));
                format!("select {mask} {is_nan}, {t} {b}, {t} {chosen}")
            }
            _ => {
                let flags = [
                    (relax.reassociate, " reassoc"),
                    (relax.either_zero, " nsz"),
                    (relax.contract, " contract"),
                    (relax.reciprocal, " arcp"),
                ];
                let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
                format!("{name}{flags} {t} {a}, {b}")
            }
        }
    }

    fn reduce_by_halves(&mut self, op: Binary, mut of: Ty, mut vector: String) -> String {
        while let Ty::Vector(lane, lanes @ 2..) = of {
            let (whole, half) = (ty(of), lanes / 2);
            let [low, high] = [0..half, half..lanes].map(|part| {
                self.temporary(format_args!(
                    "shufflevector {whole} {vector}, {whole} poison, <{half} x i32> {}",
                    counting("i32", part)
                ))
            });
            of = Ty::Vector(lane, half);
            let combined = self.binary(op, Relax::default(), of, &low, &high);
            vector = self.temporary(format_args!("{combined}"));
        }
        format!("extractelement {} {vector}, i64 0", ty(of))
    }
}

fn counting(lane: &str, range: std::ops::Range<u8>) -> String {
    format!("<{}>", range.map(|at| format!("{lane} {at}")).collect::<Vec<_>>().join(", "))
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
        Cast::FloatResize if to == Lane::F64 => "fpext",
        Cast::FloatResize => "fptrunc",
        Cast::SignedToFloat => "sitofp",
        Cast::UnsignedToFloat => "uitofp",
        Cast::FloatToSigned => "fptosi",
        Cast::Bits if from.is_pointer() == to.is_pointer() => "bitcast",
        Cast::Bits if to.is_pointer() => "inttoptr",
        Cast::Bits => "ptrtoint",
    }
}
