//! Writes the elementary functions out as IR, for vectors and for GPUs.

use oxjit_ir::*;
use oxjit_math as math;

/// The function's common path inline. If an active lane needs more, the precompiled function does them all again.
pub fn expand(b: &mut Builder, function: Math, args: &[Value], active: Value, fma: bool) -> Value {
    let ty = b.ty(args[0]);
    match math::common_path(&mut Emitter { b, ty, fma, branches: Vec::new() }, function, kind(ty), args) {
        Some((value, None)) => value,
        Some((value, Some(rare))) => {
            let rare = b.and(rare, active);
            let any = b.value(OpKind::Reduce(Binary::Or), &[rare], Ty::BOOL);
            let any = b.value(OpKind::Unlikely, &[any], Ty::BOOL);
            b.only_if(any, &[value], |b| [lane_by_lane(b, function, args)][..].into())[0]
        }
        None => lane_by_lane(b, function, args),
    }
}

/// A scalar function for every argument, with no call; none if only the C library has it.
pub fn whole(b: &mut Builder, function: Math, args: &[Value]) -> Option<Value> {
    let ty = b.ty(args[0]);
    math::whole(&mut Emitter { b, ty, fma: true, branches: Vec::new() }, function, kind(ty), args)
}

fn kind(ty: Ty) -> math::Kind {
    if ty.lane() == Lane::F32 { math::Kind::F32 } else { math::Kind::F64 }
}

fn lane_by_lane(b: &mut Builder, function: Math, args: &[Value]) -> Value {
    let ty = b.ty(args[0]);
    let zero = b.int(0);
    let Ty::Vector(lane, lanes) = ty else { return b.math(function, args) };
    let mut spill = |&arg: &Value| {
        let memory = b.value(OpKind::Stack(lane.bytes() * u32::from(lanes)), &[], Ty::PTR);
        b.write(memory, zero, arg);
        memory
    };
    let memory: Values = args.iter().map(&mut spill).collect();
    let symbol = format!("oxjit_{}_f{}_lanes", function.name(), lane.bits());
    let count = b.int(lanes.into());
    b.op(OpKind::Extern(Callee::Lanes(symbol.into())), &[memory[0], memory[args.len() - 1], count], &[]);
    b.read(memory[0], zero, ty)
}

struct Emitter<'a> {
    b: &'a mut Builder,
    ty: Ty,
    fma: bool,
    /// The scope of each open branch.
    branches: Vec<RegionId>,
}

fn lane(kind: math::Kind) -> Lane {
    match kind {
        math::Kind::Bool => Lane::Bool,
        math::Kind::I32 => Lane::I32,
        math::Kind::I64 => Lane::I64,
        math::Kind::F32 => Lane::F32,
        math::Kind::F64 => Lane::F64,
    }
}

impl math::Machine for Emitter<'_> {
    type Value = Value;

    fn has_fma(&self) -> bool {
        self.fma
    }

    fn float(&mut self, kind: math::Kind, value: f64) -> Value {
        self.b.float(self.ty.with_lane(lane(kind)), value)
    }

    fn int(&mut self, kind: math::Kind, value: i64) -> Value {
        self.b.constant(self.ty.with_lane(lane(kind)), value as u64)
    }

    fn unary(&mut self, op: math::Unary, a: Value) -> Value {
        match op {
            math::Unary::Neg => self.b.unary(Unary::FNeg, a),
            math::Unary::Abs => self.b.unary(Unary::FAbs, a),
            math::Unary::Sqrt => self.b.unary(Unary::Sqrt, a),
            math::Unary::Floor => self.b.unary(Unary::Floor, a),
            math::Unary::Not => self.b.not(a),
        }
    }

    fn binary(&mut self, op: math::Binary, a: Value, b: Value) -> Value {
        let op = match (op, self.b.func.lane(a).is_float()) {
            (math::Binary::Add, true) => Binary::FAdd,
            (math::Binary::Sub, true) => Binary::FSub,
            (math::Binary::Mul, true) => Binary::FMul,
            (math::Binary::Div, _) => Binary::FDiv,
            (math::Binary::Add, _) => Binary::Add,
            (math::Binary::Sub, _) => Binary::Sub,
            (math::Binary::Mul, _) => Binary::Mul,
            (math::Binary::And, _) => Binary::And,
            (math::Binary::Or, _) => Binary::Or,
            (math::Binary::Xor, _) => Binary::Xor,
            (math::Binary::Shl, _) => Binary::Shl,
            (math::Binary::Lshr, _) => Binary::LShr,
            (math::Binary::Ashr, _) => Binary::AShr,
        };
        self.b.binary(op, a, b)
    }

    fn compare(&mut self, op: math::Compare, a: Value, b: Value) -> Value {
        let (float, integer) = match op {
            math::Compare::Lt => (Compare::FLt, Compare::SLt),
            math::Compare::Le => (Compare::FLe, Compare::SLe),
            math::Compare::Eq => (Compare::FEq, Compare::Eq),
        };
        self.b.compare(if self.b.func.lane(a).is_float() { float } else { integer }, a, b)
    }

    fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.b.value(OpKind::Fma, &[a, b, c], self.b.ty(a))
    }

    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.b.select(condition, then, otherwise)
    }

    fn convert(&mut self, a: Value, to: math::Kind) -> Value {
        self.b.cast(if self.b.func.lane(a).is_float() { Cast::FloatResize } else { Cast::SignedToFloat }, a, lane(to))
    }

    fn bitcast(&mut self, a: Value, to: math::Kind) -> Value {
        self.b.cast(Cast::Bits, a, lane(to))
    }

    fn begin_branch(&mut self, _: Value) {
        self.branches.push(self.b.open_scope());
        self.b.open_if();
    }

    fn end_branch(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let scope = self.branches.pop().expect("an open branch");
        self.b.jump(scope, &[then]);
        self.b.close_if(condition);
        self.b.jump(scope, &[otherwise]);
        self.b.close_scope().map_or(otherwise, |results| results[0])
    }

    fn table(&mut self, table: &'static [u64], index: Value) -> Value {
        let zero = self.b.int_like(index, 0);
        table.iter().enumerate().fold(zero, |found, (at, &entry)| {
            let is_here = self.b.compare_int(Compare::Eq, index, at as i64);
            let entry = self.b.int_like(index, entry as i64);
            self.b.select(is_here, entry, found)
        })
    }
}
