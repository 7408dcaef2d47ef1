//! Has a kernel that runs on the CPU raise where two of its threads race for one place.
//!
//! ```text
//! %x = read %tile, %at    =>    %stored = read (the cell for %tile + %at), 0
//!                               if %stored is another thread's, since the last barrier { raise, unless they have met }
//!                               %x = read %tile, %at
//! ```
//!
//! Each place in shared memory, and in the arrays that the kernel may store to, has a cell with the [`stamp`]s of its
//! last store and of one load. Threads take turns, so of two accesses that nothing orders, the second finds the first.
//! Two atomic operations do not race, nor do two stores of one value, nor does a load that only decides whether to try
//! an atomic `min`, `max` or compare-and-swap. A kernel with a fence may order its threads by flags, so there a block
//! is trusted once it has used what an atomic operation gave.
//!
//! Left out: accesses in recursive functions and through raw pointers, and all but the first bytes of a wide access.

use crate::analysis::{Source, accessed_ty, root, source};
use crate::lower::flatten::byte_span;
use crate::parallel::race::name_of;
use crate::rewrite::copy::Copier;
use oxjit_ir::abi::stamp;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// The words of the runtime's `Watched`.
const PLANNED_WORDS: usize = 5;

/// What must be noted of a kernel while it still has arrays.
pub struct Survey {
    params: Vec<Ty>,
    /// By the place of an access in the source, and whether it stores: its line and its array's name.
    accesses: FxHashMap<(Span, bool), (u32, Option<String>)>,
}

impl Survey {
    pub fn of(module: &Module) -> Survey {
        let func = &module.funcs[Module::ENTRY];
        let origin = |value: Value| {
            let found = root(func, value);
            func.def_op(found).filter(|op| op.kind == OpKind::DATA).map_or(found, |field| root(func, field.array()))
        };
        let mut accesses = FxHashMap::default();
        func.walk(func.body, &mut |_, op| {
            if matches!(op.kind, OpKind::Load | OpKind::Store | OpKind::Atomic(_)) {
                let named = func
                    .names
                    .iter()
                    .find(|named| func.ty(named.0).as_array().is_some() && origin(named.0) == origin(op.array()));
                let line = module.sources.trace(op.span).first().map_or(0, |place| place.line);
                accesses
                    .insert((op.span, op.kind != OpKind::Load), (line, named.and_then(|named| name_of(func, named.0))));
            }
        });
        Survey { params: func.params().iter().map(|&param| func.ty(param)).collect(), accesses }
    }
}

/// The cells of one array, or of one declaration of shared memory.
#[derive(Clone, Copy)]
struct Shadow {
    low: Value,
    bytes: Value,
    shift: Value,
    is_watched: Value,
    /// The address of the cell for the address 0.
    origin: Value,
}

#[derive(Clone)]
pub struct Watcher<'a> {
    survey: &'a Survey,
    func: &'a Func,
    /// By the root of the source's pointers.
    shadows: Vec<(Value, Shadow)>,
    /// What the runtime is told of the launch, and room for its report.
    launch: Value,
    report: Value,
    /// The least stamps of the block, and of the rounds since its last barrier; and this round's, without a thread.
    pub clock: [Value; 3],
}

fn is_access(op: &Op) -> bool {
    matches!(op.kind, OpKind::Read | OpKind::Write | OpKind::Atomic(_))
}

fn stores(op: &Op) -> bool {
    !matches!(op.kind, OpKind::Read | OpKind::Atomic(Atomic::Load))
}

/// Shared memory has one root for each time that it is named.
fn is_same_memory(func: &Func, x: Value, y: Value) -> bool {
    let declaration = |root| func.def_op(root).map(|op| &op.kind).filter(|kind| matches!(kind, OpKind::Device(_)));
    x == y || (declaration(x).is_some() && declaration(x) == declaration(y))
}

