//! Function splitting: moves runs of a function's operations into functions of their own. LLVM's time grows with the
//! square of a function's length, and separate functions are compiled on separate threads.
//!
//! ```text
//! %1 = exp %0        %50 = call @f.1 %0
//! ...                %100 = call @f.2 %50
//! %50 = exp %49  =>  ...
//! %51 = exp %50
//! ...
//! ```
//!
//! A piece is consecutive operations of one region that no jump leaves. It takes what they use and gives what is used
//! later, so the call does what they did, and raises as they would. A pure operation between them that needs none of
//! their results stays, and comes before the call. A piece's frame ends sooner than its caller's, so it may give only
//! numbers, and may not hold a `Keep`. An address or a splat that is used on both sides is computed on both.
//!
//! Only in a huge function may the calls cost time. Any other is split outside its loops, into as few pieces as leave
//! half of it, and keeps whatever LLVM would compile worse apart.
//!
//! Left out: other operations that give pointers or vectors, and branches that jump out, all of which end a piece.

use crate::analysis::{each_use, keeps, may_release, use_counts};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning::splitting as tuning;
use oxjit_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub fn split_functions(module: &mut Module, skipped: &[FuncId]) {
    let mut called = FxHashSet::default();
    for func in module.funcs.values() {
        func.walk(func.body, &mut |_, op| called.extend(if let OpKind::Call(id) = op.kind { Some(id) } else { None }));
    }
    for id in module.funcs.keys().filter(|id| !skipped.contains(id)) {
        let func = &module.funcs[id];
        let pieces = plan(func, called.contains(&id));
        if !pieces.is_empty() {
            let mut splitter = Splitter::new(func, pieces, module.funcs.len());
            module.funcs[id] = rebuild(func, &mut splitter);
            splitter.made.into_iter().for_each(|piece| _ = module.funcs.push(piece));
        }
    }
}

/// A function that others call may be in their innermost loop.
fn plan(func: &Func, is_called: bool) -> Vec<Piece> {
    let total = region_size(func, func.body);
    let is_huge = total > tuning::MAX_SIZE_WITH_WHOLE_LOOPS;
    let max_whole = if is_called { tuning::MAX_WHOLE_CALLEE_SIZE } else { tuning::MAX_WHOLE_SIZE };
    if !is_huge && (total <= max_whole || borrows_in_loops(func)) {
        return Vec::new();
    }
    let in_registers = if is_huge { FxHashSet::default() } else { private_frame_addresses(func) };
    let mut planner = Planner { func, total, is_huge, in_registers, pieces: Vec::new() };
    planner.region(func.body);
    let mut pieces = planner.pieces;
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.size));
    let (mut left, max_left) = (total, (total * tuning::MAX_LEFT_PERCENT / 100).min(tuning::MAX_PIECE_SIZE));
    pieces.retain(|piece| {
        let is_needed = left > max_left;
        left -= piece.size;
        is_needed
    });
    pieces
}

/// In proportion to the time that LLVM takes over an operation, without its region.
fn own_size(func: &Func, op: &Op) -> u64 {
    match op.kind {
        ref kind if kind.is_loop() => tuning::LOOP_SIZE,
        OpKind::Poll => 2 * tuning::BRANCH_SIZE,
        OpKind::If | OpKind::Check(_) | OpKind::Index { check: Some(_), .. } => tuning::BRANCH_SIZE,
        OpKind::Allocate { .. } | OpKind::Call(_) | OpKind::Launch(_) => tuning::BRANCH_SIZE + tuning::CALL_SIZE,
        OpKind::Extern(_) | OpKind::Math(_) => tuning::CALL_SIZE,
        OpKind::Reduce(_) => tuning::REDUCE_SIZE,
        _ if op.args.iter().chain(&op.results).any(|&value| func.ty(value).is_vector()) => tuning::VECTOR_SIZE,
        _ => 1,
    }
}

fn region_size(func: &Func, region: RegionId) -> u64 {
    let mut size = 0;
    func.walk(region, &mut |_, op| size += own_size(func, op));
    size
}

