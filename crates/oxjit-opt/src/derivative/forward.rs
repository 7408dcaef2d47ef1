//! Forward mode: each active scalar gets a tangent and each active array a shadow, which go wherever it goes.

use super::{Activity, arrays, floats, is_sum, own_schedule, partials, receivers};
use crate::rewrite::copy::{Copier, Rewrite};
use oxjit_ir::*;

struct Forward<'a> {
    func: &'a Func,
    activity: &'a Activity,
    tangents: SecondaryMap<Value, Option<Value>>,
    /// The positions whose tangents follow the values of a jump to each label.
    crossing: SecondaryMap<RegionId, Vec<usize>>,
    brought: Values,
}

pub fn derive(func: &Func, activity: &Activity, variables: &[Value]) -> Func {
    let mut builder = Builder::new(&func.name);
    let b = &mut builder;
    let params = activity.parameters(b, func, variables);
    let (tangents, crossing) = (SecondaryMap::new(), SecondaryMap::new());
    let mut forward = Forward { func, activity, tangents, crossing, brought: Values::new() };
    for (&param, &copy) in func.params().iter().zip(&params) {
        let array = func.ty(param).as_array();
        if variables.contains(&param) {
            // A variable is only read, so its tangent may have any layout.
            let ty = array.map_or(func.ty(param), |ty| Ty::Array(ArrayTy { layout: Layout::Any, ..ty }));
            let tangent = b.param(ty);
            if array.is_some() {
                let shape = b.shape(copy);
                arrays::check_shape(b, tangent, &shape, "a tangent");
            }
            forward.tangents[param] = Some(tangent);
        } else if array.is_some() && activity.is_active(param) {
            forward.tangents[param] = Some(arrays::zeros_like(b, copy));
        }
    }
    let results = &func.results;
    forward.crossing[func.body] = (0..results.len()).filter(|&at| results[at].lane().is_float()).collect();
    let tangents: Vec<_> = forward.crossing[func.body].iter().map(|&at| arrays::returned(results[at])).collect();
    let mut copier = Copier::new(func);
    copier.bind(func.params(), &params);
    copier.redirect(func.body, b.func.body);
    copier.region(b, &mut forward, func.body);
    builder.finish([&results[..], &tangents].concat())
}

impl Forward<'_> {
    fn tangent(&self, b: &mut Builder, value: Value) -> Value {
        self.tangents[value].unwrap_or_else(|| b.constant(self.func.ty(value), 0))
    }

    fn tangents_at(&self, b: &mut Builder, label: RegionId, values: &[Value]) -> Values {
        self.crossing[label].iter().map(|&at| self.tangent(b, values[at])).collect()
    }

    fn receive(&mut self, copier: &mut Copier, label: RegionId, old: &[Value], new: &[Value]) {
        copier.bind(old, new);
        for (&at, &tangent) in self.crossing[label].iter().zip(&new[old.len()..]) {
            self.tangents[old[at]] = Some(tangent);
        }
    }

    fn carry(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) {
        let (func, body) = (self.func, op.body());
        let extents = copier.get_all(b, op.extents());
        let inits = [&copier.get_all(b, op.inits())[..], &self.tangents_at(b, body, op.inits())].concat();
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        copier.bind(func.indices(op), &index);
        self.receive(copier, body, func.carried(op), &carried);
        copier.redirect(body, label);
        copier.region(b, self, body);
        let OpKind::For { schedule, .. } = op.kind else { return b.close_loop(&inits) };
        let is_kept =
            matches!(schedule, Schedule::Requested(_)) || self.crossing[body].iter().all(|&at| is_sum(func, op, at));
        let results = b.close_for(if is_kept { schedule } else { Schedule::Ordered }, &extents, &inits);
        self.receive(copier, body, &op.results, &results);
    }

    /// One loop makes the array and its shadow.
    fn map(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) {
        let (shape, ty) = (copier.get_all(b, op.extents()), self.func.array_ty(op.result()));
        let [array, shadow] = [(); 2].map(|()| b.value(OpKind::Alloc { zeroed: false }, &shape, Ty::Array(ty)));
        let parts = usize::from(ty.element.parts);
        self.crossing[op.body()] = (0..parts).collect();
        b.repeat(own_schedule(self.func, op), &shape, &[], |b, index, _| {
            if let Some(element) = copier.inline(b, self, op.body(), index) {
                b.store(array, index, &element[..parts]);
                b.store(shadow, index, &element[parts..]);
            }
            Values::new()
        });
        copier.bind(&op.results, &[array]);
        self.tangents[op.result()] = Some(shadow);
    }

    fn arithmetic(&mut self, b: &mut Builder, copier: &Copier, op: &Op) -> Value {
        let mut total = b.constant(self.func.ty(op.result()), 0);
        for (position, &arg) in op.args.iter().enumerate() {
            let Some(seed) = self.tangents[arg] else { continue };
            if let Some(term) = partials::chain(b, op, position, seed, &mut |b, value| copier.get(b, value)) {
                let term = partials::resized(b, term, self.func.lane(op.result()));
                total = partials::sum(b, total, term);
            }
        }
        total
    }
}

