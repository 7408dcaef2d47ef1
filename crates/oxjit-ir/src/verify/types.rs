//! The types that each operation takes and gives.

use crate::abi::{Param, Returns};
use crate::*;

fn is_integer(lane: Lane) -> bool {
    match lane {
        Lane::Bool | Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 => true,
        Lane::F32 | Lane::F64 | Lane::Ptr | Lane::Object => false,
    }
}

/// A scalar or a vector, as all arithmetic takes.
fn is_plain(ty: Ty) -> bool {
    ty.as_array().is_none()
}

fn is_scalar(ty: &Ty) -> bool {
    matches!(ty, Ty::Scalar(_))
}

fn is_word(ty: &Ty) -> bool {
    is_scalar(ty) && ty.lane().bits() == 64
}

fn is_base(ty: Ty) -> bool {
    matches!(ty, Ty::PTR | Ty::OBJECT)
}

fn are_integers(tys: &[Ty], count: usize) -> bool {
    tys.len() == count && tys.iter().all(|&ty| ty == Ty::I64)
}

pub(super) fn is_element(tys: &[Ty], element: Element) -> bool {
    tys.len() == usize::from(element.parts) && tys.iter().all(|&ty| ty == Ty::Scalar(element.lane))
}

fn unary_suits(op: Unary, lane: Lane) -> bool {
    use Unary::*;
    match op {
        FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | Round => lane.is_float(),
        CountOnes | LeadingZeros | TrailingZeros | ReverseBits => is_integer(lane),
    }
}

fn binary_suits(op: Binary, lane: Lane) -> bool {
    use Binary::*;
    match op {
        Add | Sub | Mul | MulSaturating | SDiv | UDiv | SRem | URem => is_integer(lane),
        And | Or | Xor | Shl | LShr | AShr | SMin | SMax | UMin | UMax => is_integer(lane),
        FAdd | FSub | FMul | FDiv | FMin | FMax | FMinimum | FMaximum | CopySign => lane.is_float(),
    }
}

fn compare_suits(op: Compare, lane: Lane) -> bool {
    use Compare::*;
    match op {
        Eq | Ne | SLt | SLe | ULt | ULe => !lane.is_float(),
        FEq | FNe | FLt | FLe => lane.is_float(),
    }
}

fn cast_suits(cast: Cast, from: Lane, to: Lane) -> bool {
    match cast {
        Cast::SignExtend | Cast::ZeroExtend => is_integer(from) && is_integer(to) && from.bits() < to.bits(),
        Cast::Truncate => is_integer(from) && is_integer(to) && from.bits() > to.bits(),
        Cast::FloatResize => from.is_float() && to.is_float() && from != to,
        Cast::SignedToFloat | Cast::UnsignedToFloat => is_integer(from) && to.is_float(),
        Cast::FloatToSigned => from.is_float() && is_integer(to),
        Cast::Bits => from.bits() == to.bits(),
    }
}

fn atomic_suits(atomic: Atomic, operands: &[Ty], cell: Lane) -> bool {
    use Atomic::*;
    let (count, suits) = match atomic {
        FAdd => (1, cell.is_float()),
        Add | And | Or | Xor | SMin | SMax | UMin | UMax | Increment | Decrement | Exchange => (1, is_integer(cell)),
        CompareAndSwap => (2, is_integer(cell)),
        Load => (0, is_integer(cell)),
    };
    suits && is_element(operands, Element { lane: cell, parts: count })
}

/// Of a read or write of `value`. Only a vector can have a mask, or an offset for each lane.
fn is_access(base: Ty, offset: Ty, value: Ty, mask: &[Ty]) -> bool {
    let is_masked = value.is_vector() && mask == [value.with_lane(Lane::Bool)];
    is_base(base)
        && is_plain(value)
        && (offset == Ty::I64 || offset == value.with_lane(Lane::I64))
        && (mask.is_empty() || is_masked)
}

fn takes(module: &Module, callee: FuncId, args: &[Ty], results: &[Ty]) -> bool {
    module.funcs.get(callee).is_some_and(|callee| {
        callee.params().iter().map(|&param| callee.ty(param)).eq(args.iter().copied()) && callee.results == results
    })
}

fn param_suits(param: Param, ty: Ty, stage: Stage) -> bool {
    use Param::*;
    match param {
        Bool => ty == Ty::BOOL,
        Int => ty == Ty::I64,
        Int32 => ty == Ty::I32,
        Float => ty == Ty::F64,
        ArrayGeometry | ReadArray | WrittenArray | KeptArray if stage == Stage::Array => ty.as_array().is_some(),
        ArrayGeometry | ReadArray | WrittenArray | KeptArray | ReadMemory | WrittenMemory | Slots => ty == Ty::PTR,
        ChangedList | GrownList | KeptObject | Handle | ReleasedObject => ty == Ty::OBJECT,
        // The library has its address as a number.
        Generator => ty == Ty::I64,
    }
}

