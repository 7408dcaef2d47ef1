//! Scalar promotion: keeps an element that a loop updates, as in `out[i] += x[j]`, in a register. The loop then carries
//! an ordinary reduction, which the vectoriser knows.
//!
//! ```text
//! for (%j < %n) {                         %sum = for (%j < %n, %sum = (read %out, %at)) {
//!   %old = read %out, %at             =>    yield (fadd %sum, %x)
//!   write %out, %at, (fadd %old, %x)      }
//! }                                       write %out, %at, %sum
//! ```
//!
//! Nothing may look at the element while memory is stale, and the early read and the late write must be valid. The loop
//! cannot leave or call, and the two passes show the rest in their own ways.
//!
//! | | `scalar_promotion` | `scalar_promotion_shared` |
//! |---|---|---|
//! | The element is | In a buffer that the function allocated | Anywhere, in a fast loop |
//! | Other accesses miss it | By proof | By proof, or by a test that otherwise leaves all to the epilogue |
//! | Its address is valid | By a test against the buffer's size | As every iteration stores there, and there is one |
//! | If the loop raises | The buffer is lost: storing it anywhere takes a call or a routine that may free | It has no check |
//!
//! An element that the loop never reached may be another thread's, so beside threads it is written only if it has
//! changed.
//!
//! Left out: pointers, and elements that are only stored.

use crate::analysis::overlap::Accesses;
use crate::analysis::{
    Evolution, ScalarEvolution, accessed_ty, constant_difference, continues_early, may_alias, may_release,
};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// For elements of arrays that the function made. If it raises, nobody sees that one was not stored.
pub fn promote_private(func: &Func) -> Option<Func> {
    if may_release(func) { None } else { promote(func, Schedule::Ordered) }
}

/// For elements of any array, in fast loops that cannot raise. If the arrays overlap, the epilogue does the work.
pub fn promote_in_fast_loops(func: &Func) -> Option<Func> {
    promote(func, Schedule::Fast { independent: false })
}

fn promote(func: &Func, schedule: Schedule) -> Option<Func> {
    let has_threads = func.any_op(func.body, |op| matches!(op.kind, OpKind::For { schedule: Schedule::Tasks, .. }));
    let mut promoter = Promoter { schedule, has_threads, held: Vec::new(), counts: FxHashMap::default() };
    func.any_op(func.body, |op| promoter.fixed_stores(func, op).is_some()).then(|| rebuild(func, &mut promoter))
}

/// One element, with the reads and writes of it.
struct Place {
    base: Value,
    /// In the function being built.
    offset: Value,
    ty: Ty,
    accesses: Vec<OpId>,
}

struct Promoter {
    /// Of the loops to promote in.
    schedule: Schedule,
    has_threads: bool,
    /// The elements in registers, with their present values.
    held: Vec<(Place, Value)>,
    /// How many of them the jumps to each region carry.
    counts: FxHashMap<RegionId, usize>,
}

fn is_access(op: &Op) -> bool {
    matches!(op.kind, OpKind::Read | OpKind::Write)
}

/// The size of the buffer that the function allocated at this address.
fn allocated_bytes(func: &Func, base: Value) -> Option<Value> {
    func.def_op(base).filter(|op| matches!(op.kind, OpKind::Allocate { .. })).map(Op::count)
}

impl Promoter {
    fn is_in_fast_loops(&self) -> bool {
        self.schedule != Schedule::Ordered
    }

