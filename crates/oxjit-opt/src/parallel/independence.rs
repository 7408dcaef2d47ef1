//! Establishes that the iterations of a `prange` are independent, or makes them so, or has them run in order. It comes
//! before any pass that relies on a schedule.
//!
//! ```text
//! for.requested n (i) {               %apart = extern "oxjit_places_are_separate" out, a
//!   store out, i, (load a, i)    =>   if %apart { for.threads n (i) { store out, i, (load a, i) } }
//! }                                   else      { for.epilogue n (i) { store out, i, (load a, i) } }
//! ```
//!
//! [`Judge`] pairs each store with every access that may meet it, and each pair must be settled in one of these ways.
//!
//! | The two are | What settles them |
//! |---|---|
//! | Of one place | The dependence analysis; or an inspection before the loop; or they only accumulate, and each task has a copy; or each thread has its own part; or they store one value |
//! | Of one place, and only store where the data choose | The user's word. Such stores are of numbers, so a collision harms no memory |
//! | Of two places | They cannot be the same memory; or a test before the loop shows that they are not; or the loop raises if they are |
//!
//! What the loop carries must be reductions and selections. Random numbers come from a stream for each task. Where a
//! test fails, the iterations run one at a time. So the loop does what it would in order, but for the grouping of its
//! reductions and for which numbers it draws.
//!
//! Left out: loops that are parallel only after skewing or distribution. Plain loops have a pass of
//! their own.

use super::guard::{claim, guard, watch};
use super::place::task_range;
use super::privatise::{self, Copies};
use super::verdict::{Judge, Verdict};
use crate::analysis::*;
use crate::gpu::offload::atomics;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

/// Where a function's threaded loops will run.
#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    Pool,
    Gpu,
    /// The code has a thread to itself, and can start no more.
    Taken,
}

pub fn establish(func: &Func, summaries: &Summaries, threads: Threads) -> Option<Func> {
    func.any_op(func.body, is_requested).then(|| {
        let analyses =
            Analyses { func, summaries, provenance: &Provenance::of(func, summaries), ranges: &Ranges::of(func) };
        Func { names: Vec::new(), ..rebuild(func, &mut Establisher { analyses, threads }) }
    })
}

#[derive(Clone, Copy)]
struct Analyses<'a> {
    func: &'a Func,
    summaries: &'a Summaries,
    provenance: &'a Provenance<'a>,
    ranges: &'a Ranges<'a>,
}

struct Establisher<'a> {
    analyses: Analyses<'a>,
    threads: Threads,
}

impl Rewrite for Establisher<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let Analyses { func, summaries, provenance, ranges } = self.analyses;
        let op = &func.ops[id];
        let OpKind::For { schedule: Schedule::Requested(races), .. } = op.kind else {
            let takes_threads = is_threaded(op) && self.threads != Threads::Taken;
            if takes_threads {
                copier.op(b, &mut Establisher { threads: Threads::Taken, ..*self }, id);
            }
            return takes_threads;
        };
        let inside = defined_in(func, op.body());
        let accesses = &accesses_in(func, provenance, summaries, id, &inside);
        let iteration = &Iteration::new(func, op, &provenance.owners, &inside, accesses);
        match (Judge { func, ranges, provenance, summaries, iteration, accesses, races }).decide() {
            // The loop around it has the threads, so tests and copies would only cost time.
            verdict if self.threads == Threads::Taken => {
                let is_free = verdict.is_ok_and(|verdict| verdict.needs_nothing() && verdict.on_trust.is_empty());
                copier.reschedule(b, self, op, if is_free { Schedule::Threads } else { Schedule::Ordered });
            }
            Ok(verdict) => {
                let mut body = Body::new(b, copier, self.analyses, iteration, &verdict);
                let inits = copier.get_all(b, op.inits());
                let results = match self.threads {
                    Threads::Gpu => body.on_gpu(b, copier, &inits),
                    _ if races == Races::Reported && !verdict.on_trust.is_empty() => {
                        body.with_claims(b, copier, &inits)
                    }
                    _ => body.on_pool(b, copier, &inits),
                };
                copier.bind(&op.results, &results);
            }
            Err(race) => {
                race.remark(b, func, op);
                copier.reschedule(b, self, op, Schedule::Ordered);
            }
        }
        true
    }
}

/// Copies the iterations of a loop that is to run on threads.
struct Body<'a> {
    nested: Establisher<'a>,
    iteration: &'a Iteration<'a>,
    verdict: &'a Verdict<'a>,
    count: Value,
    /// For each watch, the array or object that is stored to. Empty where iterations run in order.
    watched: Values,
    /// For each accumulation, the array that this task uses. Empty if they use the shared ones.
    copies: Values,
    uses_atomics: bool,
    /// Who has stored where, and the present iteration.
    claims: Option<[Value; 2]>,
}