/// Whether a loop reads objects that it need not hold, as it would have to if the function made a call.
fn borrows_in_loops(func: &Func) -> bool {
    let reads_object = |op: &Op| op.kind == OpKind::Read && func.ty(op.result()) == Ty::OBJECT;
    !may_release(func) && func.any_op(func.body, |op| op.kind.is_loop() && func.any_op(op.body(), reads_object))
}

/// The addresses of frame memory that is only read and written. LLVM keeps that in registers unless a call is given it.
fn private_frame_addresses(func: &Func) -> FxHashSet<Value> {
    let (mut roots, mut shared) = (FxHashMap::default(), FxHashSet::default());
    func.walk(func.body, &mut |_, op| match op.kind {
        OpKind::Stack(_) => _ = roots.insert(op.result(), op.result()),
        OpKind::Offset => roots.extend(roots.get(&op.base()).map(|&root| (op.result(), root))),
        OpKind::Read | OpKind::Write => {}
        _ => shared.extend(op.args.iter().filter_map(|arg| roots.get(arg)).copied()),
    });
    roots.into_iter().filter(|(_, root)| !shared.contains(root)).map(|(address, _)| address).collect()
}

/// Whether the operation is made again wherever it is needed, since a piece cannot give its result.
fn is_recomputed(op: &Op) -> bool {
    matches!(op.kind, OpKind::Offset | OpKind::Splat)
}

#[derive(Default)]
struct Piece {
    ops: Vec<OpId>,
    results: FxHashSet<Value>,
    size: u64,
    has_loop: bool,
}

impl Piece {
    fn push(&mut self, func: &Func, id: OpId, size: u64) {
        let op = &func.ops[id];
        self.ops.push(id);
        self.results.extend(&op.results);
        self.size += size;
        self.has_loop |= op.kind.is_loop() || op.region.is_some_and(|body| func.any_op(body, |op| op.kind.is_loop()));
    }
}

struct Planner<'a> {
    func: &'a Func,
    total: u64,
    is_huge: bool,
    in_registers: FxHashSet<Value>,
    pieces: Vec<Piece>,
}

impl Planner<'_> {
    fn region(&mut self, region: RegionId) {
        let func = self.func;
        let max_size = (self.total / 2).min(tuning::MAX_PIECE_SIZE);
        let mut piece = Piece::default();
        for &id in &func.regions[region].ops {
            let op = &func.ops[id];
            let size = own_size(func, op) + op.region.map_or(0, |body| region_size(func, body));
            let needs_piece = op.args.iter().any(|arg| piece.results.contains(arg));
            let is_divisible = op.region.is_some() && (self.is_huge || !op.kind.is_loop());
            let fits = size * 100 <= self.total * tuning::MAX_MOVED_PERCENT
                && (size <= tuning::MAX_PIECE_SIZE || !is_divisible);
            if fits && self.can_move(op) && (self.gives_numbers(op) || is_recomputed(op) && needs_piece) {
                if piece.size + size > max_size && !is_recomputed(op) {
                    self.finish(&mut piece);
                }
                piece.push(func, id, size);
                continue;
            }
            // What is inert and needs nothing from the piece comes before the call.
            let is_inert = op.kind.effect() == Effect::Pure || matches!(op.kind, OpKind::Stack(_));
            if !is_inert || needs_piece || op.region.is_some() {
                self.finish(&mut piece);
            }
            if is_divisible && size > max_size.min(tuning::MAX_UNOPENED_SIZE) {
                self.region(op.body());
            }
        }
        self.finish(&mut piece);
    }

    /// A pointer is good only while the function that holds its owner runs.
    fn gives_numbers(&self, op: &Op) -> bool {
        op.results.iter().all(|&result| matches!(self.func.ty(result), Ty::Scalar(lane) if !lane.is_pointer()))
    }

    fn can_move(&self, op: &Op) -> bool {
        let func = self.func;
        let mut shares_registers = false;
        if !self.in_registers.is_empty() {
            let is_outside = |value| op.region.is_none_or(|body| func.home(value) < Some(body));
            each_use(func, op, &mut |value| {
                shares_registers |= self.in_registers.contains(&value) && is_outside(value)
            });
        }
        !shares_registers && !keeps(func, op) && !op.region.is_some_and(|body| func.escapes(body))
    }

    fn finish(&mut self, piece: &mut Piece) {
        let piece = std::mem::take(piece);
        let min_size = if piece.has_loop || self.is_huge { tuning::MIN_PIECE_SIZE } else { tuning::MIN_STRAIGHT_SIZE };
        if piece.size >= min_size {
            self.pieces.push(piece);
        }
    }
}