    /// A suitable loop's stores to places that do not change, if it has any.
    fn fixed_stores<'a>(&self, func: &'a Func, op: &'a Op) -> Option<(ScalarEvolution<'a>, Vec<&'a Op>)> {
        if op.kind != (OpKind::For { rank: 1, schedule: self.schedule }) {
            return None;
        }
        let mut stores = Vec::new();
        let mut suits = !func.escapes(op.body());
        func.walk(op.body(), &mut |_, inner| match inner.kind {
            // Only a store on every iteration shows that the address is valid, unless the buffer's size is known.
            OpKind::Write if self.is_in_fast_loops() => stores.extend((inner.parent == op.body()).then_some(inner)),
            OpKind::Write => stores.extend(allocated_bytes(func, inner.base()).map(|_| inner)),
            OpKind::Index { check: Some(_), .. } | OpKind::Check(_) | OpKind::Allocate { .. } => {
                suits &= !self.is_in_fast_loops()
            }
            // What such a loop carries may be regrouped.
            OpKind::For { schedule: Schedule::Tasks | Schedule::Independent, .. } => {
                suits &= func.effect(inner.body()) < Effect::Writes
            }
            OpKind::Read | OpKind::Stack(_) => {}
            ref kind => suits &= inner.region.is_some() || kind.effect() == Effect::Pure,
        });
        if !suits || stores.is_empty() || (self.is_in_fast_loops() && continues_early(func, op.body())) {
            return None;
        }
        // An index that moves may count from the end in some iterations only.
        let is_invariant =
            |evolution: &ScalarEvolution, id: OpId| evolution.classify(func.ops[id].position()) == Evolution::Invariant;
        let evolution = ScalarEvolution::new(func, op, is_invariant);
        stores.retain(|store| is_fixed(&evolution, store) && !accessed_ty(func, store).lane().is_pointer());
        (!stores.is_empty()).then_some((evolution, stores))
    }

    /// The places to promote in a loop, and the condition under which nothing else in it touches them.
    fn choose(&self, b: &mut Builder, copier: &Copier, op: &Op) -> Option<(Vec<Place>, Value)> {
        let func = copier.source;
        let mut accesses = Vec::new();
        let (evolution, stores) = self.fixed_stores(func, op)?;
        func.walk(op.body(), &mut |id, inner| {
            if is_access(inner) {
                accesses.push(id);
            }
        });
        let mut places = Vec::<Place>::new();
        let mut all_apart = b.bool(true);
        for store in stores {
            let base = store.base();
            let ty = accessed_ty(func, store);
            let offset = evolution.at(b, copier, store.offset(), &[]);
            let mut own = Vec::new();
            let mut others = Vec::new();
            for &id in accesses.iter().filter(|&&id| may_alias(func, func.ops[id].base(), base)) {
                let other = &func.ops[id];
                let other_ty = accessed_ty(func, &func.ops[id]);
                let at = (other.base() == base && is_fixed(&evolution, other))
                    .then(|| evolution.at(b, copier, other.offset(), &[]));
                match at.and_then(|at| constant_difference(&b.func, at, offset)) {
                    Some(0) if other_ty == ty => own.push(id),
                    Some(gap) if gap.unsigned_abs() >= ty.lane().bytes().max(other_ty.lane().bytes()).into() => {}
                    _ => others.push(other),
                }
            }
            let is_taken = |place: &Place| place.accesses.iter().any(|id| own.contains(id));
            if places.iter().chain(self.held.iter().map(|held| &held.0)).any(is_taken)
                || own.iter().all(|&id| func.ops[id].kind == OpKind::Write)
                || !(others.is_empty() || self.is_in_fast_loops())
            {
                continue;
            }
            let count = copier.get(b, op.count());
            let tests = others
                .iter()
                .map(|other| Accesses { copier, evolution: &evolution }.are_apart(b, [store, other], count));
            if let Some(tests) = tests.collect::<Option<Values>>() {
                all_apart = tests.into_iter().fold(all_apart, |all, test| b.and(all, test));
                places.push(Place { base, offset, ty, accesses: own });
            }
        }
        (!places.is_empty()).then_some((places, all_apart))
    }

    fn values(&self) -> Values {
        self.held.iter().map(|held| held.1).collect()
    }

    /// Takes the held elements' values from the end of a list, and gives the rest.
    fn take(&mut self, values: &[Value]) -> Values {
        let (rest, taken) = values.split_at(values.len() - self.held.len());
        self.held.iter_mut().zip(taken).for_each(|(held, &value)| held.1 = value);
        rest.into()
    }

    /// Copies a loop so that it carries the held elements too, and gives its own results.
    fn carry(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) -> Values {
        let extents = copier.get_all(b, op.extents());
        let mut inits = copier.get_all(b, op.inits());
        inits.extend(self.values());
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        let own = self.take(&carried);
        copier.bind(&copier.source.regions[op.body()].params, &[index, own].concat());
        copier.redirect(op.body(), label);
        self.counts.insert(op.body(), self.held.len());
        let span = b.span;
        copier.region(b, self, op.body());
        b.span = span;
        let OpKind::For { schedule, .. } = op.kind else {
            b.close_loop(&inits);
            return Values::new();
        };
        let results = b.close_for(schedule, &extents, &inits);
        self.take(&results)
    }

    fn carry_more(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op, places: Vec<Place>) -> Values {
        let outer = self.held.len();
        let mut starts = Vec::new();
        for place in places {
            let base = copier.get(b, place.base);
            let unused = b.constant(place.ty, 0);
            // An index out of range raises in the loop, if it is reached.
            let exists = match allocated_bytes(copier.source, place.base).filter(|_| !self.is_in_fast_loops()) {
                Some(bytes) => {
                    let bytes = copier.get(b, bytes);
                    let end = b.binary_int(Binary::Sub, bytes, i64::from(place.ty.lane().bytes()) - 1);
                    let end = b.binary_int(Binary::SMax, end, 0);
                    b.compare(Compare::ULt, place.offset, end)
                }
                None => b.bool(true),
            };
            let start = b.only_if(exists, &[unused], |b| [b.read(base, place.offset, place.ty)][..].into())[0];
            starts.push((base, exists, start));
            self.held.push((place, start));
        }
        let results = self.carry(b, copier, op);
        let may_be_shared = self.has_threads && !self.is_in_fast_loops();
        for ((place, value), (base, exists, start)) in self.held.drain(outer..).zip(starts) {
            // An element that the loop never reached may be another thread's.
            let is_due = if may_be_shared { b.bits_differ(value, start) } else { exists };
            b.only_if(is_due, &[], |b| b.op(OpKind::Write, &[base, place.offset, value], &[]));
        }
        results
    }
}

