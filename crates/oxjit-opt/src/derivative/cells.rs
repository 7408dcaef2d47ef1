//! Moves the floats that a function keeps in its own lists, dicts and instances to an array, which has derivatives.
//!
//! ```text
//! write %items, %at, %x             store %cells, %count, %x; write %items, %at, (bits (add %count, TAG))
//! %y = read %items, %at       =>    %y = load %cells, (sub (bits (read %items, %at)), TAG)
//! ```
//!
//! Each write takes a new cell, and the word in the container becomes a handle for it. The routines that move words
//! then need no rule. The array and its count go wherever control does, and the array doubles when it is full.
//!
//! A handle has its float's type, since the passes take a word to have one. That for an f64 is a NaN, so a read can
//! tell it from a float that came from outside. No other code may see a handle, so nothing changes if a container
//! could leave the function.
//!
//! Left out: arrays in containers, writes in threaded loops, and f32s beside containers from outside.

use super::arrays;
use crate::analysis::items_of;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

const CELLS: ArrayTy = ArrayTy { element: Element { lane: Lane::F64, parts: 1 }, ndim: 1, layout: Layout::C };
const FIRST_CAPACITY: i64 = 16;
/// The first quiet NaN that no operation gives. Each derivative has handles of its own above it, as one may read the
/// containers of another that calls it.
const FIRST_TAG: i64 = 0x7ffc << 48;
/// An f32 has too few NaNs, so its handles start at the least normal number.
const NARROW_TAG: i64 = 1 << 23;
const HANDLE_BITS: u32 = 30;

pub fn moved_to_cells(func: &Func, primal: FuncId) -> Option<Func> {
    let has_outsiders = has_outsiders(func);
    let mut cells =
        Cells { func, has_outsiders, tag: FIRST_TAG + (i64::from(primal.as_u32()) << HANDLE_BITS), current: None };
    let can_leave = func.results.contains(&Ty::OBJECT) || func.any_op(func.body, |op| cells.is_obstacle(op));
    (cells.writes_in(func.body) && !can_leave).then(|| rebuild(func, &mut cells))
}

/// Whether it can reach a container that it did not make.
fn has_outsiders(func: &Func) -> bool {
    let mut owners = EntitySet::new();
    func.walk(func.body, &mut |_, op| owners.extend((op.kind == OpKind::Assemble).then(|| op.args[0])));
    let is_container = |value: &Value| func.ty(*value) == Ty::OBJECT && !owners.contains(*value);
    func.params().iter().any(|&param| func.ty(param) == Ty::OBJECT)
        || func.any_op(func.body, |op| {
            let is_from_outside = match &op.kind {
                OpKind::Extern(callee) => callee.routine().is_none(),
                kind => matches!(kind, OpKind::Symbol(_) | OpKind::Call(_)),
            };
            is_from_outside && op.results.iter().any(is_container)
        })
}

struct Cells<'a> {
    func: &'a Func,
    has_outsiders: bool,
    tag: i64,
    /// The array, and how many of its cells are taken.
    current: Option<[Value; 2]>,
}

