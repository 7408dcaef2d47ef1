//! Which of a loop's values can be computed without running the loop, and which are equal.
//!
//! A load counts as arithmetic if the loop does not store to its place. That holds only if no other place that the loop
//! stores to overlaps it, so whoever uses this must test that for each load that [`Iteration::relies_on`].

use super::places::{Access, Part, Subscript};
use crate::analysis::{arrivals, incoming, items_of, object_of};
use crate::rewrite::copy::Copier;
use oxjit_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variation {
    /// The same in every iteration.
    Invariant,
    /// Decided by the loop's index.
    Indexed,
    Varying,
}

pub struct Iteration<'a> {
    pub func: &'a Func,
    pub op: &'a Op,
    pub owners: &'a SecondaryMap<RegionId, Option<OpId>>,
    inside: &'a EntitySet<Value>,
    /// For the values of the loop that do not vary freely.
    variations: FxHashMap<Value, Variation>,
    /// For a value, an earlier one that equals it within an iteration.
    pub equals: FxHashMap<Value, Value>,
    relied_on: FxHashSet<OpId>,
}

impl<'a> Iteration<'a> {
    pub fn new(
        func: &'a Func,
        op: &'a Op,
        owners: &'a SecondaryMap<RegionId, Option<OpId>>,
        inside: &'a EntitySet<Value>,
        accesses: &[Access],
    ) -> Iteration<'a> {
        let variations = func.indices(op).iter().map(|&index| (index, Variation::Indexed)).collect();
        let mut found = Iteration {
            func,
            op,
            owners,
            inside,
            variations,
            equals: FxHashMap::default(),
            relied_on: FxHashSet::default(),
        };
        let mut seeds: Vec<Value> = Vec::new();
        for access in accesses {
            seeds.push(access.via);
            seeds.extend(access.subscripts.iter().flat_map(|subscript| subscript.values()));
        }
        let wanted = found.sources(seeds);
        let mut is_unchanged = FxHashMap::<OpId, bool>::default();
        let writes: Vec<_> = accesses.iter().filter(|access| access.is_write).collect();
        for read in accesses.iter().filter(|access| !access.is_write) {
            let stays = read.place().is_some() && !writes.iter().any(|write| may_change(write, read));
            *is_unchanged.entry(read.op).or_insert(true) &= stays;
        }
        let mut numbers = FxHashMap::default();
        func.walk(op.body(), &mut |id, inner| {
            let kind = match &inner.kind {
                OpKind::Load | OpKind::Read => {
                    let is_wanted = inner.results.iter().any(|&result| wanted.contains(result));
                    if !(is_wanted && is_unchanged.get(&id) == Some(&true)) {
                        return;
                    }
                    found.relied_on.insert(id);
                    inner.kind.clone()
                }
                &OpKind::Index { wraps, .. } => OpKind::Index { wraps, check: None },
                OpKind::Device(_) => return,
                kind if kind.effect() == Effect::Pure => kind.clone(),
                _ => return,
            };
            let variation = inner.args.iter().map(|&arg| found.variation(arg)).max().unwrap_or(Variation::Invariant);
            found.variations.extend(inner.results.iter().map(|&result| (result, variation)));
            let args: Values = inner.args.iter().map(|&arg| found.canonical(arg)).collect();
            let key = (kind, inner.kind.effect(), args, func.ty(inner.result()));
            let first: &Values = numbers.entry(key).or_insert_with(|| inner.results.clone());
            found
                .equals
                .extend(inner.results.iter().copied().zip(first.iter().copied()).filter(|pair| pair.0 != pair.1));
        });
        found
    }

    /// The values in the loop that these are computed from, themselves included. An inner loop's index comes from its
    /// extent.
    pub fn sources(&self, mut pending: Vec<Value>) -> EntitySet<Value> {
        let mut found = EntitySet::new();
        while let Some(value) = pending.pop() {
            if !self.inside.contains(value) || !found.insert(value) {
                continue;
            }
            match (self.func.def_op(value), incoming(self.func, self.owners, value)) {
                (_, Some((_, values))) => pending.extend(values),
                (Some(op), _) if op.kind == OpKind::Scope => pending.extend(arrivals(self.func, op, value)),
                (Some(op), _) => pending.extend(&op.args),
                (None, None) => pending.extend(
                    self.func
                        .home(value)
                        .and_then(|home| self.owners[home])
                        .iter()
                        .flat_map(|&id| self.func.ops[id].extents()),
                ),
            }
        }
        found
    }

    pub fn variation(&self, value: Value) -> Variation {
        let unknown = if self.inside.contains(value) { Variation::Varying } else { Variation::Invariant };
        self.variations.get(&value).copied().unwrap_or(unknown)
    }

    pub fn canonical(&self, value: Value) -> Value {
        self.equals.get(&value).copied().unwrap_or(value)
    }

    pub fn relies_on(&self, load: OpId) -> bool {
        self.relied_on.contains(&load)
    }

    /// Whether a subscript depends on what the loop reads, or draws, afresh in each iteration.
    pub fn is_chosen_by_data(&self, subscript: Subscript) -> bool {
        let (Subscript::At(start) | Subscript::Sweep { start, .. }) = subscript else { return false };
        let is_looked_up = |value: Value| {
            let made_by = self.func.def_op(value).map(|op| &op.kind);
            matches!(made_by, Some(OpKind::Load | OpKind::Read | OpKind::Extern(_) | OpKind::Call(_)))
                && self.variation(value) != Variation::Invariant
        };
        // Neither an axis's length nor an inner loop's chooses a place.
        let mut pending = vec![start];
        let mut seen = EntitySet::new();
        while let Some(value) = pending.pop() {
            if is_looked_up(value) {
                return true;
            } else if !self.inside.contains(value) || !seen.insert(value) {
                continue;
            }
            match (self.func.def_op(value), incoming(self.func, self.owners, value)) {
                (_, Some((_, values))) => pending.extend(values),
                (Some(op), _) if op.kind == OpKind::Scope => pending.extend(arrivals(self.func, op, value)),
                (Some(op), _) if matches!(op.kind, OpKind::Index { .. }) => pending.push(op.position()),
                (Some(op), _) => pending.extend(&op.args),
                (None, None) => {}
            }
        }
        false
    }

    /// Whether a position in a list was read from another list, as a dict's entries are found.
    pub fn is_from_table(&self, position: Value) -> bool {
        let is_read = |op: &Op| op.kind == OpKind::Read && items_of(self.func, op.base()).is_some();
        let sources = self.sources(vec![position]);
        let is_looked_up =
            |value| self.variation(value) == Variation::Varying && self.func.def_op(value).is_some_and(is_read);
        sources.keys().any(|value| sources.contains(value) && is_looked_up(value))
    }

    /// Computes a value that does not vary freely, as the iteration with this index would if it got so far. Where that
    /// iteration would raise or skip it, the result means nothing, but no invalid memory is read.
    pub fn evaluate(&self, b: &mut Builder, copier: &Copier, value: Value, index: Value) -> Value {
        self.evaluate_with(b, copier, value, &mut FxHashMap::from_iter([(self.func.indices(self.op)[0], index)]))
    }

    /// `done` starts with the index.
    pub fn evaluate_with(
        &self,
        b: &mut Builder,
        copier: &Copier,
        value: Value,
        done: &mut FxHashMap<Value, Value>,
    ) -> Value {
        let value = self.canonical(value);
        if let Some(&known) = done.get(&value) {
            return known;
        }
        let Some(op) = self.func.def_op(value).filter(|_| self.inside.contains(value)) else {
            return copier.get(b, value);
        };
        let args: Values = op.args.iter().map(|&arg| self.evaluate_with(b, copier, arg, done)).collect();
        let tys: Vec<_> = op.results.iter().map(|&result| self.func.ty(result)).collect();
        let results = match op.kind {
            OpKind::Index { wraps, .. } => b.op(OpKind::Index { wraps, check: None }, &args, &tys),
            OpKind::Load | OpKind::Read => {
                let list = object_of(self.func, op.base()).or(items_of(self.func, op.base()));
                let list = list.map(|list| self.evaluate_with(b, copier, list, done));
                let (&base, position) = args.split_first().expect("an access has a base");
                let is_valid = match list {
                    Some(list) if object_of(self.func, op.base()).is_some() => b.compare_int(Compare::Ne, list, 0),
                    Some(list) => {
                        let offset = self.evaluate_with(b, copier, op.offset(), done);
                        has_word(b, list, offset)
                    }
                    None => has_element(b, base, position),
                };
                let zeros: Values = tys.iter().map(|&ty| b.constant(ty, 0)).collect();
                b.only_if(is_valid, &zeros, |b| b.op(op.kind.clone(), &args, &tys))
            }
            _ => b.op(op.kind.clone(), &args, &tys),
        };
        done.extend(op.results.iter().copied().zip(results));
        done[&value]
    }
}

