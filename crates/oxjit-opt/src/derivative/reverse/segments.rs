//! Checkpointing: a long loop is recorded in segments, each of which overwrites the last one's tape and arena.
//!
//! A segment ends when it has used its budget, so a short loop is one segment, and is never run again. Some segments
//! start with a snapshot. When the backward sweep has reversed a segment, it runs the loop again from the latest
//! snapshot up to that segment's start, with a snapshot for every segment. Of `m` segments the first run keeps about
//! `2 * sqrt(m)` snapshots, and a later one `sqrt(m)`. No iteration runs more than three times.

use super::plan::{Key, Plan};
use super::recall::Recall;
use super::record::{Recorder, Tapes};
use super::snapshot::{self, Snapshot};
use super::tape::Tape;
use crate::analysis::overlap::{array_span, spans_meet};
use crate::derivative::arrays;
use crate::rewrite::copy::Copier;
use crate::tuning;
use oxjit_ir::*;

/// The keys that only a checkpointed loop has.
pub fn keys(body: RegionId) -> [Key; 5] {
    [Key::Frames(body), Key::Segment(body), Key::Snapshot(body), Key::TapeStart(body), Key::ArenaStart(body)]
}

/// The iterations to run, and where each segment's tape and arena start.
#[derive(Clone, Copy)]
struct Run {
    first: Value,
    end: Option<Value>,
    tape_start: Value,
    arena_start: Value,
}

pub fn raise_unrepeatable(b: &mut Builder) {
    b.raise(Site::plain("RuntimeError", "a loop took another course when it was run again for its gradient"), &[]);
}

impl Recorder<'_> {
    pub fn record_in_segments(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) {
        let (body, end) = (op.body(), op.extents().first().map(|&count| copier.get(b, count)));
        let run = Run { first: b.int(0), end, tape_start: self.tapes.main.used, arena_start: self.tapes.arena_bytes };
        let starts = [b.int(-1), run.first, b.int(-1), run.tape_start, run.arena_start];
        keys(body).into_iter().zip(starts).for_each(|(key, start)| self.write(b, key, |_| start));
        self.takes_tape.insert(body);
        let inits = [copier.get_all(b, op.inits()), self.extras(b, body, op.inits())].concat();
        b.remark(RemarkKind::Allocates, "if this loop keeps too much, it takes snapshots, and runs again in parts");
        if let Some(results) = self.run(b, copier, op, run, &inits) {
            self.receive(copier, body, &op.results, &results);
        }
    }

    /// Gives what the loop carries at the end, with its offsets and the tapes.
    fn run(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op, run: Run, inits: &[Value]) -> Option<Values> {
        let (func, body, span) = (self.plan.func, op.body(), b.span);
        let (done, inits) = (b.open_scope(), [&[run.first], inits].concat());
        let (again, _, carried) = b.open_loop(&[], &b.types(&inits));
        let (iteration, state) = (carried[0], &carried[1..]);
        if let Some(end) = run.end {
            let is_done = b.compare(Compare::SLe, end, iteration);
            b.jump_if(is_done, done, state);
        }
        let next = self.within(body, |recorder| {
            recorder.receive(copier, body, func.carried(op), state);
            let is_due = recorder.is_due(b, copier, op, run, iteration);
            let state = b.only_if(is_due, state, |b| recorder.begin_segment(b, copier, op, run, iteration));
            recorder.receive(copier, body, func.carried(op), &state);
            recorder.link_frame(b, body);
            let args = [&vec![iteration; op.extents().len()], &state[..op.inits().len()]].concat();
            func.regions[body].params.iter().zip(&args).for_each(|(&param, &copy)| recorder.note(b, param, copy));
            copier.inline(b, recorder, body, &args)
        });
        if let Some(next) = next {
            let following = b.binary_int(Binary::Add, iteration, 1);
            b.jump(again, &[&[following], &next[..]].concat());
        }
        b.span = span;
        b.close_loop(&inits);
        b.close_scope()
    }

    fn is_due(&mut self, b: &mut Builder, copier: &Copier, op: &Op, run: Run, iteration: Value) -> Value {
        let checkpoint = &self.plan.checkpoints[&op.body()];
        let [carried, changing] = [self.plan.func.carried(op), &checkpoint.changing].map(|all| copier.get_all(b, all));
        let state = snapshot::slots(b, &carried, &changing);
        let worthwhile = b.binary_int(Binary::Mul, state, tuning::MIN_SEGMENT_SNAPSHOTS);
        let budget = b.binary_int(Binary::SMax, worthwhile, tuning::segment_bytes() / 8);
        let (taped, placed) =
            (b.sub(self.tapes.main.used, run.tape_start), b.sub(self.tapes.arena_bytes, run.arena_start));
        let placed = b.binary_int(Binary::LShr, placed, 3);
        let used = b.add(taped, placed);
        let mut is_due = b.compare(Compare::SLt, budget, used);
        for pair in &checkpoint.rivals {
            let [one, other] = pair.map(|array| copier.get(b, array)).map(|array| array_span(b, array));
            let meet = spans_meet(b, one, other);
            let are_apart = b.not(meet);
            is_due = b.and(is_due, are_apart);
        }
        let is_first = b.compare(Compare::Eq, iteration, run.first);
        b.or(is_first, is_due)
    }

    fn begin_segment(&mut self, b: &mut Builder, copier: &Copier, op: &Op, run: Run, iteration: Value) -> Values {
        let (plan, body, receivers) = (self.plan, op.body(), self.plan.func.carried(op));
        let [carried, changing] = [receivers, &plan.checkpoints[&body].changing].map(|all| copier.get_all(b, all));
        let last = Snapshot(self.read(b, Key::Snapshot(body)));
        let is_later = b.compare_int(Compare::Ne, iteration, 0);
        let always = [b.bool(true)];
        let is_first_run = if self.replayed.is_none() { is_later } else { b.bool(false) };
        let is_wanted = b.only_if(is_first_run, &always, |b| {
            let (taken, started) = (last.iteration(b, self.tapes.snapshots), self.read(b, Key::Segment(body)));
            let (gap, length) = (b.sub(iteration, taken), b.sub(iteration, started));
            let (square, spacing) = (b.mul(gap, gap), b.mul(iteration, length));
            [b.compare(Compare::SLe, spacing, square)][..].into()
        })[0];
        let mut snapshots = self.tapes.snapshots;
        self.tapes.snapshots = Tape::from_values(&b.only_if(is_wanted, &snapshots.values(), |b| {
            let taken = last.take(b, &mut snapshots, iteration, &carried, &changing);
            self.write(b, Key::Snapshot(body), |_| taken.0);
            snapshots.values()[..].into()
        }));
        self.write(b, Key::Segment(body), |_| iteration);
        self.write(b, Key::Frames(body), |b| b.int(-1));
        self.tapes.arena_peak = self.tapes.arena_size(b);
        (self.tapes.main.used, self.tapes.arena_bytes) = (run.tape_start, run.arena_start);
        let unchanged = [carried.clone(), self.extras(b, body, receivers)].concat();
        b.only_if(is_later, &unchanged, |b| {
            let mut copies = carried;
            for (&array, copy) in receivers.iter().zip(&mut copies).filter(|pair| plan.is_in_arena(*pair.0)) {
                *copy = arrays::copy(b, *copy);
                self.place(b, array, *copy);
            }
            [copies, self.extras(b, body, receivers)].concat().into()
        })
    }
}