impl Cells<'_> {
    /// Whether a pointer is to the items of a container that this function has made.
    fn is_own(&self, items: Value) -> bool {
        let is_new = |op: &Op| op.calls(&routines::LIST_NEW) || op.calls(&routines::OBJECT_NEW);
        items_of(self.func, items).is_some_and(|list| !self.has_outsiders || self.func.def_op(list).is_some_and(is_new))
    }

    fn has_handles(&self, value: Value) -> bool {
        self.func.lane(value) == Lane::F64 || (self.func.lane(value) == Lane::F32 && !self.has_outsiders)
    }

    /// The float that a write is to put in a cell.
    fn moved(&self, op: &Op) -> Option<Value> {
        op.written().filter(|&value| self.has_handles(value) && self.is_own(op.base()))
    }

    fn writes_in(&self, region: RegionId) -> bool {
        self.func.any_op(region, |op| self.moved(op).is_some())
    }

    /// The integers of a float's width, and the first handle.
    fn handles(&self, lane: Lane) -> (Lane, i64) {
        if lane == Lane::F64 { (Lane::I64, self.tag) } else { (Lane::I32, NARROW_TAG) }
    }

    fn is_obstacle(&self, op: &Op) -> bool {
        let func = self.func;
        let takes = |ty: Ty| op.args.iter().any(|&arg| func.ty(arg) == ty);
        match &op.kind {
            OpKind::Read | OpKind::Offset => false,
            OpKind::Write => takes(Ty::OBJECT) && !self.is_own(op.base()),
            OpKind::Extern(_) if op.calls(&routines::REPLACE) => {
                !func.def_op(op.args[0]).is_some_and(|slot| slot.kind == OpKind::Offset && self.is_own(slot.base()))
            }
            OpKind::Extern(Callee::Routine(_)) => false,
            OpKind::Extern(_) | OpKind::Call(_) => takes(Ty::OBJECT),
            OpKind::Map { .. } | OpKind::For { schedule: Schedule::Requested(_) | Schedule::Threads, .. } => {
                self.writes_in(op.body())
            }
            _ => op.args.iter().any(|&arg| items_of(func, arg).is_some()),
        }
    }

    fn state(&mut self, b: &mut Builder) -> [Value; 2] {
        *self.current.get_or_insert_with(|| {
            let capacity = b.int(FIRST_CAPACITY);
            [arrays::zeros(b, &[capacity], CELLS), b.int(0)]
        })
    }

    /// Binds the source's values, and takes the state from after them.
    fn receive(&mut self, copier: &mut Copier, old: &[Value], new: &[Value]) {
        copier.bind(old, new);
        self.current = Some([new[old.len()], new[old.len() + 1]]);
    }

    fn write(&mut self, b: &mut Builder, [items, at]: [Value; 2], value: Value) {
        let [old, count] = self.state(b);
        let (capacity, done) = (b.dim(old, 0), b.open_scope());
        let has_room = b.compare(Compare::SLt, count, capacity);
        b.jump_if(has_room, done, &[old]);
        let (doubled, has_handles) = (b.add(capacity, capacity), b.compare_int(Compare::SLt, count, 1 << HANDLE_BITS));
        b.check(has_handles, Site::plain("MemoryError", "a derivative can follow 2**30 stores to containers"), &[]);
        let new = arrays::zeros(b, &[doubled], CELLS);
        arrays::each_index(b, &[capacity], |b, index| {
            let element = b.load(old, index);
            b.store(new, index, &element);
        });
        b.jump(done, &[new]);
        let cells = b.close_scope().expect("it has jumps")[0];
        let wide = super::partials::resized(b, value, Lane::F64);
        b.store(cells, &[count], &[wide]);
        let (lane, (bits, tag)) = (b.func.lane(value), self.handles(b.func.lane(value)));
        let handle = b.binary_int(Binary::Add, count, tag);
        let handle = if bits == Lane::I64 { handle } else { b.cast(Cast::Truncate, handle, bits) };
        let handle = b.cast(Cast::Bits, handle, lane);
        b.write(items, at, handle);
        self.current = Some([cells, b.binary_int(Binary::Add, count, 1)]);
    }

    fn read(&mut self, b: &mut Builder, [items, at]: [Value; 2], ty: Ty) -> Value {
        let [cells, count] = self.state(b);
        let (plain, first, (bits, tag)) = (b.read(items, at, ty), b.int(0), self.handles(ty.lane()));
        let word = b.cast(Cast::Bits, plain, bits);
        let word = if bits == Lane::I64 { word } else { b.cast(Cast::ZeroExtend, word, Lane::I64) };
        let cell = b.binary_int(Binary::Sub, word, tag);
        let is_handle = b.compare(Compare::ULt, cell, count);
        let cell = b.select(is_handle, cell, first);
        let wide = b.load(cells, &[cell])[0];
        let held = super::partials::resized(b, wide, ty.lane());
        b.select(is_handle, held, plain)
    }

    fn carry(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) {
        let (func, extents) = (self.func, copier.get_all(b, op.extents()));
        let inits = [&copier.get_all(b, op.inits())[..], &self.state(b)].concat();
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        copier.bind(func.indices(op), &index);
        self.receive(copier, func.carried(op), &carried);
        copier.redirect(op.body(), label);
        copier.region(b, self, op.body());
        if op.kind == OpKind::Loop {
            return b.close_loop(&inits);
        }
        let results = b.close_for(Schedule::Ordered, &extents, &inits);
        self.receive(copier, &op.results, &results);
    }
}

impl Rewrite for Cells<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (self.func, &self.func.ops[id]);
        // The first call is outside every region.
        let before = self.state(b);
        let place = |b: &mut Builder| [op.base(), op.offset()].map(|value| copier.get(b, value));
        match op.kind {
            OpKind::Write if let Some(value) = self.moved(op) => {
                let (place, value) = (place(b), copier.get(b, value));
                self.write(b, place, value);
            }
            OpKind::Read if self.has_handles(op.result()) && items_of(func, op.base()).is_some() => {
                let place = place(b);
                copier.bind(&op.results, &[self.read(b, place, func.ty(op.result()))]);
            }
            OpKind::If => {
                copier.op(b, self, id);
                self.current = Some(before);
            }
            OpKind::Scope if self.writes_in(op.body()) => {
                if let Some(results) = copier.inline(b, self, op.body(), &[]) {
                    self.receive(copier, &op.results, &results);
                }
            }
            OpKind::For { .. } | OpKind::Loop if self.writes_in(op.body()) => self.carry(b, copier, op),
            _ => return false,
        }
        true
    }

    fn carried_to(&self, label: RegionId) -> Values {
        self.current.filter(|_| label != self.func.body && self.writes_in(label)).into_iter().flatten().collect()
    }
}