impl Rewrite for Forward<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &self.func.ops[id];
        let Some(body) = op.region else { return false };
        let receivers = receivers(self.func, op);
        self.crossing[body] = (0..receivers.len()).filter(|&at| self.activity.is_active(receivers[at])).collect();
        match op.kind {
            OpKind::Map { .. } if self.activity.is_active(op.result()) => self.map(b, copier, op),
            _ if self.crossing[body].is_empty() => return false,
            OpKind::Scope => {
                if let Some(results) = copier.inline(b, self, body, &[]) {
                    self.receive(copier, body, &op.results, &results);
                }
            }
            _ => self.carry(b, copier, op),
        }
        true
    }

    fn before_jump(&mut self, b: &mut Builder, copier: &mut Copier, label: RegionId, values: &[Value]) {
        if label != self.func.body {
            self.brought = self.tangents_at(b, label, values);
            return;
        }
        let returned = |value: Value| match (self.func.ty(value), self.tangents[value]) {
            (Ty::Array(_), Some(shadow)) => arrays::copy_in_c_order(b, shadow),
            (Ty::Array(ty), None) => {
                let array = copier.get(b, value);
                let shape = b.shape(array);
                arrays::zeros(b, &shape, arrays::in_c_order(ty))
            }
            _ => self.tangent(b, value),
        };
        self.brought = floats(self.func, values).into_iter().map(returned).collect();
    }

    fn carried_to(&self, _label: RegionId) -> Values {
        self.brought.clone()
    }

    fn follow(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) {
        let func = self.func;
        let op = &func.ops[id];
        if op.kind == OpKind::Assemble {
            let (array, params) = (copier.get(b, op.result()), copier.get_all(b, func.params()));
            copier.bind(&op.results, &[self.activity.admit(b, func, op.result(), array, &params)]);
        }
        let touched = if op.kind == OpKind::Store { &op.args[..1] } else { &op.results[..] };
        if op.region.is_some() || !touched.iter().any(|&value| self.activity.is_active(value)) {
            return;
        }
        let tangents: Values = match op.kind {
            OpKind::Load | OpKind::Store | OpKind::View(_) | OpKind::Restride => {
                let mut args = copier.get_all(b, &op.args);
                let stored = if op.kind == OpKind::Store { func.stored_parts(op).len() } else { 0 };
                for at in std::iter::once(0).chain(args.len() - stored..args.len()) {
                    args[at] = self.tangent(b, op.args[at]);
                }
                let tys: Vec<_> = op.results.iter().map(|&result| func.ty(result)).collect();
                b.op(op.kind.clone(), &args, &tys)
            }
            ref kind if partials::is_arithmetic(kind) => std::iter::once(self.arithmetic(b, copier, op)).collect(),
            // What is left makes roots.
            _ => {
                for &root in op.results.iter().filter(|&&root| self.activity.is_active(root)) {
                    let array = copier.get(b, root);
                    self.tangents[root] = Some(arrays::zeros_like(b, array));
                }
                return;
            }
        };
        op.results.iter().zip(tangents).for_each(|(&result, tangent)| self.tangents[result] = Some(tangent));
    }
}
