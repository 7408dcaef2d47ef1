//! Runs a kernel on the CPU: its blocks over the pool's threads, and each block's threads in loops.
//!
//! ```text
//! %x = read %data, %own           for.threads (%block < %blocks) {
//! write %tile, %own, %x             for (each thread) { ...; write %tile, %own, %x; kept[thread] = %x }
//! collective.barrier          =>    loop {
//! %y = read %tile, %mirrored          %next = extern "oxjit_schedule" %states, ...
//! write %data, %own, %x + %y          if %next == 2 { for (each released thread) { %x = kept[thread]; ... } }
//!                                   }
//!                                 }
//! ```
//!
//! A kernel with barriers or collectives has one such loop for each stretch of code that starts at one. Each thread's
//! state is a number, and the values that it keeps across them are in arrays with an element for each thread. The
//! runtime's scheduler completes the collectives and says which stretch to run next.
//!
//! CUDA orders neither a grid's blocks, nor a block's threads between collectives, so this is one of the orders that a
//! GPU may choose. No thread passes a collective until all the live ones that it waits for have arrived. If they never
//! can, the launch raises.
//!
//! Left out: a thread that waits for another block, or by plain loads, which may spin for ever as it may on a GPU.

use super::races::{Survey, Watcher};
use super::resume::{self, Cut};
use super::{guards, rules, spinning};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// The operands of a collective, and then its result.
const EXCHANGED: usize = 4;

/// The result takes the grid's extents, the block's and the size of dynamic shared memory, before the arguments.
/// With a survey, it checks for races.
pub fn loop_over_blocks(func: &Func, survey: Option<&Survey>) -> Func {
    let taking_turns = spinning::take_turns(func);
    let func = &resume::uncount(taking_turns.as_ref().unwrap_or(func));
    let mut b = Builder::new(&func.name);
    let mut copier = Copier::new(func);
    let cuts = resume::cuts(func);
    let registers = (0..3).map(Register::GridSize).chain((0..3).map(Register::BlockSize));
    let mut registers: FxHashMap<_, _> =
        registers.chain([Register::DynamicSharedBytes]).map(|register| (register, b.param(Ty::I64))).collect();
    registers.iter().for_each(|(register, &value)| b.assume_range(value, register.range()));
    let params: Values = func.params().iter().map(|&param| b.param(func.ty(param))).collect();
    copier.bind(func.params(), &params);
    let grid = [0, 1, 2].map(|axis| registers[&Register::GridSize(axis)]);
    let blocks = b.product(&grid);
    let watcher = survey.map(|survey| Watcher::new(&mut b, &copier, survey));
    b.repeat(Schedule::Threads, &[blocks], &[], |b, block, _| {
        let place = unravel(b, block[0], grid);
        registers.extend((0..3).map(Register::Block).zip(place));
        Block::new(b, func, registers, &cuts, watcher.map(|watcher| (watcher, block[0]))).run(b, &mut copier);
        Values::new()
    });
    b.jump(b.func.body, &[]);
    guards::skip_guards(&rebuild(&b.finish(Vec::new()), &mut Plain))
}

/// The first axis is the fastest.
fn unravel(b: &mut Builder, position: Value, extents: [Value; 3]) -> [Value; 3] {
    let (rest, x) = b.integer_divmod(position, extents[0], false);
    let (z, y) = b.integer_divmod(rest, extents[1], false);
    // These bounds hold anyway. Stating them spares the indices made from them their wrapping.
    [x, y, z].map(|index| b.binary_int(Binary::And, index, i32::MAX.into()))
}

struct Block<'a> {
    cuts: &'a [Cut],
    registers: FxHashMap<Register, Value>,
    shared: FxHashMap<Device, Value>,
    threads: Value,
    /// For each thread: 0 once it has ended, else the number of the stretch that it waits for, negated once it may
    /// run. Stretch 1 is the start, and each cut begins another.
    states: Value,
    exchange: Value,
    /// The array for each value that is kept across a cut, and for each local array.
    arrays: FxHashMap<Value, Value>,
    /// In a loop over the threads: the thread, where to jump when it stops, and what its arrays already hold.
    thread: Value,
    stop: RegionId,
    loaded: FxHashMap<Value, Value>,
    watcher: Option<Watcher<'a>>,
}

fn allocate(b: &mut Builder, count: Value, bytes_each: u32) -> Value {
    let bytes = b.binary_int(Binary::Mul, count, bytes_each.into());
    b.op(OpKind::Allocate { zeroed: false, slot: 0 }, &[bytes], &[Ty::OBJECT, Ty::PTR])[1]
}

