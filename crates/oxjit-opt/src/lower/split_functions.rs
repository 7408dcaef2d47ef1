//! Function splitting: moves runs of a very long function's operations into functions of their own, since LLVM's time
//! grows with the square of a function's length.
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
//! numbers, and may not hold a `Keep`.
//!
//! Left out: operations that give pointers or vectors, and branches that jump out, all of which end a piece.

use crate::analysis::{each_use, keeps};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub fn split_functions(module: &mut Module, skipped: &[FuncId]) {
    for id in module.funcs.keys().filter(|id| !skipped.contains(id)) {
        let func = &module.funcs[id];
        if func.cost(func.body) + tuning::REGION_COST * func.nest(func.body).len() as u32
            > tuning::MAX_WHOLE_FUNCTION_COST
        {
            let mut splitter = Splitter { first: module.funcs.len(), ..Splitter::default() };
            func.each_use(func.body, &mut |value| splitter.uses[value] += 1);
            splitter.plan(func, func.body);
            module.funcs[id] = rebuild(func, &mut splitter);
            splitter.made.into_iter().for_each(|piece| _ = module.funcs.push(piece));
        }
    }
}

#[derive(Default)]
struct Splitter {
    uses: SecondaryMap<Value, u32>,
    /// The operations of each piece under its last, and nothing under the others.
    pieces: FxHashMap<OpId, Vec<OpId>>,
    /// The number that the first new function will have.
    first: usize,
    made: Vec<Func>,
}

#[derive(Default)]
struct Piece {
    ops: Vec<OpId>,
    results: FxHashSet<Value>,
    cost: u32,
}

impl Splitter {
    fn plan(&mut self, func: &Func, region: RegionId) {
        let mut piece = Piece::default();
        for &id in &func.regions[region].ops {
            let op = &func.ops[id];
            let cost = op.kind.cost() + op.region.map_or(0, |body| func.cost(body));
            // A pointer is good only while the function that holds its owner runs.
            let gives_numbers =
                op.results.iter().all(|&v| matches!(func.ty(v), Ty::Scalar(lane) if !lane.is_pointer()));
            let is_movable = gives_numbers && !keeps(func, op);
            if is_movable && cost <= tuning::MAX_PIECE_COST && !op.region.is_some_and(|body| func.escapes(body)) {
                if piece.cost + cost > tuning::MAX_PIECE_COST {
                    self.finish(&mut piece);
                }
                piece.ops.push(id);
                piece.results.extend(&op.results);
                piece.cost += cost;
                continue;
            }
            let is_inert = op.kind.effect() == Effect::Pure || matches!(op.kind, OpKind::Stack(_));
            // What is inert and needs nothing from the piece comes before the call.
            if !is_inert || op.args.iter().any(|arg| piece.results.contains(arg)) {
                self.finish(&mut piece);
            }
            if let Some(body) = op.region.filter(|_| cost > tuning::MAX_PIECE_COST) {
                self.plan(func, body);
            }
        }
        self.finish(&mut piece);
    }

    fn finish(&mut self, piece: &mut Piece) {
        let Piece { ops, cost, .. } = std::mem::take(piece);
        if let Some(&last) = ops.last().filter(|_| cost >= tuning::MIN_PIECE_COST) {
            self.pieces.extend(ops.iter().map(|&id| (id, Vec::new())));
            self.pieces.insert(last, ops);
        }
    }

    /// The values that a piece takes from outside, and those that it gives to what follows.
    fn boundary(&self, func: &Func, ops: &[OpId]) -> (Vec<Value>, Vec<Value>) {
        let results = || ops.iter().flat_map(|&id| func.ops[id].results.iter().copied());
        let inside: FxHashSet<_> =
            ops.iter().filter_map(|&id| func.ops[id].region).flat_map(|r| func.nest(r)).collect();
        let mut uses: FxHashMap<_, _> = results().map(|value| (value, 0)).collect();
        let mut taken = Vec::new();
        for &id in ops {
            each_use(func, &func.ops[id], &mut |value| {
                if func.home(value).is_some_and(|home| !inside.contains(&home)) {
                    if !uses.contains_key(&value) {
                        taken.push(value);
                    }
                    *uses.entry(value).or_default() += 1;
                }
            });
        }
        (taken, results().filter(|value| self.uses[*value] > uses[value]).collect())
    }
}

impl Rewrite for Splitter {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let Some(ops) = self.pieces.get(&id) else { return false };
        if ops.is_empty() {
            return true;
        }
        let (taken, given) = self.boundary(func, ops);
        let mut piece = Builder::new(&func.name);
        let mut inner = Copier::new(func);
        let params: Values = taken.iter().map(|&value| piece.param(func.ty(value))).collect();
        inner.bind(&taken, &params);
        for &id in ops {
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
        self.made.push(piece.finish(tys));
        true
    }
}
