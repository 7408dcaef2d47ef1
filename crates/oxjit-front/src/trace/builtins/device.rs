//! The `device` primitive, on which `oxjit.cuda` builds what kernels can do. `oxjit._frontend.primitives` documents it.

use crate::Static;
use crate::trace::{Traced, Tracer};
use crate::value::Val;
use oxjit_ir::numeric::{Array, Scalar};
use oxjit_ir::{
    ArrayTy, Atomic, Binary, Collective, DType, Device, Diagnostic, Fault, FenceScope, Kind, Layout, OpKind, Register,
    Schedule, Ty, Value, Values,
};

const COLLECTIVES: [(&str, Collective); 7] = [
    ("barrier", Collective::Barrier),
    ("barrier_count", Collective::BarrierCount),
    ("warp", Collective::Warp),
    ("ballot", Collective::Ballot),
    ("shuffle", Collective::Shuffle),
    ("match", Collective::Match),
    ("active", Collective::Active),
];
const FENCE_SCOPES: [(&str, FenceScope); 3] =
    [("block", FenceScope::Block), ("device", FenceScope::Device), ("system", FenceScope::System)];

impl Tracer<'_> {
    pub fn device(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        let (device, operands) = match (name, args) {
            ("shared", [shape, Val::Static(Static::DType(dtype))]) => {
                return self.shared_array(shape, *dtype).map(Some);
            }
            ("local", [bytes]) => {
                let length = self.integers(bytes, "a size")?;
                let Some(bytes) = self.b.func.as_int(length[0]).and_then(|bytes| bytes.try_into().ok()) else {
                    return Ok(None);
                };
                let memory = self.b.value(OpKind::Stack(bytes), &[], Ty::PTR);
                return Ok(Some(self.array_in(memory, &length, DType::UInt8)));
            }
            ("atomic", [name, Val::Array(cell), operands @ ..]) => return self.atomic(name, *cell, operands),
            ("launch", [grid, block, kernel]) => return self.launch(grid, block, kernel).map(|()| Some(Val::NONE)),
            ("fence", [reach]) if let Some(row) = FENCE_SCOPES.iter().find(|row| is(reach, row.0)) => {
                (Device::Fence(row.1), Values::new())
            }
            ("sleep", [time]) => (Device::Sleep, self.integers(time, "a time")?),
            ("print", [Val::Static(Static::Str(format)), values @ ..]) => {
                (Device::Print(format.clone()), values.iter().flat_map(Val::leaves).collect())
            }
            _ if let Some(row) = COLLECTIVES.iter().find(|row| row.0 == name) => {
                let operands = self.integers(&Val::tuple(args.to_vec()), "a mask, flag or lane")?;
                return Ok(Some(Val::int(self.b.collective(row.1, &operands))));
            }
            _ => return Ok(None),
        };
        self.b.op(OpKind::Device(device), &operands, &[]);
        Ok(Some(Val::NONE))
    }

    fn shared_array(&mut self, shape: &Val, dtype: DType) -> Traced {
        let mut shape = self.integers(shape, "an extent")?;
        let known: Option<Vec<_>> =
            shape.iter().map(|&extent| self.b.func.as_int(extent).filter(|&n| n >= 0)).collect();
        let known = known.ok_or_else(|| {
            Diagnostic::new("needs-constant", "the shape of a shared array must be a constant, and not negative")
                .fault(Fault::NeedsConstant)
                .help("use a global or a literal, or a shape of 0 for the memory whose size the launch gives")
        })?;
        let bytes = known.iter().fold(dtype.itemsize(), |bytes, &extent| bytes.saturating_mul(extent));
        let memory = if known == [0] {
            let available = self.b.register(Register::DynamicSharedBytes);
            shape[0] = self.b.binary_int(Binary::UDiv, available, dtype.itemsize());
            Device::DynamicShared
        } else {
            let place = (self.frame().fingerprint, self.frame().instr);
            let places = &mut self.memory.shared_arrays;
            let number = places.iter().position(|&other| other == place).unwrap_or(places.len());
            if number == places.len() {
                places.push(place);
            }
            Device::Shared(number, bytes.try_into().unwrap_or(u32::MAX))
        };
        let memory = self.b.value(OpKind::Device(memory), &[], Ty::PTR);
        Ok(self.array_in(memory, &shape, dtype))
    }

    fn array_in(&mut self, memory: Value, shape: &[Value], dtype: DType) -> Val {
        let ty = ArrayTy { element: dtype.element(), ndim: shape.len() as u8, layout: Layout::C };
        let owner = self.b.constant(Ty::OBJECT, 0);
        let value = self.b.contiguous_array([owner, memory], shape, ty);
        Val::Array(self.b.typed_array(value, dtype))
    }

    fn atomic(&mut self, name: &Val, cell: Array, operands: &[Val]) -> Traced<Option<Val>> {
        let Some(name) = name.as_str() else { return Ok(None) };
        let kind = cell.dtype.kind();
        let atomic = match (&**name, kind) {
            ("add", Kind::Float) => Atomic::FAdd,
            (_, Kind::Bool | Kind::Float | Kind::Complex) => return Ok(None),
            ("add", _) => Atomic::Add,
            ("and", _) => Atomic::And,
            ("or", _) => Atomic::Or,
            ("xor", _) => Atomic::Xor,
            ("min", Kind::Signed) => Atomic::SMin,
            ("max", Kind::Signed) => Atomic::SMax,
            ("min", _) => Atomic::UMin,
            ("max", _) => Atomic::UMax,
            ("inc", _) => Atomic::Increment,
            ("dec", _) => Atomic::Decrement,
            ("load", _) => Atomic::Load,
            ("exch", _) => Atomic::Exchange,
            ("cas", _) => Atomic::CompareAndSwap,
            _ => return Ok(None),
        };
        if cell.dtype.is_half() {
            return Ok(None);
        }
        if atomic != Atomic::Load {
            self.check_store(cell, cell.dtype)?;
        }
        let mut args: Values = [self.b.data(cell.value), self.b.int(0)][..].into();
        for operand in operands {
            let &Val::Scalar(operand) = operand else { return Ok(None) };
            args.push(self.b.convert(operand, cell.dtype).re);
        }
        let old = self.b.value(OpKind::Atomic(atomic), &args, Ty::Scalar(cell.dtype.lane()));
        Ok(Some(Val::Scalar(Scalar::new(cell.dtype, old))))
    }

    fn launch(&mut self, grid: &Val, block: &Val, kernel: &Val) -> Traced<()> {
        let mut extents = Vec::<Value>::new();
        for shape in [grid, block] {
            let shape = self.integers(shape, "an extent")?;
            let one = self.b.int(1);
            extents.extend(shape.into_iter().chain([one; 3]).take(3));
        }
        let (label, ..) = self.b.open_loop(&extents, &[]);
        self.unit.threaded_loops += 1;
        let outcome = self.call(kernel, &[], &[]);
        self.unit.threaded_loops -= 1;
        outcome?;
        self.b.jump(label, &[]);
        self.b.close_for(Schedule::Grid, &extents, &[]);
        Ok(())
    }
}

fn is(val: &Val, text: &str) -> bool {
    val.as_str().is_some_and(|own| **own == *text)
}