fn is_fixed(evolution: &ScalarEvolution, access: &Op) -> bool {
    !evolution.is_inside(access.base()) && evolution.classify(access.offset()) == Evolution::Invariant
}

impl Rewrite for Promoter {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if let Some((_, value)) = self.held.iter_mut().find(|held| held.0.accesses.contains(&id)) {
            match op.written() {
                Some(stored) => *value = copier.get(b, stored),
                None => copier.bind(&op.results, &[*value]),
            }
            return true;
        }
        let results = match self.choose(b, copier, op) {
            Some((places, are_apart)) if self.is_in_fast_loops() => {
                let count = copier.get(b, op.count());
                let inits = copier.get_all(b, op.inits());
                let runs = b.compare_int(Compare::Ne, count, 0);
                let nothing_done = [&[b.int(0)], &inits[..]].concat();
                let suits = b.and(runs, are_apart);
                b.only_if(suits, &nothing_done, |b| self.carry_more(b, copier, op, places))
            }
            Some((places, _)) => self.carry_more(b, copier, op, places),
            None if self.held.is_empty() || op.region.is_none() => return false,
            None if op.kind.is_loop() => self.carry(b, copier, op),
            None if op.kind == OpKind::Scope => {
                self.counts.insert(op.body(), self.held.len());
                copier.inline(b, self, op.body(), &[]).map(|results| self.take(&results)).unwrap_or_default()
            }
            None => {
                let before = self.values();
                copier.op(b, self, id);
                self.take(&before)
            }
        };
        copier.bind(&op.results, &results);
        true
    }

    fn carried_to(&self, label: RegionId) -> Values {
        self.values()[..self.counts.get(&label).copied().unwrap_or(0)].into()
    }
}