/// The shift of the narrowest access that may be of this memory, and whether any of those stores.
fn usage(func: &Func, memory: Value) -> (i64, bool) {
    let (mut bytes, mut is_stored) = (8, false);
    func.walk(func.body, &mut |_, op| {
        let from = is_access(op).then(|| root(func, op.base()));
        if from.is_some_and(|from| is_same_memory(func, from, memory) || source(func, from) == Source::Unknown) {
            (bytes, is_stored) = (bytes.min(accessed_ty(func, op).lane().bytes()), is_stored || stores(op));
        }
    });
    (bytes.ilog2().into(), is_stored)
}

fn zeroed(b: &mut Builder, bytes: Value) -> Value {
    b.op(OpKind::Allocate { zeroed: true, slot: 0 }, &[bytes], &[Ty::OBJECT, Ty::PTR])[1]
}

impl<'a> Watcher<'a> {
    /// Before the loop over blocks: makes the cells of the kernel's arrays.
    pub fn new(b: &mut Builder, copier: &Copier<'a>, survey: &'a Survey) -> Watcher<'a> {
        let func = copier.source;
        let (mut params, mut arrays, mut words) = (func.params(), Vec::new(), Values::new());
        for ty in &survey.params {
            let own = params.split_off(..ty.as_array().map_or(1, |array| array.fields().count())).unwrap_or_default();
            let (Some(ty), [_, data, geometry @ ..]) = (ty.as_array(), own) else { continue };
            let geometry = copier.get_all(b, geometry);
            let [lowest, bytes] = byte_span(b, &geometry, ty.element.bytes());
            let first = copier.get(b, *data);
            let first = b.cast(Cast::Bits, first, Lane::I64);
            let (shift, is_stored) = usage(func, *data);
            words.extend([b.add(first, lowest), bytes, b.int(shift), b.int(is_stored.into()), b.int(0)]);
            arrays.push(*data);
        }
        let [plan, count] = [b.spill(&words), b.int(arrays.len() as i64)];
        let bytes = b.call(&routines::PLAN_SHADOWS, &[plan, count])[0];
        let cells = zeroed(b, bytes);
        let planned = |(at, data)| {
            let [low, bytes, shift, is_watched, origin] = std::array::from_fn(|word| {
                let offset = b.int(8 * (at * PLANNED_WORDS + word) as i64);
                b.read(plan, offset, Ty::I64)
            });
            let is_watched = if usage(func, data).1 { b.bool(true) } else { b.compare_int(Compare::Ne, is_watched, 0) };
            (data, Shadow { low, bytes, shift, is_watched, origin: b.offset(cells, origin) })
        };
        let shadows = arrays.into_iter().enumerate().map(planned).collect();
        Watcher { survey, func, shadows, launch: plan, report: plan, clock: [count; 3] }
    }

    /// At the start of a block. `shape` has the grid's extents and the block's, and `shared` each declaration's memory.
    pub fn for_block(
        mut self,
        b: &mut Builder,
        block: Value,
        shape: &[Value],
        shared: &[(Device, [Value; 2])],
    ) -> Self {
        for (declaration, [memory, bytes]) in shared {
            let mut named = None;
            self.func.walk(self.func.body, &mut |_, op| {
                named = named.or((op.kind == OpKind::Device(declaration.clone())).then(|| op.result()))
            });
            let Some(named) = named else { continue };
            let (low, shift) = (b.cast(Cast::Bits, *memory, Lane::I64), usage(self.func, named).0);
            let [first, count] = [low, *bytes].map(|bytes| b.binary_int(Binary::LShr, bytes, shift));
            let [before, size] = [first, count].map(|cells| b.binary_int(Binary::Mul, cells, 1 << stamp::CELL_SHIFT));
            let [cells, back] = [zeroed(b, size), b.neg(before)];
            let origin = b.offset(cells, back);
            self.shadows
                .push((named, Shadow { low, bytes: *bytes, shift: b.int(shift), is_watched: b.bool(true), origin }));
        }
        let never = b.int(0);
        self.launch = b.spill(&[shape, &[never]].concat());
        self.report = b.value(OpKind::Stack(8 * stamp::REPORT_WORDS as u32), &[], Ty::PTR);
        let least = b.binary_int(Binary::Shl, block, stamp::BLOCK_SHIFT.into());
        self.clock = [least; 3];
        self.begin_round(b, true);
        self
    }

    pub fn begin_round(&mut self, b: &mut Builder, follows_barrier: bool) {
        let [least, since_barrier, round] = self.clock;
        let last = b.binary_int(Binary::Or, least, (stamp::LAST_ROUND << stamp::ROUND_SHIFT) as i64);
        let is_last = b.compare(Compare::Eq, round, last);
        let next = b.binary_int(Binary::Add, round, 1 << stamp::ROUND_SHIFT);
        let round = b.select(is_last, round, next);
        self.clock = [least, if follows_barrier { round } else { since_barrier }, round];
    }

    fn shadow_for(&self, b: &mut Builder, base: Value, address: Value) -> Option<Shadow> {
        let from = root(self.func, base);
        if source(self.func, from) != Source::Unknown {
            return self.shadows.iter().find(|shadow| is_same_memory(self.func, shadow.0, from)).map(|shadow| shadow.1);
        }
        let none = Shadow { is_watched: b.bool(false), ..self.shadows.first()?.1 };
        Some(self.shadows.iter().fold(none, |so_far, (_, shadow)| {
            let distance = b.sub(address, shadow.low);
            let holds = b.compare(Compare::ULt, distance, shadow.bytes);
            let is_watched = b.select(holds, shadow.is_watched, so_far.is_watched);
            let [shift, origin] =
                [b.select(holds, shadow.shift, so_far.shift), b.select(holds, shadow.origin, so_far.origin)];
            Shadow { is_watched, shift, origin, ..so_far }
        }))
    }

    fn only_decides_an_atomic(&self, id: OpId, load: &Op) -> bool {
        let (mut is_after, mut found) = (false, false);
        self.func.walk(self.func.body, &mut |other, op| {
            use Atomic::*;
            is_after = other == id || (is_after && !super::is_collective(op));
            let retries = matches!(op.kind, OpKind::Atomic(SMin | SMax | UMin | UMax | CompareAndSwap));
            found |= is_after
                && retries
                && is_same_memory(self.func, root(self.func, op.base()), root(self.func, load.base()));
        });
        load.kind == OpKind::Read && found
    }

    /// Comes before the copy of any operation of the kernel.
    pub fn check(&self, b: &mut Builder, copier: &Copier, id: OpId, thread: Value) {
        let op = &self.func.ops[id];
        if !is_access(op) || self.only_decides_an_atomic(id, op) {
            return;
        }
        let [base, offset] = [op.base(), op.offset()].map(|value| copier.get(b, value));
        let start = b.cast(Cast::Bits, base, Lane::I64);
        let address = b.add(start, offset);
        let Some(shadow) = self.shadow_for(b, op.base(), address) else { return };
        let is_atomic = matches!(op.kind, OpKind::Atomic(_));
        let (line, name) = self.survey.accesses.get(&(op.span, op.kind != OpKind::Read)).cloned().unwrap_or_default();
        b.only_if(shadow.is_watched, &[], |b| {
            let place = b.binary(Binary::LShr, address, shadow.shift);
            let cell = b.binary_int(Binary::Mul, place, 1 << stamp::CELL_SHIFT);
            let cells = [cell, b.binary_int(Binary::Add, cell, 8)];
            let who = b.binary_int(Binary::Shl, thread, stamp::THREAD_SHIFT.into());
            let who = b.or(self.clock[2], who);
            let detail = u64::from(line).min(stamp::ATOMIC - 1) | if is_atomic { stamp::ATOMIC } else { 0 };
            let own = b.binary_int(Binary::Or, who, detail as i64);
            for (other_stores, cell) in [(true, cells[0]), (false, cells[1])] {
                let other = b.read(shadow.origin, cell, Ty::I64);
                let is_unordered = self.is_unordered(b, other, who);
                if other_stores || stores(op) {
                    let is_suspect = b.value(OpKind::Unlikely, &[is_unordered], Ty::BOOL);
                    b.only_if(is_suspect, &[], |b| {
                        self.judge(b, copier, op, [other, own], &message(name.as_deref(), line, op, other_stores));
                        Values::new()
                    });
                }
                // A load that is kept must be one that a later store would race with.
                let kept = if other_stores { own } else { b.select(is_unordered, other, own) };
                if other_stores == stores(op) {
                    b.write(shadow.origin, cell, kept);
                }
            }
            Values::new()
        });
        self.note_synchronisation(b, op);
    }

    fn is_unordered(&self, b: &mut Builder, other: Value, who: Value) -> Value {
        let [least, since_barrier, _] = self.clock;
        let [age, settled] = [other, since_barrier].map(|stamp| b.sub(stamp, least));
        let is_unsettled = b.compare(Compare::ULe, settled, age);
        let exists = b.compare_int(Compare::Ne, other, 0);
        let difference = b.binary(Binary::Xor, other, who);
        let most = b.int((1 << stamp::LINE_BITS) - 1);
        let is_anothers = b.compare(Compare::ULt, most, difference);
        let both = b.and(exists, is_unsettled);
        b.and(both, is_anothers)
    }

    fn judge(&self, b: &mut Builder, copier: &Copier, op: &Op, [other, own]: [Value; 2], message: &[Piece]) {
        let done = b.open_scope();
        if matches!(op.kind, OpKind::Atomic(_)) {
            let flag = b.binary_int(Binary::And, other, stamp::ATOMIC as i64);
            let is_atomic = b.compare_int(Compare::Ne, flag, 0);
            b.jump_if(is_atomic, done, &[]);
        } else if let Some(value) = op.written() {
            let [base, offset, value] = [op.base(), op.offset(), value].map(|value| copier.get(b, value));
            let present = b.read(base, offset, b.ty(value));
            let changes = b.bits_differ(present, value);
            let is_same = b.not(changes);
            b.jump_if(is_same, done, &[]);
        }
        let verdict = b.call(&routines::JUDGE_RACE, &[other, own, self.launch, self.report])[0];
        let races = b.compare_int(Compare::Ne, verdict, 0);
        b.when(races, |b| {
            let offsets: Values = (0..stamp::REPORT_WORDS).map(|word| b.int(8 * word as i64)).collect();
            let told: Values = offsets.iter().map(|&offset| b.read(self.report, offset, Ty::I64)).collect();
            b.raise(Site::new("RuntimeError", message), &told);
        });
        b.jump(done, &[]);
        b.close_scope();
    }

    fn note_synchronisation(&self, b: &mut Builder, op: &Op) {
        let func = self.func;
        if matches!(op.kind, OpKind::Atomic(_))
            && func.any_op(func.body, |op| matches!(op.kind, OpKind::Device(Device::Fence(_))))
        {
            let mut is_used = false;
            func.each_use(func.body, &mut |value| is_used |= value == op.result());
            let [flag, yes] = [6 * 8, 1].map(|constant| b.int(constant));
            is_used.then(|| b.write(self.launch, flag, yes));
        }
    }
}

fn message(name: Option<&str>, line: u32, op: &Op, other_stores: bool) -> Vec<Piece> {
    let does = if stores(op) { "writes" } else { "reads" };
    let did = if other_stores { "wrote" } else { "read" };
    let who = [Piece::Shape(3), Piece::text(" of block "), Piece::Shape(3)];
    let cure = "\nhelp: within a block, put a barrier, `cuda.syncthreads()`, between the two. Blocks have no order: \
                there, or to update one element from many threads, use `cuda.atomic`, or write to another array";
    [
        &[Piece::Text(format!("two threads race for an element of {}: thread ", name.unwrap_or("an array")))][..],
        &who,
        &[Piece::Text(format!(" {does} it on line {line}, and thread "))],
        &who,
        &[
            Piece::Text(format!(" {did} it on line ")),
            Piece::Int,
            Piece::Text(format!(", with nothing to order them{cure}")),
        ],
    ]
    .concat()
}
