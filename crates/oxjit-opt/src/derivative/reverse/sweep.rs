//! The backward sweep: undoes each operation in turn, passing the adjoints of its results to its operands.

use super::plan::{Key, Plan};
use super::recall::Recall;
use super::record::{Recorded, Tapes};
use super::reshape::Reversed;
use super::segments;
use super::tape::Frame;
use crate::derivative::{Activity, arrays, floats, is_sum, own_schedule, partials};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

struct Sweep<'a, 'b> {
    func: &'a Func,
    activity: &'a Activity,
    recall: Recall<'a, 'b>,
    /// One that is absent is zero.
    adjoints: FxHashMap<Value, Value>,
    /// By label, the adjoints of what a jump to it brought.
    received: SecondaryMap<RegionId, Vec<Option<Value>>>,
    /// What is still to be added to elements of shadows, so that all the loads of one element make one addition.
    owed: Vec<(Value, Values, Values)>,
}

/// Gives the gradient for each variable.
pub fn sweep(
    b: &mut Builder,
    plan: &mut Plan,
    recorded: Recorded,
    variables: &[Value],
    reversed: &mut Reversed,
) -> Values {
    let (func, activity) = (plan.func, plan.activity);
    let (adjoints, received, owed) = Default::default();
    let mut sweep = Sweep { func, activity, recall: Recall::new(b, plan, recorded), adjoints, received, owed };
    for &param in func.params() {
        match func.ty(param) {
            // A variable is only read, so its shadow may have any layout.
            Ty::Array(ty) if variables.contains(&param) => sweep.recall.allocate(b, param, arrays::in_c_order(ty)),
            Ty::Array(ty) if activity.is_active(param) => sweep.recall.allocate(b, param, ty),
            _ => {}
        }
    }
    sweep.received[func.body] = vec![Some(b.float(func.results[0], 1.0))];
    sweep.region(b, func.body, 0);
    let gradient = |&variable: &Value| match func.ty(variable) {
        Ty::Array(_) => sweep.recall.shadow(b, variable),
        _ => sweep.adjoint(b, variable),
    };
    let gradients = variables.iter().map(gradient).collect();
    *reversed = sweep.recall.reversed;
    gradients
}