impl<'a> Block<'a> {
    fn new(
        b: &mut Builder,
        func: &Func,
        registers: FxHashMap<Register, Value>,
        cuts: &'a [Cut],
        watcher: Option<(Watcher<'a>, Value)>,
    ) -> Block<'a> {
        let threads = b.product(&[0, 1, 2].map(|axis| registers[&Register::BlockSize(axis)]));
        let mut shared = FxHashMap::default();
        let mut arrays = FxHashMap::default();
        let mut sizes: Vec<_> = (rules::shared_arrays(func).into_iter())
            .map(|(place, bytes)| (Device::Shared(place, bytes), b.int(bytes.into())))
            .collect();
        if func.any_op(func.body, |op| op.kind == OpKind::Device(Device::DynamicShared)) {
            sizes.push((Device::DynamicShared, registers[&Register::DynamicSharedBytes]));
        }
        let mut declared = Vec::new();
        for (array, bytes) in sizes {
            let memory = allocate(b, bytes, 1);
            b.call(&routines::POISON, &[memory, bytes]);
            shared.insert(array.clone(), memory);
            declared.push((array, [memory, bytes]));
        }
        let shape = (0..3).map(Register::GridSize).chain((0..3).map(Register::BlockSize));
        let shape: Values = shape.map(|register| registers[&register]).collect();
        let watcher = watcher.map(|(watcher, block)| watcher.for_block(b, block, &shape, &declared));
        let states = allocate(b, threads, 4);
        let exchange = allocate(b, threads, 8 * EXCHANGED as u32);
        for &value in cuts.iter().flat_map(|cut| &cut.kept) {
            arrays.entry(value).or_insert_with(|| allocate(b, threads, func.lane(value).bytes()));
        }
        func.walk(func.body, &mut |_, op| match op.kind {
            OpKind::Stack(bytes) if !cuts.is_empty() => _ = arrays.insert(op.result(), allocate(b, threads, bytes)),
            _ => {}
        });
        let stop = b.current();
        let loaded = FxHashMap::default();
        Block { cuts, registers, shared, threads, states, exchange, arrays, thread: threads, stop, loaded, watcher }
    }

    fn run(&mut self, b: &mut Builder, copier: &mut Copier) {
        let func = copier.source;
        self.each_thread(b, copier, |block, b, copier| copier.region(b, block, func.body));
        if self.cuts.is_empty() {
            return;
        }
        let kind = |cut: &Cut| match func.ops[cut.collective].kind {
            OpKind::Device(Device::Collective(collective)) => b.int(collective as i64),
            _ => b.int(0),
        };
        let kinds: Values = self.cuts.iter().map(kind).collect();
        let kinds = b.spill(&kinds);
        let done = b.open_scope();
        let first_clock = self.clock();
        let (again, _, clock) = b.open_loop(&[], &b.types(&first_clock));
        let args = [self.states, self.exchange, self.threads, kinds];
        let next = b.call(&routines::SCHEDULE, &args)[0];
        let backwards = b.neg(next);
        let stretch = b.binary(Binary::SMax, next, backwards);
        for (number, cut) in (2..).zip(self.cuts) {
            let is_next = b.compare_int(Compare::Eq, stretch, number);
            b.when(is_next, |b| {
                b.span = func.ops[cut.collective].span;
                self.check_progress(b, next);
                if let Some(watcher) = &mut self.watcher {
                    use Collective::{Barrier, BarrierCount};
                    watcher.clock[1..].copy_from_slice(&clock);
                    let kind = &func.ops[cut.collective].kind;
                    watcher.begin_round(b, matches!(kind, OpKind::Device(Device::Collective(Barrier | BarrierCount))));
                }
                self.each_thread(b, copier, |block, b, copier| block.resume(b, copier, cut, number));
                b.jump(again, &self.clock());
            });
        }
        b.jump(done, &[]);
        b.close_loop(&first_clock);
        b.close_scope();
    }

    /// What the race check carries from round to round.
    fn clock(&self) -> Values {
        self.watcher.iter().flat_map(|watcher| &watcher.clock[1..]).copied().collect()
    }

    /// The scheduler negates the stretch that some threads wait for in vain, and names a thread that they wait for.
    fn check_progress(&self, b: &mut Builder, next: Value) {
        let zero = b.int(0);
        let is_stuck = b.compare_int(Compare::SLt, next, 0);
        b.when(is_stuck, |b| {
            let absent = b.read(self.exchange, zero, Ty::I64);
            let thread = unravel(b, absent, [0, 1, 2].map(|axis| self.registers[&Register::BlockSize(axis)]));
            let message = [
                Piece::text("only some of the threads that must meet here arrive: thread "),
                Piece::Shape(3),
                Piece::text(" of block "),
                Piece::Shape(3),
                Piece::text(" waits at another barrier"),
            ];
            let block = [0, 1, 2].map(|axis| self.registers[&Register::Block(axis)]);
            b.raise(Site::new("RuntimeError", message), &[thread, block].concat());
        });
    }