fn may_change(write: &Access, read: &Access) -> bool {
    let are_other_members = write.part == Part::Items
        && matches!((write.subscripts.last(), read.subscripts.last()),
            (Some(Subscript::Bytes(one, _)), Some(Subscript::Bytes(other, _))) if one != other);
    write.place().is_some() && write.referent == read.referent && write.part == read.part && !are_other_members
}

fn has_element(b: &mut Builder, array: Value, index: &[Value]) -> Value {
    let data = b.data(array);
    let mut is_valid = b.compare_int(Compare::Ne, data, 0);
    for (axis, &position) in index.iter().enumerate() {
        let extent = b.dim(array, axis);
        let fits = b.compare(Compare::ULt, position, extent);
        is_valid = b.and(is_valid, fits);
    }
    is_valid
}

fn has_word(b: &mut Builder, list: Value, offset: Value) -> Value {
    let exists = b.compare_int(Compare::Ne, list, 0);
    let zero = b.int(0);
    let words = b.only_if(exists, &[zero], |b| {
        let base = b.cast(Cast::Bits, list, Lane::Ptr);
        let [length, width] = [abi::LIST_LENGTH, abi::LIST_WORDS].map(|field| {
            let field = b.int(field);
            b.read(base, field, Ty::I64)
        });
        [b.mul(length, width)][..].into()
    });
    let bytes = b.binary_int(Binary::Mul, words[0], 8);
    b.compare(Compare::ULt, offset, bytes)
}