impl<'a> Body<'a> {
    fn new(
        b: &mut Builder,
        copier: &Copier,
        analyses: Analyses<'a>,
        iteration: &'a Iteration,
        verdict: &'a Verdict,
    ) -> Body<'a> {
        let zero = b.int(0);
        Body {
            nested: Establisher { analyses, threads: Threads::Taken },
            iteration,
            verdict,
            count: copier.get(b, iteration.op.count()),
            watched: verdict.watches.iter().map(|watch| iteration.evaluate(b, copier, watch.1.via, zero)).collect(),
            copies: Values::new(),
            uses_atomics: false,
            claims: None,
        }
    }

    /// Some consecutive iterations.
    fn run(
        &mut self,
        b: &mut Builder,
        copier: &mut Copier,
        schedule: Schedule,
        [first, count]: [Value; 2],
        inits: &[Value],
    ) -> Values {
        b.repeat(schedule, &[count], inits, |b, step, carried| {
            let index = b.add(first, step[0]);
            self.claims = self.claims.map(|[claims, _]| [claims, index]);
            copier.iteration(b, self, self.iteration.op, &[index], carried)
        })
    }

    fn is_light(&self) -> bool {
        let func = self.iteration.func;
        let body = self.iteration.op.body();
        !has_loop(func, body) && !func.any_op(body, |op| matches!(op.kind, OpKind::Call(_)))
    }

    fn on_pool(&mut self, b: &mut Builder, copier: &mut Copier, inits: &[Value]) -> Values {
        let verdict = self.verdict;
        let is_safe = guard(b, copier, self.iteration, verdict, false);
        if !verdict.accumulations.is_empty() || verdict.draws || verdict.uses_thread_id {
            return self.in_tasks(b, copier, is_safe, inits);
        } else if !self.is_light() {
            return self.in_rounds(b, copier, is_safe, inits);
        }
        let all = [b.int(0), self.count];
        let done = b.open_scope();
        b.when(is_safe, |b| {
            let results = self.run(b, copier, Schedule::Threads, all, inits);
            b.jump(done, &results);
        });
        if !b.is_ended() {
            self.watched.clear();
            let results = self.run(b, copier, Schedule::Epilogue, all, inits);
            b.jump(done, &results);
        }
        b.close_scope().unwrap_or_else(|| inits.into())
    }

    /// One round of all the iterations if that is safe, and otherwise a round for each. The same code serves both.
    fn in_rounds(&mut self, b: &mut Builder, copier: &mut Copier, is_safe: Value, inits: &[Value]) -> Values {
        let zero = b.int(0);
        let one = b.int(1);
        if b.func.as_bool(is_safe) == Some(true) {
            return self.run(b, copier, Schedule::Threads, [zero, self.count], inits);
        }
        let rounds = b.select(is_safe, one, self.count);
        let each = b.select(is_safe, self.count, one);
        b.repeat(Schedule::Epilogue, &[rounds], inits, |b, round, carried| {
            self.run(b, copier, Schedule::Threads, [round[0], each], carried)
        })
    }

    /// Tasks that each run their iterations in order, with copies and a stream of their own. If that is not safe,
    /// there is one.
    fn in_tasks(&mut self, b: &mut Builder, copier: &mut Copier, is_safe: Value, inits: &[Value]) -> Values {
        let verdict = self.verdict;
        let iteration = self.iteration;
        let count = self.count;
        let zero = b.int(0);
        let one = b.int(1);
        let is_cheap = self.is_light()
            && verdict.accumulations.is_empty()
            && iteration.func.cost(iteration.op.body()) < tuning::MIN_COST_FOR_OWN_TASK;
        let units = if is_cheap { b.binary_int(Binary::LShr, count, tuning::MIN_CHEAP_TASK_LOG) } else { count };
        let mut tasks = b.binary_int(Binary::SMin, units, tuning::MAX_TASKS);
        let mut arrays = Vec::new();
        for (accumulation, inspection) in &verdict.accumulations {
            let array = iteration.evaluate(b, copier, accumulation.array, zero);
            let keeps_apart =
                inspection.as_ref().map(|test| test.test(b, copier, iteration, false)).unwrap_or_else(|| b.bool(false));
            let affordable = privatise::affordable(b, array, self.is_light().then_some(count));
            let affordable = b.binary_int(Binary::SMin, affordable, tuning::MAX_PRIVATE_COPIES);
            let limit = b.select(keeps_apart, tasks, affordable);
            tasks = b.binary(Binary::SMin, tasks, limit);
            arrays.push((accumulation, array, keeps_apart));
            b.remark(RemarkKind::Threads, "each thread accumulates into its own copy of an array");
        }
        let tasks = b.binary_int(Binary::SMax, tasks, 1);
        let tasks = b.select(is_safe, tasks, one);
        let is_single = b.compare(Compare::Eq, tasks, one);
        let provenance = self.nested.analyses.provenance;
        let copy = |(accumulation, array, keeps_apart): (&Accumulation, Value, Value)| {
            let is_local = |&origin: &Origin| matches!(origin, Origin::Made(_)) && !provenance.is_kept(origin);
            let is_seen = !provenance.origins(accumulation.array).iter().all(is_local);
            let is_direct = b.or(is_single, keeps_apart);
            Copies::new(b, accumulation, array, [tasks, is_direct], is_seen)
        };
        let all_copies: Vec<_> = arrays.into_iter().map(copy).collect();
        let key = verdict.draws.then(|| {
            let key = b.value(OpKind::Stack(abi::STREAM_KEY_BYTES), &[], Ty::PTR);
            b.call(&routines::DRAW_STREAM_KEY, &[key]);
            key
        });
        let results = b.repeat(Schedule::Threads, &[tasks], inits, |b, task, carried| {
            self.copies = all_copies.iter().map(|copies| copies.start(b, task[0])).collect();
            let stream = key.map(|key| b.call(&routines::ENTER_STREAM, &[key, task[0]])[0]);
            if let Some(stream) = stream {
                let exists = b.compare_int(Compare::Ne, stream, 0);
                b.check(exists, Site::plain("MemoryError", "there is not enough memory for a random stream"), &[]);
            }
            let range = task_range(b, count, tasks, task[0], one);
            let results = self.run(b, copier, Schedule::Ordered, range.into(), carried);
            stream.into_iter().for_each(|stream| _ = b.call(&routines::LEAVE_STREAM, &[stream]));
            results
        });
        all_copies.iter().for_each(|copies| copies.combine(b));
        results
    }

    fn with_claims(&mut self, b: &mut Builder, copier: &mut Copier, inits: &[Value]) -> Values {
        let claims = b.call(&routines::CLAIMS_NEW, &[])[0];
        let zero = b.int(0);
        self.claims = Some([claims, zero]);
        self.watched.clear();
        self.run(b, copier, Schedule::Ordered, [zero, self.count], inits)
    }

    fn on_gpu(&mut self, b: &mut Builder, copier: &mut Copier, inits: &[Value]) -> Values {
        let func = self.iteration.func;
        self.uses_atomics = self.verdict.accumulations.iter().all(|each| atomics::can_be_atomic(func, &each.0));
        if !self.uses_atomics {
            b.remark(RemarkKind::Declined, "it runs on one thread of the GPU, which has no atomic form of its updates");
            let all = [b.int(0), self.count];
            let one = b.int(1);
            return b.repeat(Schedule::Threads, &[one], inits, |b, _, carried| {
                self.run(b, copier, Schedule::Ordered, all, carried)
            });
        }
        let is_safe = guard(b, copier, self.iteration, self.verdict, true);
        self.in_rounds(b, copier, is_safe, inits)
    }

    /// Copies a `Load`, a `Store` or a `Fill` with another array in place of the shared one.
    fn redirect(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId, own: Value) {
        let func = copier.source;
        let named = func.ops[id].array();
        let shared = copier.get(b, named);
        let target = match func.def_op(named).filter(|view| matches!(view.kind, OpKind::View(_))) {
            Some(view) => {
                let args = [&[own], &copier.get_all(b, view.geometry())[..]].concat();
                b.value(view.kind.clone(), &args, func.ty(named))
            }
            None => own,
        };
        copier.bind(&[named], &[target]);
        copier.op(b, self, id);
        copier.bind(&[named], &[shared]);
    }

    /// Makes the watches whose array or object is defined by this operation, or else first used by it.
    fn watch_at(&self, b: &mut Builder, copier: &Copier, id: OpId, has_run: bool) {
        let func = copier.source;
        for (&(read, write), &written) in self.verdict.watches.iter().zip(&self.watched) {
            let is_here = match func.def(read.via) {
                Def::Result(defining) if self.iteration.variation(read.via) != Variation::Invariant => {
                    has_run && defining == id
                }
                _ => !has_run && read.op == id,
            };
            if is_here {
                let reached = copier.get(b, read.via);
                watch(b, func, reached, written, write);
            }
        }
    }
}

impl Rewrite for Body<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        self.watch_at(b, copier, id, false);
        if let Some([claims, index]) = self.claims
            && let Some(store) = self.verdict.on_trust.iter().find(|store| store.op == id)
        {
            claim(b, copier, store, claims, index);
        }
        let accumulations = &self.verdict.accumulations;
        match accumulations.iter().position(|each| each.0.ops.contains(&id)) {
            Some(at) if self.uses_atomics => atomics::replace(b, copier, self, op, accumulations[at].0.combiner),
            Some(at) if let Some(&own) = self.copies.get(at) => self.redirect(b, copier, id, own),
            _ if is_requested(op) && !self.changes_anything() => return self.nested.replace(b, copier, id),
            _ if is_requested(op) => copier.reschedule(b, self, op, Schedule::Ordered),
            _ => return false,
        }
        true
    }

    fn follow(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) {
        self.watch_at(b, copier, id, true);
    }
}

impl Body<'_> {
    fn changes_anything(&self) -> bool {
        !self.verdict.accumulations.is_empty() || !self.watched.is_empty() || self.claims.is_some()
    }
}
