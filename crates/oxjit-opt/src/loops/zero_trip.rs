//! Versions a loop on whether one inside it runs at all, where only that makes it carry a value.
//!
//! ```text
//! for (%i < %n, %k = 0) {                        if sgt %limit, 0 {
//!   %last = for (%j < %limit, %unread = %k) {      for (%i < %n) {
//!     yield %j                             =>        %last = for (%j < %limit, %unread = 0) { ... }
//!   }                                                store %out, %i, %last
//!   store %out, %i, %last                          }
//!   yield %last                                  } else { the loops as they were, less the inner one }
//! }
//! ```
//!
//! A variable that is read after its loop, as the count of a search is, keeps its old value if the loop is empty. So
//! the loops around must hand it on, which costs them their threads and vectors. If the inner loop runs, and never
//! reads the value that it starts from, any other value will do.
//!
//! Left out: inner loops whose count changes with the outer ones.

use crate::analysis::is_threaded;
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

pub fn version_on_trips(func: &Func) -> Option<Func> {
    let is_nest = |op: &Op| op.kind.is_loop() && func.any_op(op.body(), |inner| hands_on(func, inner));
    func.any_op(func.body, is_nest).then_some(())?;
    let mut used = EntitySet::new();
    func.each_use(func.body, &mut |value| _ = used.insert(value));
    let mut versioner = Versioner { used: &used, known: Vec::new() };
    let is_wanted = func.any_op(func.body, |op| versioner.deciding_count(func, op).is_some());
    // The second copy sees which carried values turned out never to change.
    is_wanted.then(|| rebuild(&rebuild(func, &mut versioner), &mut Plain))
}

fn is_handed_on(func: &Func, init: Value) -> bool {
    let is_number = matches!(func.ty(init), Ty::Scalar(lane) if !lane.is_pointer());
    is_number && func.def_op(init).is_none() && func.home(init).is_some_and(|home| home != func.body)
}

fn hands_on(func: &Func, op: &Op) -> bool {
    matches!(op.kind, OpKind::For { rank: 1, .. }) && op.inits().iter().any(|&init| is_handed_on(func, init))
}

struct Versioner<'a> {
    used: &'a EntitySet<Value>,
    /// Counts, with whether they are positive in this version.
    known: Vec<(Value, bool)>,
}

impl Versioner<'_> {
    fn is_positive(&self, count: Value) -> Option<bool> {
        self.known.iter().find(|known| known.0 == count).map(|known| known.1)
    }

    fn holds_an_empty_loop(&self, func: &Func, op: &Op) -> bool {
        func.any_op(op.body(), |inner| hands_on(func, inner) && self.is_positive(inner.count()) == Some(false))
    }

    /// The count of a loop inside this one that starts from a value which it does not read.
    fn deciding_count(&self, func: &Func, op: &Op) -> Option<Value> {
        let body = op.region.filter(|_| op.kind.is_loop() && !op.inits().is_empty())?;
        let mut found = None;
        func.walk(body, &mut |_, inner| {
            let is_unread = |(&init, &own): (&Value, &Value)| is_handed_on(func, init) && !self.used.contains(own);
            if hands_on(func, inner)
                && func.home(inner.count()) < Some(body)
                && self.is_positive(inner.count()).is_none()
                && inner.inits().iter().zip(func.carried(inner)).any(is_unread)
            {
                found.get_or_insert(inner.count());
            }
        });
        found
    }

    fn version(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId, known: (Value, bool), joined: RegionId) {
        let op = &copier.source.ops[id];
        self.known.push(known);
        if !self.replace(b, copier, id) {
            copier.op(b, self, id);
        }
        self.known.pop();
        if !b.is_ended() {
            let results = copier.get_all(b, &op.results);
            b.jump(joined, &results);
        }
    }

    /// Copies a loop that is known to run.
    fn enter(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op, schedule: Schedule) {
        let func = copier.source;
        let mut inits = copier.get_all(b, op.inits());
        for (at, &own) in func.carried(op).iter().enumerate() {
            if is_handed_on(func, op.inits()[at]) && !self.used.contains(own) {
                // A flag that every iteration sets alike then never changes.
                let set_to = func.nest(op.body()).into_iter().find_map(|region| match &func.regions[region].end {
                    End::Jump(label, next) if *label == op.body() => func.as_int(next[at]),
                    _ => None,
                });
                inits[at] = b.constant(func.ty(own), set_to.unwrap_or(0) as u64);
            }
        }
        let count = copier.get(b, op.count());
        let results =
            b.repeat(schedule, &[count], &inits, |b, index, carried| copier.iteration(b, self, op, index, carried));
        copier.bind(&op.results, &results);
    }
}

impl Rewrite for Versioner<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let is_rare = self.known.iter().any(|known| !known.1);
        let may_version = !is_rare && self.known.len() < tuning::MAX_ZERO_TRIP_TESTS;
        if may_version && let Some(count) = self.deciding_count(copier.source, op) {
            let actual = copier.get(b, count);
            let is_empty = b.compare_int(Compare::SLe, actual, 0);
            let joined = b.open_scope();
            b.when(is_empty, |b| self.version(b, copier, id, (count, false), joined));
            if !b.is_ended() {
                self.version(b, copier, id, (count, true), joined);
            }
            let results = b.close_scope().unwrap_or_default();
            copier.bind(&op.results, &results);
            return true;
        }
        let OpKind::For { rank: 1, schedule } = op.kind else { return false };
        match self.is_positive(op.count()) {
            Some(false) => copier.bind(&op.results, &copier.get_all(b, op.inits())),
            _ if is_rare && self.holds_an_empty_loop(copier.source, op) && !is_threaded(op) => {
                copier.reschedule(b, self, op, Schedule::Epilogue)
            }
            Some(true) => self.enter(b, copier, op, schedule),
            None => return false,
        }
        true
    }
}