impl<'a> Sweep<'a, '_> {
    fn is_active_scalar(&self, value: Value) -> bool {
        self.activity.is_active(value) && self.func.ty(value).as_array().is_none()
    }

    fn adjoint(&self, b: &mut Builder, value: Value) -> Value {
        self.adjoints.get(&value).copied().unwrap_or_else(|| b.constant(self.func.ty(value), 0))
    }

    fn adjoints(&self, b: &mut Builder, values: &[Value]) -> Values {
        values.iter().map(|&value| self.adjoint(b, value)).collect()
    }

    fn set(&mut self, values: &[Value], adjoints: &[Value]) {
        self.adjoints.extend(values.iter().copied().zip(adjoints.iter().copied()));
    }

    fn add(&mut self, b: &mut Builder, value: Value, term: Value) {
        if self.is_active_scalar(value) {
            let (so_far, term) = (self.adjoint(b, value), partials::resized(b, term, self.func.lane(value)));
            self.adjoints.insert(value, partials::sum(b, so_far, term));
        }
    }

    /// The active scalars that some operations, and then a jump, take from before them.
    fn taken_by(&self, ops: &[OpId], end: &End) -> Values {
        let func = self.func;
        let mut used = if let End::Jump(_, values) = end { values.to_vec() } else { Vec::new() };
        let mut inside = EntitySet::new();
        for op in ops.iter().map(|&id| &func.ops[id]) {
            used.extend(&op.args);
            if let Some(body) = op.region {
                func.each_use(body, &mut |value| used.push(value));
                inside.extend(func.nest(body));
            }
        }
        used.retain(|&value| {
            self.is_active_scalar(value)
                && !func.home(value).is_some_and(|home| inside.contains(home))
                && !matches!(func.def(value), Def::Result(id) if ops.contains(&id))
        });
        used.sort_unstable();
        used.dedup();
        used.into()
    }

    /// Whether any adjoint passes through some operations, or the jump after them.
    fn matters(&self, ops: &[OpId], end: &End) -> bool {
        let func = self.func;
        let is_active = |value: &Value| self.activity.is_active(*value);
        let touches = |op: &Op| match op.kind {
            OpKind::Store => is_active(&op.array()),
            _ => op.results.iter().any(is_active),
        };
        let within = |body| func.any_op(body, touches) || func.jumps(body).any(|jump| jump.1.iter().any(is_active));
        ops.iter().map(|&id| &func.ops[id]).any(|op| touches(op) || op.region.is_some_and(within))
            || matches!(end, End::Jump(_, values) if values.iter().any(is_active))
    }

    fn escapes(&self, id: OpId) -> bool {
        self.func.ops[id].region.is_some_and(|body| self.func.escapes(body))
    }

    /// Reverses a region from its exit back to the operation at `first`.
    fn region(&mut self, b: &mut Builder, region: RegionId, first: usize) {
        let func = self.func;
        let Region { ops, end, .. } = &func.regions[region];
        let branching = (first..ops.len()).find(|&at| self.escapes(ops[at]));
        let straight = &ops[first..branching.unwrap_or(ops.len())];
        for &id in straight {
            for root in self.recall.plan.roots(&func.ops[id]).collect::<Values>() {
                b.span = func.ops[id].span;
                self.recall.allocate(b, root, func.array_ty(root));
            }
        }
        match (branching, end) {
            (Some(at), _) => self.branch(b, region, at),
            (None, End::Jump(label, values)) => {
                for (&value, adjoint) in values.iter().zip(self.received[*label].clone()) {
                    adjoint.into_iter().for_each(|adjoint| self.add(b, value, adjoint));
                }
            }
            (None, _) => {}
        }
        straight.iter().rev().for_each(|&id| self.op(b, id));
        self.settle(b);
    }

    fn settle(&mut self, b: &mut Builder) {
        self.owed.drain(..).for_each(|(shadow, index, terms)| arrays::add_to_element(b, shadow, &index, &terms));
    }

    /// Reverses the rest of a region, from an operation that control may not have got past.
    fn branch(&mut self, b: &mut Builder, region: RegionId, at: usize) {
        let func = self.func;
        let Region { ops, end, .. } = &func.regions[region];
        let (op, rest) = (&func.ops[ops[at]], &ops[at + 1..]);
        let is_if = op.kind == OpKind::If;
        let can_pass = matches!(end, End::Jump(..)) || rest.iter().any(|&id| self.escapes(id));
        if !can_pass && is_if {
            self.region(b, op.body(), 0);
        } else if can_pass && self.matters(if is_if { &ops[at..] } else { rest }, end) {
            let has_passed = if is_if && self.recall.is_cheap(op.condition()) {
                let is_taken = self.recall.value(b, op.condition());
                b.not(is_taken)
            } else {
                let plan = &self.recall.plan;
                let is_label = |&region: &RegionId| plan.owner(region).is_none_or(|op| op.kind != OpKind::If);
                let (label, last) = (plan.enclosing(region).find(is_label).unwrap_or(func.body), plan.exits[op.body()]);
                let (last, exit) = (b.int(last), self.recall.fetch(b, Key::Exit(label)));
                b.compare(Compare::SLt, last, exit)
            };
            let changed = self.taken_by(if is_if { &ops[at..] } else { rest }, end);
            let (before, join) = (self.adjoints.clone(), b.open_scope());
            b.when(has_passed, |b| {
                self.region(b, region, at + 1);
                let adjoints = self.adjoints(b, &changed);
                b.jump(join, &adjoints);
            });
            self.adjoints.clone_from(&before);
            if is_if && !b.is_ended() {
                self.region(b, op.body(), 0);
            }
            let adjoints = self.adjoints(b, &changed);
            b.jump(join, &adjoints);
            self.adjoints = before;
            self.set(&changed, &b.close_scope().unwrap_or_default());
        }
        self.op(b, ops[at]);
    }

    fn op(&mut self, b: &mut Builder, id: OpId) {
        let func = self.func;
        let op = &func.ops[id];
        if !self.matters(&[id], &End::Unreachable) {
            return;
        }
        b.span = op.span;
        if op.kind != OpKind::Load && !partials::is_arithmetic(&op.kind) && op.kind.effect() != Effect::Pure {
            self.settle(b);
        }
        let is_seeded = op.results.iter().any(|result| self.adjoints.contains_key(result));
        match op.kind {
            OpKind::Scope => {
                self.received[op.body()] = op.results.iter().map(|result| self.adjoints.get(result).copied()).collect();
                self.region(b, op.body(), 0);
            }
            OpKind::Load if is_seeded && !self.recall.plan.accumulations.contains(id) => {
                let (shadow, index) =
                    (self.recall.shadow(b, op.array()), self.recall.values(b, func.element_index(op)));
                let terms = self.adjoints(b, &op.results);
                match self.owed.iter_mut().find(|owed| (owed.0, &owed.1) == (shadow, &index)) {
                    Some(owed) => {
                        owed.2.iter_mut().zip(terms).for_each(|(sum, term)| *sum = partials::sum(b, *sum, term))
                    }
                    None => self.owed.push((shadow, index, terms)),
                }
            }
            OpKind::Store => {
                let (shadow, index) =
                    (self.recall.shadow(b, op.array()), self.recall.values(b, func.element_index(op)));
                let adjoints = b.load(shadow, &index);
                if !self.recall.plan.accumulations.contains(id) {
                    let zeros: Values = adjoints.iter().map(|&adjoint| b.float_like(adjoint, 0.0)).collect();
                    b.store(shadow, &index, &zeros);
                }
                func.stored_parts(op).iter().zip(adjoints).for_each(|(&part, adjoint)| self.add(b, part, adjoint));
            }
            OpKind::Call(_) => self.custom(b, id),
            ref kind if kind.is_loop() => self.reverse_loop(b, id),
            ref kind if is_seeded && partials::is_arithmetic(kind) => {
                let seed = self.adjoint(b, op.result());
                for (position, &arg) in op.args.iter().enumerate().filter(|arg| self.activity.is_active(*arg.1)) {
                    let term = partials::chain(b, op, position, seed, &mut |b, value| self.recall.value(b, value));
                    term.into_iter().for_each(|term| self.add(b, arg, term));
                }
            }
            _ => {}
        }
    }

    fn custom(&mut self, b: &mut Builder, id: OpId) {
        let func = self.func;
        let Some(custom) = self.recall.plan.custom.get(&id) else { return };
        let (backward, tys, op) = (custom.backward, custom.cotangents.clone(), &func.ops[id]);
        let inputs = custom.inputs.clone();
        let (outputs, residuals) = op.results.split_at(custom.outputs);
        let mut args: Values = residuals.iter().map(|&residual| self.recall.residual(b, id, residual)).collect();
        for output in floats(func, outputs) {
            args.push(match func.ty(output) {
                Ty::Array(_) if self.activity.is_active(output) => self.recall.shadow(b, output),
                Ty::Array(ty) => {
                    let shape = self.recall.shape(b, output);
                    arrays::zeros(b, &shape, ty)
                }
                _ => self.adjoint(b, output),
            });
        }
        for (input, cotangent) in inputs.into_iter().zip(b.op(OpKind::Call(backward), &args, &tys)) {
            if func.ty(input).as_array().is_none() {
                self.add(b, input, cotangent);
            } else {
                let shadow = self.recall.shadow(b, input);
                let shape = b.shape(shadow);
                arrays::check_shape(b, cotangent, &shape, "a cotangent from a `custom_vjp` rule");
                arrays::add_to(b, shadow, cotangent);
            }
        }
    }

    fn reverse_loop(&mut self, b: &mut Builder, id: OpId) {
        let func = self.func;
        let op = &func.ops[id];
        let body = op.body();
        let carried: Vec<_> = (0..op.inits().len()).filter(|&at| self.is_active_scalar(func.carried(op)[at])).collect();
        let outer = self.taken_by(&[id], &End::Unreachable);
        let last = |&at: &usize| match op.results.get(at) {
            Some(&result) => self.adjoint(b, result),
            None => b.constant(func.ty(op.inits()[at]), 0),
        };
        let mut inits: Values = carried.iter().map(last).collect();
        inits.extend(self.adjoints(b, &outer));
        self.recall.approach(b, body);
        let results = if self.recall.plan.is_flat(op) {
            let extents = self.recall.values(b, op.extents());
            let columns =
                if self.recall.plan.size(body) > 0 { self.recall.fetch(b, Key::Frames(body)) } else { b.int(0) };
            let stores = |op: &Op| op.kind == OpKind::Store && self.activity.is_active(op.array());
            let is_independent = matches!(own_schedule(func, op), Schedule::Independent | Schedule::Threads);
            let only_sums = carried.iter().all(|&at| is_sum(func, op, at));
            let any_order = only_sums && (is_independent || !func.any_op(body, stores));
            // This promises nothing. The `independence` pass proves that it can use threads, or keeps it in order.
            let schedule = match own_schedule(func, op) {
                Schedule::Requested(_) if only_sums => Schedule::Requested(Races::Avoided),
                Schedule::Threads | Schedule::Independent if only_sums && self.recall.plan.is_offloaded => {
                    Schedule::Requested(Races::Avoided)
                }
                _ => Schedule::Ordered,
            };
            b.repeat(schedule, &extents, &inits, |b, index, adjoints| {
                self.recall.reversed.loops.insert(b.current(), own_schedule(func, op));
                let mut index = Values::from(index);
                for (at, &extent) in index.iter_mut().zip(&extents).filter(|_| !any_order) {
                    let last = b.binary_int(Binary::Sub, extent, 1);
                    *at = b.sub(last, *at);
                }
                self.recall.enter(op, Frame::flat(b, columns, &index, &extents), &index);
                let next = self.iteration(b, op, &carried, &outer, adjoints);
                self.recall.leave();
                // If it has to run in order, that is no mistake in the user's loop to warn of.
                if schedule != Schedule::Ordered {
                    b.span = Span::default();
                }
                next
            })
        } else if self.recall.plan.is_checkpointed(body) {
            self.reverse_segments(b, op, &carried, &outer, &inits)
        } else {
            let last = self.recall.fetch(b, Key::Frames(body));
            self.reverse_frames(b, op, last, &carried, &outer, &inits)
        };
        let plan = &mut self.recall.plan;
        if plan.checkpoints.contains_key(&body) && plan.grows(body) {
            segments::keys(body).into_iter().for_each(|key| _ = plan.assign(key));
        }
        self.set(&outer, &results[carried.len()..]);
        carried.iter().zip(results).for_each(|(&at, adjoint)| self.add(b, op.inits()[at], adjoint));
    }

    /// As [`Sweep::iteration`], for a chain of linked frames.
    fn reverse_frames(
        &mut self,
        b: &mut Builder,
        op: &Op,
        last: Value,
        carried: &[usize],
        outer: &[Value],
        after: &[Value],
    ) -> Values {
        let (done, inits) = (b.open_scope(), [&[last], after].concat());
        let (again, _, values) = b.open_loop(&[], &b.types(&inits));
        let is_done = b.compare_int(Compare::SLt, values[0], 0);
        b.jump_if(is_done, done, &values[1..]);
        self.recall.enter(op, Frame::linked(b, values[0]), &[]);
        let mut next = self.iteration(b, op, carried, outer, &values[1..]);
        next.insert(0, self.recall.fetch(b, Key::Previous(op.body())));
        self.recall.leave();
        b.jump(again, &next);
        b.close_loop(&inits);
        b.close_scope().expect("the loop has an exit")
    }

    /// As [`Sweep::iteration`], for all the segments of a checkpointed loop.
    fn reverse_segments(
        &mut self,
        b: &mut Builder,
        op: &Op,
        carried: &[usize],
        outer: &[Value],
        after: &[Value],
    ) -> Values {
        let (tapes, done) = (self.recall.tapes, b.open_scope());
        let inits = [after, &tapes.values()].concat();
        let (again, _, values) = b.open_loop(&[], &b.types(&inits));
        self.recall.tapes = Tapes::ending(&values);
        let [last, first] = [Key::Frames(op.body()), Key::Segment(op.body())].map(|key| self.recall.read(b, key));
        let before = self.reverse_frames(b, op, last, carried, outer, &values[..after.len()]);
        let is_done = b.compare_int(Compare::Eq, first, 0);
        b.jump_if(is_done, done, &before);
        segments::replay(b, &mut self.recall, op, first);
        b.jump(again, &[before, self.recall.tapes.values()].concat());
        b.close_loop(&inits);
        // What comes before this loop is on the old tapes too.
        self.recall.tapes = tapes;
        b.close_scope().expect("the loop has an exit")
    }

    /// Maps the adjoints after an iteration to those before it: of the carried values at these positions, and then of
    /// the values from outside.
    fn iteration(&mut self, b: &mut Builder, op: &Op, carried: &[usize], outer: &[Value], after: &[Value]) -> Values {
        let (func, body, span) = (self.func, op.body(), b.span);
        self.received[body] = vec![None; op.inits().len()];
        carried.iter().zip(after).for_each(|(&at, &adjoint)| self.received[body][at] = Some(adjoint));
        if matches!(op.kind, OpKind::Map { .. }) && self.activity.is_active(op.result()) {
            let (shadow, index) = (self.recall.shadow(b, op.result()), self.recall.values(b, func.indices(op)));
            self.received[body] = b.load(shadow, &index).into_iter().map(Some).collect();
        }
        self.set(outer, &after[carried.len()..]);
        self.region(b, body, 0);
        b.span = span;
        let values: Values = carried.iter().map(|&at| func.carried(op)[at]).chain(outer.iter().copied()).collect();
        self.adjoints(b, &values)
    }
}
