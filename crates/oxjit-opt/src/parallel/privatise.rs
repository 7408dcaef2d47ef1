//! Array privatisation, for an array that the iterations of a `prange` accumulate into. Each task has its own copy,
//! which starts from the neutral value, and the runtime combines them with the array in the order of the tasks. The
//! number of tasks depends on the extents alone, so the bits are the same at any thread count.

use crate::analysis::{Accumulation, Reduction};
use crate::tuning;
use oxjit_ir::abi::Combiner;
use oxjit_ir::*;

pub struct Copies {
    array: Value,
    combiner: Binary,
    /// Whether the tasks use the array itself.
    is_direct: Value,
    /// A row for each task, and whether the task has made it neutral.
    rows: Value,
    started: Value,
    /// What combines them if the loop raises.
    rescue: Option<Value>,
}

/// How many copies are worth their making. `work` is about how many updates the loop makes, if that is known.
pub fn affordable(b: &mut Builder, array: Value, work: Option<Value>) -> Value {
    let shape = b.shape(array);
    let size = b.product(&shape);
    let limit = b.int(tuning::MAX_PRIVATE_ELEMENTS);
    let budget = work.map_or(limit, |work| b.binary(Binary::SMin, work, limit));
    b.integer_divmod(budget, size, false).0
}

impl Copies {
    /// `is_seen_after_failure` says that something may look at the array once the function has raised.
    pub fn new(
        b: &mut Builder,
        accumulation: &Accumulation,
        array: Value,
        [tasks, is_direct]: [Value; 2],
        is_seen_after_failure: bool,
    ) -> Copies {
        let shape = b.shape(array);
        let element = b.func.array_ty(array).element;
        let size = b.product(&shape);
        let zero = b.int(0);
        let padded = b.binary_int(Binary::Add, size, tuning::PRIVATE_COPY_SPACING / element.bytes() + 1);
        let count = b.select(is_direct, zero, tasks);
        let table = |element, ndim| Ty::Array(ArrayTy { element, ndim, layout: Layout::C });
        let rows = b.value(OpKind::Alloc { zeroed: false }, &[count, padded], table(element, 2));
        let started =
            b.value(OpKind::Alloc { zeroed: true }, &[count], table(Element { lane: Lane::Bool, parts: 1 }, 1));
        let mut copies = Copies { array, combiner: accumulation.combiner, is_direct, rows, started, rescue: None };
        if is_seen_after_failure {
            let operands = copies.operands(b);
            copies.rescue = Some(b.call(&routines::COMBINE_ON_FAILURE, &operands)[0]);
        }
        copies
    }

    fn operands(&self, b: &mut Builder) -> Values {
        let ty = b.func.array_ty(self.array);
        let combiner = match self.combiner {
            Binary::Add => Combiner::Add,
            Binary::Mul => Combiner::Multiply,
            Binary::And => Combiner::And,
            Binary::Or => Combiner::Or,
            Binary::Xor => Combiner::Xor,
            Binary::SMin => Combiner::SignedMin,
            Binary::SMax => Combiner::SignedMax,
            Binary::UMin => Combiner::UnsignedMin,
            Binary::UMax => Combiner::UnsignedMax,
            Binary::FAdd => Combiner::FloatAdd,
            Binary::FMul => Combiner::FloatMultiply,
            Binary::FMin => Combiner::FloatMin,
            Binary::FMax => Combiner::FloatMax,
            Binary::FMinimum => Combiner::FloatMinimum,
            Binary::FMaximum => Combiner::FloatMaximum,
            other => unreachable!("{other:?} combines no partial results"),
        };
        let form = abi::Accumulated {
            combiner,
            ndim: ty.ndim,
            lane_bytes: ty.element.lane.bytes() as u8,
            parts: ty.element.parts as u8,
            is_dense: ty.layout != Layout::Any,
        };
        [self.array, self.rows, self.started, b.int(form.to_word())][..].into()
    }

    /// The array that a task is to accumulate into. It has the type of the shared one.
    pub fn start(&self, b: &mut Builder, task: Value) -> Value {
        let shape = b.shape(self.array);
        let ty = b.func.array_ty(self.array);
        let shared = b.fields(self.array);
        let has_copy = b.not(self.is_direct);
        let row = copy_for(b, self.rows, task);
        let size = b.product(&shape);
        b.only_if(has_copy, &[], |b| {
            let like = b.constant(Ty::Scalar(ty.element.lane), 0);
            let parts = vec![neutral(b, self.combiner, like); ty.element.parts.into()];
            b.repeat(Schedule::Independent, &[size], &[], |b, index, _| {
                b.store(row, index, &parts);
                Values::new()
            });
            let yes = b.bool(true);
            b.store(self.started, &[task], &[yes]);
            Values::new()
        });
        let own = [&b.fields(row)[..2], &shape, &b.contiguous_strides(&shape, ty)].concat();
        let fields: Values =
            shared.iter().zip(own).map(|(&shared, own)| b.select(self.is_direct, shared, own)).collect();
        b.assemble(&fields, ty)
    }

    pub fn combine(&self, b: &mut Builder) {
        if let Some(rescue) = self.rescue {
            b.call(&routines::CALL_OFF, &[rescue]);
        }
        let operands = self.operands(b);
        b.call(&routines::COMBINE, &operands);
    }
}

/// The value that changes nothing when it is combined with another. Only the type of `like` matters.
pub fn neutral(b: &mut Builder, combiner: Binary, like: Value) -> Value {
    let highest = (b.func.lane(like).mask() >> 1) as i64;
    match combiner {
        Binary::SMin => b.int_like(like, highest),
        Binary::SMax => b.int_like(like, !highest),
        Binary::UMin => b.int_like(like, -1),
        Binary::UMax => b.int_like(like, 0),
        Binary::FMin | Binary::FMinimum => b.float_like(like, f64::INFINITY),
        Binary::FMax | Binary::FMaximum => b.float_like(like, f64::NEG_INFINITY),
        _ => Reduction::identity(combiner, b, like),
    }
}

/// One slice of an array, along its first axis.
pub fn copy_for(b: &mut Builder, copies: Value, task: Value) -> Value {
    let shape = b.shape(copies);
    let mut maps = vec![AxisMap { axis: None, start: task, step: b.int(0) }];
    maps.extend((0..shape.len() - 1).map(|axis| b.whole_axis(axis)));
    b.view(copies, &shape[1..], &maps, Layout::C)
}
