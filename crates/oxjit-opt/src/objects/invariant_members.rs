//! Reads the members of an object once, before a counted loop that does not assign them. An array that is a member is
//! then the same array in every iteration, so the loop's checks can be hoisted and it can be vectorised.
//!
//! ```text
//! for (%i < %n) {                          %step = scope { if %self != null { jump read %members, 8 }; yield 0.0 }
//!   %members = read %self, 120      =>     for (%i < %n) {
//!   %step = read %members, 8                 ...
//! ```
//!
//! A reference is null or leads to an object of its own class, so reading early is safe once null is ruled out. A
//! store to a member is taken to change that member of every object, and a call that may reach an object all of them.

use crate::analysis::{Summaries, Touch, items_of, members_of, object_of, root};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

pub fn hoist_members(func: &Func, summaries: &Summaries) -> Option<Func> {
    let mut has_any = false;
    func.walk(func.body, &mut |_, op| has_any = has_any || !unchanged_reads(func, summaries, op).is_empty());
    has_any.then(|| rebuild(func, &mut Hoister { summaries, hoisted: FxHashMap::default() }))
}

/// The object and the offset of the member that an operation reads, writes or replaces.
fn member(func: &Func, op: &Op) -> Option<(Value, i64)> {
    let access = match op.kind {
        OpKind::Read | OpKind::Write => op,
        _ if !op.calls(&routines::REPLACE) => return None,
        _ if let Some(object) = members_of(func, op.base()) => return Some((object, 0)),
        _ => func.def_op(op.base()).filter(|slot| slot.kind == OpKind::Offset)?,
    };
    Some((members_of(func, access.base())?, func.as_int(access.offset())?))
}

/// The reads in a counted loop of the members that it never assigns.
fn unchanged_reads<'a>(func: &'a Func, summaries: &Summaries, op: &Op) -> Vec<&'a Op> {
    let mut reads = Vec::new();
    if !matches!(op.kind, OpKind::For { .. }) {
        return reads;
    }
    func.walk(op.body(), &mut |_, inner| {
        reads.extend((inner.kind == OpKind::Read && member(func, inner).is_some()).then_some(inner))
    });
    func.walk(op.body(), &mut |_, inner| {
        if reads.is_empty() {
            return;
        }
        summaries.touches(func, inner, &mut |touch, is_write| match member(func, inner) {
            _ if !is_write => {}
            Some((_, offset)) => reads.retain(|read| func.as_int(read.offset()) != Some(offset)),
            None if may_be_a_member(func, touch) => reads.clear(),
            None => {}
        });
    });
    reads
}

fn may_be_a_member(func: &Func, touch: Touch) -> bool {
    match touch {
        Touch::One(value) | Touch::Whole(value) if func.ty(value) == Ty::PTR => {
            let base = root(func, value);
            let is_list = object_of(func, base).or(items_of(func, base)).is_some() && members_of(func, base).is_none();
            !is_list && !func.def_op(base).is_some_and(|op| matches!(op.kind, OpKind::Stack(_)))
        }
        // An array, a list or a generator.
        Touch::One(_) | Touch::Whole(_) | Touch::Generator(_) => false,
        Touch::Reachable(_) | Touch::Outside | Touch::Anything => true,
    }
}

struct Hoister<'a> {
    summaries: &'a Summaries,
    /// What each read that has been made early gave.
    hoisted: FxHashMap<Value, Value>,
}

impl Hoister<'_> {
    /// Hoists the reads of one object, and tells whether there was one. Its members may be the next objects.
    fn hoist_some(&mut self, b: &mut Builder, copier: &Copier, body: RegionId, reads: &mut Vec<&Op>) -> bool {
        let func = copier.source;
        let mut object_read = |read: &Op| {
            let (object, _) = member(func, read)?;
            if func.home(object) < Some(body) {
                Some(copier.get(b, object))
            } else {
                self.hoisted.get(&object).copied()
            }
        };
        let Some(object) = reads.iter().find_map(|read| object_read(read)) else { return false };
        let own: Vec<_> = reads.extract_if(.., |read| object_read(read) == Some(object)).collect();
        let exists = b.compare_int(Compare::Ne, object, 0);
        let zeros: Values = own.iter().map(|read| b.constant(func.ty(read.result()), 0)).collect();
        // Equal reads give one result, so that what is made of them is equal too.
        let first_like = |read: &Op| own.iter().position(|other| other.offset() == read.offset());
        let values = b.only_if(exists, &zeros, |b| {
            let header = b.cast(Cast::Bits, object, Lane::Ptr);
            let field = b.int(abi::OBJECT_MEMBERS);
            let members = b.read(header, field, Ty::PTR);
            let mut read_early = |read: &&Op| {
                let offset = copier.get(b, read.offset());
                b.read(members, offset, func.ty(read.result()))
            };
            own.iter().map(&mut read_early).collect()
        });
        self.hoisted.extend(own.iter().filter_map(|read| Some((read.result(), values[first_like(read)?]))));
        true
    }
}

impl Rewrite for Hoister<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if let Some(&value) = op.results.first().and_then(|result| self.hoisted.get(result)) {
            copier.bind(&op.results, &[value]);
            return true;
        }
        let mut reads = unchanged_reads(copier.source, self.summaries, op);
        reads.retain(|read| !self.hoisted.contains_key(&read.result()));
        while !reads.is_empty() && self.hoist_some(b, copier, op.body(), &mut reads) {}
        false
    }
}