struct Splitter {
    uses: SecondaryMap<Value, u32>,
    /// The operations of each piece under its last, and nothing under the others.
    pieces: FxHashMap<OpId, Vec<OpId>>,
    /// The number that the first new function will have.
    first: usize,
    made: Vec<Func>,
}

/// What passes between a piece and its caller.
#[derive(Default)]
struct Boundary {
    taken: Vec<Value>,
    /// Splats from before the piece, which it makes again so that LLVM still knows their lanes to be equal.
    splats: Vec<OpId>,
    given: Vec<Value>,
    /// The piece's operations that the caller makes again, last first.
    recomputed: Vec<OpId>,
}

impl Splitter {
    fn new(func: &Func, planned: Vec<Piece>, first: usize) -> Splitter {
        let uses = use_counts(func, func.body);
        let mut pieces = FxHashMap::default();
        for Piece { ops, .. } in planned {
            pieces.extend(ops.iter().map(|&id| (id, Vec::new())));
            pieces.extend(ops.last().copied().map(|last| (last, ops)));
        }
        Splitter { uses, pieces, first, made: Vec::new() }
    }

    fn boundary(&self, func: &Func, ops: &[OpId]) -> Boundary {
        let inside: FxHashSet<_> =
            ops.iter().filter_map(|&id| func.ops[id].region).flat_map(|region| func.nest(region)).collect();
        let mut uses: FxHashMap<_, _> = ops.iter().flat_map(|&id| &func.ops[id].results).map(|&v| (v, 0)).collect();
        let mut boundary = Boundary::default();
        let mut seen = FxHashSet::default();
        for &id in ops {
            each_use(func, &func.ops[id], &mut |mut value| {
                if let Some(count) = uses.get_mut(&value) {
                    return *count += 1;
                }
                while func.home(value).is_some_and(|home| !inside.contains(&home)) && seen.insert(value) {
                    match func.def(value) {
                        Def::Result(splat) if func.ops[splat].kind == OpKind::Splat => {
                            boundary.splats.push(splat);
                            value = func.ops[splat].operand();
                        }
                        _ => boundary.taken.push(value),
                    }
                }
            });
        }
        let mut operands = FxHashSet::default();
        for &id in ops.iter().rev() {
            let op = &func.ops[id];
            let is_wanted = |result: &Value| self.uses[*result] > uses[result] || operands.contains(result);
            if !is_recomputed(op) {
                boundary.given.extend(op.results.iter().copied().filter(is_wanted));
            } else if is_wanted(&op.result()) {
                boundary.recomputed.push(id);
                operands.extend(op.args.iter().copied());
            }
        }
        boundary
    }
}

impl Rewrite for Splitter {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let Some(ops) = self.pieces.get(&id) else { return false };
        if ops.is_empty() {
            return true;
        }
        let Boundary { taken, splats, given, recomputed } = self.boundary(func, ops);
        let mut piece = Builder::new(&func.name);
        let mut inner = Copier::new(func);
        let params: Values = taken.iter().map(|&value| piece.param(func.ty(value))).collect();
        inner.bind(&taken, &params);
        for &id in splats.iter().chain(ops) {
            if !piece.is_ended() {
                piece.span = func.ops[id].span;
                inner.op(&mut piece, &mut Plain, id);
            }
        }
        if !piece.is_ended() {
            let results = inner.get_all(&mut piece, &given);
            piece.jump(piece.func.body, &results);
        }
        let args = copier.get_all(b, &taken);
        let tys: Vec<_> = given.iter().map(|&v| func.ty(v)).collect();
        let results = b.op(OpKind::Call(FuncId::new(self.first + self.made.len())), &args, &tys);
        copier.bind(&given, &results);
        recomputed.into_iter().rev().for_each(|id| copier.op(b, &mut Plain, id));
        self.made.push(piece.finish(tys));
        true
    }
}