    /// `code` jumps to the kernel's body to end the thread.
    fn each_thread(
        &mut self,
        b: &mut Builder,
        copier: &mut Copier,
        code: impl FnOnce(&mut Self, &mut Builder, &mut Copier),
    ) {
        let [width, height, depth] = [0, 1, 2].map(|axis| self.registers[&Register::BlockSize(axis)]);
        let schedule = if self.watcher.is_some() { Schedule::Epilogue } else { Schedule::Independent };
        b.repeat(Schedule::Ordered, &[depth, height], &[], |b, outer, _| {
            b.repeat(schedule, &[width], &[], |b, inner, _| {
                let plane = b.mul(outer[0], height);
                let row = b.add(plane, outer[1]);
                let first = b.mul(row, width);
                (self.thread, self.stop) = (b.add(first, inner[0]), b.open_scope());
                let lane = b.binary_int(Binary::And, self.thread, Register::WARP_SIZE - 1);
                let place = (0..3).map(Register::Thread).zip([inner[0], outer[1], outer[0]]);
                self.registers.extend(place.chain([(Register::Lane, lane)]));
                self.loaded.clear();
                copier.redirect(copier.source.body, b.open_scope());
                code(self, b, copier);
                if b.close_scope().is_some() {
                    self.stop_in(b, 0);
                }
                b.close_scope();
                Values::new()
            })
        });
    }

    fn resume(&mut self, b: &mut Builder, copier: &mut Copier, cut: &Cut, number: i64) {
        let func = copier.source;
        let state = self.read(b, self.states, Ty::I32);
        let is_elsewhere = b.compare_int(Compare::Ne, state, -number);
        b.jump_if(is_elsewhere, self.stop, &[]);
        for &value in &cut.kept {
            let loaded = self.read(b, self.arrays[&value], func.ty(value));
            self.loaded.insert(value, loaded);
            copier.bind(&[value], &[loaded]);
        }
        for &op in &cut.repeated {
            if !self.replace(b, copier, op) {
                copier.op(b, self, op);
            }
        }
        let results = self.exchanged(b, EXCHANGED - 1);
        copier.bind(&func.ops[cut.collective].results, &[self.read(b, results, Ty::I64)]);
        cut.resume(b, copier, self);
    }

    fn exchanged(&self, b: &mut Builder, which: usize) -> Value {
        let before = b.binary_int(Binary::Mul, self.threads, 8 * which as i64);
        b.offset(self.exchange, before)
    }

    fn read(&self, b: &mut Builder, array: Value, ty: Ty) -> Value {
        let offset = b.binary_int(Binary::Mul, self.thread, ty.lane().bytes().into());
        b.read(array, offset, ty)
    }

    fn write(&self, b: &mut Builder, array: Value, value: Value) {
        let offset = b.binary_int(Binary::Mul, self.thread, b.func.lane(value).bytes().into());
        b.write(array, offset, value);
    }

    fn stop_in(&self, b: &mut Builder, state: usize) {
        if !self.cuts.is_empty() {
            let state = b.constant(Ty::I32, state as u64);
            self.write(b, self.states, state);
        }
        b.jump(self.stop, &[]);
    }

    fn suspend(&self, b: &mut Builder, copier: &Copier, number: usize, operands: &[Value]) {
        for &value in &self.cuts[number].kept {
            let current = copier.get(b, value);
            if self.loaded.get(&value) != Some(&current) {
                self.write(b, self.arrays[&value], current);
            }
        }
        for (which, &operand) in operands.iter().enumerate() {
            let array = self.exchanged(b, which);
            self.write(b, array, operand);
        }
        self.stop_in(b, number + 2);
    }
}

impl Rewrite for Block<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        self.watcher.iter().for_each(|watcher| watcher.check(b, copier, id, self.thread));
        let result = match &op.kind {
            OpKind::Device(Device::Register(register)) => self.registers[register],
            OpKind::Device(array) if let Some(&memory) = self.shared.get(array) => memory,
            &OpKind::Stack(bytes) if let Some(&array) = self.arrays.get(&op.result()) => {
                let own = b.binary_int(Binary::Mul, self.thread, bytes.into());
                b.offset(array, own)
            }
            // The caller's stack may have no room for it.
            &OpKind::Stack(bytes) if i64::from(bytes) > tuning::MAX_STACKED_BYTES => {
                let one = b.int(1);
                allocate(b, one, bytes)
            }
            _ if let Some(number) = self.cuts.iter().position(|cut| cut.collective == id) => {
                let operands = copier.get_all(b, &op.args);
                self.suspend(b, copier, number, &operands);
                return true;
            }
            _ => return false,
        };
        copier.bind(&op.results, &[result]);
        true
    }
}