fn is_call_typed(callee: &Callee, args: &[Ty], results: &[Ty], stage: Stage) -> bool {
    // What follows the parameters is there only to outlive the call.
    let takes = |params: &[Param]| {
        args.split_at_checked(params.len()).is_some_and(|(passed, kept)| {
            params.iter().zip(passed).all(|(&param, &ty)| param_suits(param, ty, stage))
                && kept.iter().all(|&ty| ty == Ty::OBJECT || ty.as_array().is_some())
        })
    };
    let gives_at_most_a_scalar = matches!(results, [] | [Ty::Scalar(_)]);
    match callee {
        Callee::Routine(routine) => {
            let returned: &[Ty] = match routine.returns {
                Returns::Nothing => &[],
                Returns::Int => &[Ty::I64],
                Returns::Int32 => &[Ty::I32],
                Returns::Float => &[Ty::F64],
                Returns::NewObject => &[Ty::OBJECT],
            };
            takes(routine.params) && results == returned
        }
        Callee::Lanes(_) => args == [Ty::PTR, Ty::PTR, Ty::I64] && results.is_empty(),
        Callee::Python { .. } => takes(&[Param::ReadMemory; 2]) && results == [Ty::OBJECT],
        Callee::Emitted { .. } => {
            let suits = |(at, &ty): (usize, &Ty)| callee.param(at).is_none_or(|param| param_suits(param, ty, stage));
            args.iter().enumerate().all(suits) && results.is_empty()
        }
        // Only their first operand is declared, which is an address.
        Callee::Distribution(_) | Callee::Foreign => {
            args.first() == Some(&Ty::I64) && !args.iter().any(|arg| arg.is_vector()) && gives_at_most_a_scalar
        }
    }
}

fn is_device_typed(device: &Device, args: &[Ty], results: &[Ty]) -> bool {
    use Register::*;
    match *device {
        Device::Register(Thread(axis) | Block(axis) | BlockSize(axis) | GridSize(axis)) => {
            axis < 3 && args.is_empty() && results == [Ty::I64]
        }
        Device::Register(Lane | DynamicSharedBytes) => args.is_empty() && results == [Ty::I64],
        Device::Shared(..) | Device::DynamicShared => args.is_empty() && results == [Ty::PTR],
        Device::Promise { alignment, .. } => alignment.is_power_of_two() && args == [Ty::PTR] && results == [Ty::PTR],
        Device::Collective(collective) => {
            let count = match collective {
                Collective::Barrier | Collective::Active => 0,
                Collective::BarrierCount | Collective::Warp => 1,
                Collective::Ballot | Collective::Match => 2,
                Collective::Shuffle => 3,
            };
            are_integers(args, count) && results == [Ty::I64]
        }
        Device::Fence(_) => args.is_empty() && results.is_empty(),
        Device::Sleep => args == [Ty::I64] && results.is_empty(),
        Device::Print(_) => args.iter().all(is_word) && results.is_empty(),
    }
}

fn is_loop_typed(schedule: Schedule, rank: usize, args: &[Ty], results: &[Ty]) -> bool {
    let Some((extents, inits)) = args.split_at_checked(rank) else { return false };
    are_integers(extents, rank)
        && match schedule {
            Schedule::Ordered | Schedule::Independent | Schedule::Threads | Schedule::Epilogue => results == inits,
            Schedule::Requested(_) => rank == 1 && results == inits,
            Schedule::Tasks => rank == 1 && inits.is_empty() && results.is_empty(),
            Schedule::Grid => rank == 6 && inits.is_empty() && results.is_empty(),
            Schedule::Fast { .. } => rank == 1 && results == args,
        }
}