/// Records the segment before the one that starts at `end` and has just been reversed. The adjoints of the carried
/// arrays move to where that segment leaves those arrays.
pub fn replay(b: &mut Builder, recall: &mut Recall, op: &Op, end: Value) {
    let (func, body, captured) = (recall.plan.func, op.body(), recall.plan.checkpoints[&op.body()].captured.clone());
    let mut copier = Copier::new(func);
    copier.bind(&captured, &recall.values(b, &captured));
    let placed = captured.into_iter().filter(|&value| recall.plan.is_in_arena(value)).collect::<Values>();
    let offsets: Values = placed.iter().map(|&array| recall.fetch(b, Key::Offset(array))).collect();
    let plan: &Plan = recall.plan;
    let mut recorder = Recorder::new(b, plan, recall.tapes);
    (recorder.region, recorder.replayed) = (Some(op.parent), Some(body));
    placed.iter().zip(offsets).for_each(|(&array, offset)| recorder.offsets[array] = Some(offset));
    plan.enclosing(op.parent).for_each(|label| copier.redirect(label, b.func.body));

    let [_, _, latest, tape_start, arena_start] = keys(body).map(|key| recorder.read(b, key));
    let (latest, tape) = (Snapshot(latest), recall.tapes.snapshots);
    let (taken, before) = (latest.iteration(b, tape), latest.previous(b, tape));
    let is_spent = b.compare(Compare::Eq, taken, end);
    let snapshot = Snapshot(b.select(is_spent, before.0, latest.0));
    let (checkpoint, inits) = (&plan.checkpoints[&body], copier.get_all(b, op.inits()));
    let changing = copier.get_all(b, &checkpoint.changing);
    let carried = snapshot.restore(b, tape, &inits, &checkpoint.overwritten, &changing);
    // The run takes it again.
    recorder.write(b, Key::Snapshot(body), |b| snapshot.previous(b, tape).0);
    recorder.tapes.snapshots.used = snapshot.0;
    recorder.takes_tape.insert(body);
    let run = Run { first: snapshot.iteration(b, tape), end: Some(end), tape_start, arena_start };
    let inits = [carried, recorder.extras(b, body, op.inits())].concat();
    let Some(results) = recorder.run(b, &mut copier, op, run, &inits) else { return };
    recorder.receive(&mut copier, body, func.carried(op), &results);

    let (tapes, mut start, mut adjoints) = (recorder.tapes, arena_start, Vec::new());
    for (&array, &last) in func.carried(op).iter().zip(&results).filter(|pair| plan.is_in_arena(*pair.0)) {
        let (shape, ty) = (b.shape(last), func.array_ty(array));
        let (packed, strides) = (b.contiguous_strides(&shape, ty), b.strides(last));
        let moved = recall.in_arena(b, ty, start, &shape, &packed);
        let home = recall.in_arena(b, ty, recorder.offsets[array].unwrap_or(start), &shape, &strides);
        let bytes = arrays::bytes_in_arena(b, last);
        start = b.add(start, bytes);
        adjoints.push((moved, home));
    }
    let (needed, capacity) = (b.binary(Binary::SMax, start, tapes.arena_bytes), recall.arena_size);
    let overflows = b.compare(Compare::SLt, capacity, needed);
    b.when(overflows, raise_unrepeatable);
    adjoints.iter_mut().for_each(|pair| pair.0 = arrays::copy_in_c_order(b, pair.0));
    recall.clear_arena(b, arena_start, tapes.arena_bytes);
    adjoints.into_iter().for_each(|(adjoint, home)| arrays::add_to(b, home, adjoint));
    recall.tapes = Tapes { main: tapes.main, snapshots: tapes.snapshots, ..recall.tapes };
}