pub(super) fn is_well_typed(module: &Module, kind: &OpKind, args: &[Ty], results: &[Ty]) -> bool {
    // The lane of an operation whose operands and result are all alike.
    let alike = |count: usize| match *results {
        [ty] if is_plain(ty) && args.len() == count && args.iter().all(|&arg| arg == ty) => Some(ty.lane()),
        _ => None,
    };
    let rank = |array: ArrayTy| usize::from(array.ndim);
    match *kind {
        OpKind::Unary(op) => alike(1).is_some_and(|lane| unary_suits(op, lane)),
        OpKind::Binary(op, fast_math) => {
            alike(2).is_some_and(|lane| binary_suits(op, lane) && (lane.is_float() || fast_math == FastMath::default()))
        }
        OpKind::Compare(op) => matches!((args, results), (&[a, b], &[result])
            if a == b && is_plain(a) && compare_suits(op, a.lane()) && result == a.with_lane(Lane::Bool)),
        OpKind::Cast(cast) => matches!((args, results), (&[from], &[to])
            if is_plain(from) && to == from.with_lane(to.lane()) && cast_suits(cast, from.lane(), to.lane())),
        OpKind::Select => matches!((args, results), (&[condition, a, b], &[result])
            if a == b && a == result && is_plain(a) && [Ty::BOOL, a.with_lane(Lane::Bool)].contains(&condition)),
        OpKind::Fma => alike(3).is_some_and(Lane::is_float),
        OpKind::Unlikely => args == [Ty::BOOL] && results == args,
        OpKind::Math(function) => alike(function.arity()).is_some_and(Lane::is_float) && results.iter().all(is_scalar),
        OpKind::Index { .. } => are_integers(args, 2) && results == [Ty::I64],
        OpKind::Check(_) => matches!((args, results), ([Ty::BOOL, shown @ ..], [])
            if shown.len() <= Site::MAX_VALUES && shown.iter().all(is_word)),

        OpKind::Splat => matches!((args, results), ([Ty::Scalar(from)], [Ty::Vector(to, _)]) if from == to),
        OpKind::Iota => matches!((args, results), ([], [Ty::Vector(Lane::I64, _)])),
        OpKind::Shuffle(ref places) => matches!((args, results), (&[one, other], &[to @ Ty::Vector(_, lanes)])
            if one == to && other == to && places.len() == lanes.into() && places.iter().all(|&at| at / 2 < lanes)),
        OpKind::Reduce(op) => matches!((args, results), (&[Ty::Vector(lane, _), ref start @ ..], &[Ty::Scalar(to)])
            if lane == to && binary_suits(op, lane) && (start.is_empty() || (op == Binary::FAdd && start == results))),

        OpKind::Alloc { .. } | OpKind::Map { .. } => {
            matches!(*results, [Ty::Array(array)] if are_integers(args, rank(array)))
        }
        OpKind::Assemble => matches!(*results, [Ty::Array(array)] if array.fields().eq(args.iter().copied())),
        OpKind::Field(field) => matches!((args, results), (&[Ty::Array(array)], &[result])
            if array.fields().nth(field.into()) == Some(result)),
        OpKind::View(ref axes) => matches!((args, results), (&[Ty::Array(parent), ref rest @ ..], &[Ty::Array(view)])
            if parent.element == view.element
                && axes.len() == rank(parent)
                && axes.iter().flatten().all(|&axis| axis < view.ndim)
                && are_integers(rest, rank(view) + 2 * rank(parent))),
        OpKind::Restride => matches!((args, results), ([Ty::Array(_), rest @ ..], &[Ty::Array(view)])
            if are_integers(rest, 1 + 2 * rank(view))),
        OpKind::Load => matches!(*args, [Ty::Array(array), ref index @ ..]
            if are_integers(index, rank(array)) && is_element(results, array.element)),
        OpKind::Store => matches!((args, results), (&[Ty::Array(array), ref rest @ ..], [])
        if rest.split_at_checked(rank(array)).is_some_and(|(index, parts)| {
            are_integers(index, rank(array)) && is_element(parts, array.element)
        })),
        OpKind::Fill { .. } => {
            matches!((args, results), (&[Ty::Array(array), ref extents @ ..], []) if are_integers(extents, rank(array)))
        }

        OpKind::Offset => matches!((args, results), (&[base, Ty::I64], [Ty::PTR]) if is_base(base)),
        OpKind::Read => {
            matches!((args, results), (&[base, offset, ref mask @ ..], &[value]) if is_access(base, offset, value, mask))
        }
        OpKind::Write => {
            matches!((args, results), (&[base, offset, value, ref mask @ ..], []) if is_access(base, offset, value, mask))
        }
        OpKind::Allocate { .. } => args == [Ty::I64] && results == [Ty::OBJECT, Ty::PTR],
        OpKind::Stack(_) | OpKind::Slot(_) => args.is_empty() && results == [Ty::PTR],
        OpKind::Symbol(_) => matches!((args, results), ([], &[address]) if is_base(address)),

        OpKind::Call(callee) => takes(module, callee, args, results),
        OpKind::Library(ref operation) => {
            !operation.forms.is_empty() && operation.funcs().all(|form| takes(module, form, args, results))
        }
        OpKind::Extern(ref callee) => is_call_typed(callee, args, results, module.stage),
        // The count stands where the task takes its number.
        OpKind::Launch(task) => {
            args.first() == Some(&Ty::I64)
                && args.iter().all(is_scalar)
                && results.is_empty()
                && takes(module, task, args, &[])
        }
        OpKind::Kernel(kernel) => args.split_at_checked(6).is_some_and(|(extents, passed)| {
            are_integers(extents, 6) && results == [Ty::I64] && takes(module, kernel, passed, &[])
        }),
        OpKind::Device(ref device) => is_device_typed(device, args, results),
        OpKind::Atomic(atomic) => matches!((args, results), (&[base, Ty::I64, ref operands @ ..], &[Ty::Scalar(cell)])
            if is_base(base) && atomic_suits(atomic, operands, cell)),

        OpKind::Keep => args == [Ty::OBJECT] && results.is_empty(),
        OpKind::Poll => args == [Ty::I64] && results.is_empty(),
        OpKind::Scope => args.is_empty(),
        OpKind::If => args == [Ty::BOOL] && results.is_empty(),
        OpKind::Loop => results.is_empty(),
        OpKind::For { rank, schedule } => is_loop_typed(schedule, rank.into(), args, results),
    }
}
