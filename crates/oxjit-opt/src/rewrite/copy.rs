//! Copies IR through a builder, letting a pass step in for any operation.

use crate::rewrite::prune::prune;
use oxjit_ir::*;

pub trait Rewrite {
    /// Makes the operation's replacement and binds its results, or returns false to have it copied.
    fn replace(&mut self, _b: &mut Builder, _copier: &mut Copier, _id: OpId) -> bool {
        false
    }

    /// Called at the top of a copied loop's body, with what it carries.
    fn enter_loop(&mut self, _b: &mut Builder, _carried: &[Value]) {}

    /// More values for each copied jump to this region of the source.
    fn carried_to(&self, _label: RegionId) -> Values {
        Values::new()
    }

    /// Called before each copied jump to this region of the source, with the source's values.
    fn before_jump(&mut self, _b: &mut Builder, _copier: &mut Copier, _label: RegionId, _values: &[Value]) {}

    /// Called once an operation has been copied or replaced.
    fn follow(&mut self, _b: &mut Builder, _copier: &mut Copier, _id: OpId) {}
}

/// Copies everything as it is.
pub struct Plain;
impl Rewrite for Plain {}

#[derive(Clone)]
pub struct Copier<'a> {
    pub source: &'a Func,
    /// Whether arrays cross jumps as their fields.
    pub flattens: bool,
    values: SecondaryMap<Value, Option<Value>>,
    labels: SecondaryMap<RegionId, Option<RegionId>>,
}

/// A rewritten copy of a function, without dead code.
pub fn rebuild(source: &Func, rewrite: &mut impl Rewrite) -> Func {
    Copier::new(source).function(rewrite)
}

impl<'a> Copier<'a> {
    pub fn new(source: &'a Func) -> Copier<'a> {
        Copier { source, flattens: false, values: SecondaryMap::new(), labels: SecondaryMap::new() }
    }

    pub fn function(mut self, rewrite: &mut impl Rewrite) -> Func {
        let source = self.source;
        let mut b = Builder::new(&source.name);
        b.func.remarks.clone_from(&source.remarks);
        b.func.shares_plain_loops = source.shares_plain_loops;
        let tys: Vec<_> = source.params().iter().map(|&param| source.ty(param)).collect();
        let params: Values = self.crossing_types(&tys).into_iter().map(|ty| b.param(ty)).collect();
        self.bind_crossed(&mut b, source.params(), &params);
        self.labels[source.body] = Some(b.func.body);
        self.region(&mut b, rewrite, source.body);
        let mut func = b.finish(self.crossing_types(&source.results));
        prune(&mut func);
        func
    }

    pub fn get(&self, b: &mut Builder, value: Value) -> Value {
        match self.source.bits(value) {
            Some(bits) => b.constant(self.source.ty(value), bits),
            None => self.values[value].expect("a value is copied before its uses"),
        }
    }

    pub fn get_all(&self, b: &mut Builder, values: &[Value]) -> Values {
        values.iter().map(|&value| self.get(b, value)).collect()
    }

    pub fn bind(&mut self, old: &[Value], new: &[Value]) {
        old.iter().zip(new).for_each(|(&old, &new)| self.values[old] = Some(new));
    }

    pub fn crossing_types(&self, tys: &[Ty]) -> Vec<Ty> {
        let fields =
            |&ty: &Ty| ty.as_array().filter(|_| self.flattens).map_or(vec![ty], |array| array.fields().collect());
        tys.iter().flat_map(fields).collect()
    }

    /// The copies of values, as they cross a jump or a call.
    pub fn crossing(&self, b: &mut Builder, values: &[Value]) -> Values {
        let values = self.get_all(b, values);
        if self.flattens { b.flatten(&values) } else { values }
    }

    pub fn bind_crossed(&mut self, b: &mut Builder, old: &[Value], crossed: &[Value]) {
        let tys: Vec<_> = old.iter().map(|&value| self.source.ty(value)).collect();
        let new = if self.flattens { b.unflatten(crossed, &tys) } else { crossed.into() };
        self.bind(old, &new);
    }

    /// Copies a region's operations and its end into the current region.
    pub fn region(&mut self, b: &mut Builder, rewrite: &mut impl Rewrite, region: RegionId) {
        self.rest_of_region(b, rewrite, region, 0);
        if region == self.source.body {
            let copied = |(value, name): &(Value, _)| Some((self.values[*value]?, std::sync::Arc::clone(name)));
            b.func.names.extend(self.source.names.iter().filter_map(copied));
        }
    }

    /// Makes copied jumps to a region go to another label.
    pub fn redirect(&mut self, region: RegionId, label: RegionId) {
        self.labels[region] = Some(label);
    }

    /// As [`Copier::region`], from the operation at this position on.
    pub fn rest_of_region(&mut self, b: &mut Builder, rewrite: &mut impl Rewrite, region: RegionId, first: usize) {
        let region = &self.source.regions[region];
        for &id in &region.ops[first..] {
            if b.is_ended() {
                return;
            }
            self.step(b, rewrite, id);
        }
        match &region.end {
            End::Jump(label, values) if !b.is_ended() => {
                rewrite.before_jump(b, self, *label, values);
                let mut values = self.crossing(b, values);
                values.extend(rewrite.carried_to(*label));
                b.jump(self.labels[*label].expect("a region is opened before jumps to it"), &values);
            }
            _ => b.seal(),
        }
    }

    /// Copies one operation, unless the rewrite steps in for it.
    pub fn step(&mut self, b: &mut Builder, rewrite: &mut impl Rewrite, id: OpId) {
        b.span = self.source.ops[id].span;
        if !rewrite.replace(b, self, id) {
            self.op(b, rewrite, id);
        }
        if !b.is_ended() {
            rewrite.follow(b, self, id);
        }
    }

    /// Copies a region in place with values for its parameters, giving the values of the jumps to it. If there are
    /// none, the current region has ended.
    pub fn inline(
        &mut self,
        b: &mut Builder,
        rewrite: &mut impl Rewrite,
        region: RegionId,
        args: &[Value],
    ) -> Option<Values> {
        let span = b.span;
        self.bind(&self.source.regions[region].params, args);
        self.labels[region] = Some(b.open_scope());
        self.region(b, rewrite, region);
        b.span = span;
        b.close_scope()
    }

    /// One iteration of a loop's body, for use inside [`Builder::repeat`].
    pub fn iteration(
        &mut self,
        b: &mut Builder,
        rewrite: &mut impl Rewrite,
        op: &Op,
        index: &[Value],
        carried: &[Value],
    ) -> Values {
        self.inline(b, rewrite, op.body(), &[index, carried].concat()).unwrap_or_else(|| carried.into())
    }

    /// Copies a `Loop` that starts from other values. `top` is called at the top of its body.
    pub fn restart(
        &mut self,
        b: &mut Builder,
        rewrite: &mut impl Rewrite,
        op: &Op,
        inits: &[Value],
        top: fn(&mut Builder),
    ) {
        let (again, _, carried) = b.open_loop(&[], &b.types(inits));
        self.bind(self.source.carried(op), &carried);
        self.redirect(op.body(), again);
        top(b);
        self.region(b, rewrite, op.body());
        b.close_loop(inits);
    }

    /// Copies a counted loop under another schedule.
    pub fn reschedule(&mut self, b: &mut Builder, rewrite: &mut impl Rewrite, op: &Op, schedule: Schedule) {
        let extents = self.get_all(b, op.extents());
        let inits = self.get_all(b, op.inits());
        let results =
            b.repeat(schedule, &extents, &inits, |b, index, carried| self.iteration(b, rewrite, op, index, carried));
        self.bind(&op.results, &results);
    }

    /// Writes out a counted loop, unless it has more iterations, or more cost in all, than these.
    pub fn unroll(
        &mut self,
        b: &mut Builder,
        rewrite: &mut impl Rewrite,
        op: &Op,
        max_count: i64,
        max_cost: u32,
    ) -> bool {
        let count = self.get(b, op.count());
        let cost = self.source.cost(op.body());
        let Some(count) = b.func.as_int(count).filter(|&count| count <= max_count && cost * count as u32 <= max_cost)
        else {
            return false;
        };
        let mut carried = self.get_all(b, op.inits());
        for index in 0..count {
            let index = b.int(index);
            carried = self.iteration(b, rewrite, op, &[index], &carried);
        }
        self.bind(&op.results, &carried);
        true
    }

    pub fn op(&mut self, b: &mut Builder, rewrite: &mut impl Rewrite, id: OpId) {
        let op = &self.source.ops[id];
        match op.kind {
            OpKind::If => {
                let condition = self.get(b, op.condition());
                b.when(condition, |b| {
                    self.region(b, rewrite, op.body());
                });
            }
            OpKind::Scope => {
                if let Some(results) = self.inline(b, rewrite, op.body(), &[]) {
                    self.bind_crossed(b, &op.results, &results);
                }
            }
            ref kind if kind.is_loop() => self.copy_loop(b, rewrite, op),
            ref kind => {
                let args = self.get_all(b, &op.args);
                let tys: Vec<_> = op.results.iter().map(|&v| self.source.ty(v)).collect();
                let results = b.op(kind.clone(), &args, &tys);
                self.bind(&op.results, &results);
            }
        }
    }

    fn copy_loop(&mut self, b: &mut Builder, rewrite: &mut impl Rewrite, op: &Op) {
        let span = b.span;
        let body = op.body();
        let extents = self.get_all(b, op.extents());
        let inits = self.crossing(b, op.inits());
        let counts = usize::from(op.results.len() > op.inits().len() && matches!(op.kind, OpKind::For { .. }));
        if matches!(op.kind, OpKind::For { .. }) && extents.iter().any(|&extent| b.func.as_int(extent) == Some(0)) {
            self.bind(&op.results[..counts], &extents);
            return self.bind_crossed(b, &op.results[counts..], &inits);
        }
        if op.kind == OpKind::Loop && self.source.jumps(body).all(|jump| jump.0 != body) {
            self.bind_crossed(b, &self.source.regions[body].params, &inits);
            return self.region(b, rewrite, body);
        }
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        let (old_index, old_carried) = self.source.regions[body].params.split_at(extents.len());
        self.bind(old_index, &index);
        self.bind_crossed(b, old_carried, &carried);
        let ends: Vec<_> =
            if inits.is_empty() { Vec::new() } else { self.source.jumps(body).filter(|jump| jump.0 == body).collect() };
        for (at, &param) in old_carried.iter().enumerate() {
            if ends.iter().all(|end| end.1[at] == param || end.1[at] == op.inits()[at]) {
                self.values[param] = Some(self.get(b, op.inits()[at]));
            }
        }
        self.labels[body] = Some(label);
        rewrite.enter_loop(b, &carried);
        self.region(b, rewrite, body);
        b.span = span;
        match op.kind {
            OpKind::For { schedule, .. } => {
                let results = b.close_for(schedule, &extents, &inits);
                self.bind(&op.results[..counts], &results);
                self.bind_crossed(b, &op.results[counts..], &results[counts..]);
            }
            OpKind::Map { threads } => {
                let array = b.close_map(threads, &extents, self.source.array_ty(op.result()));
                self.bind(&op.results, &[array]);
            }
            OpKind::Fill { threads } => {
                let array = self.get(b, op.array());
                b.close_fill(threads, array, &extents);
            }
            _ => b.close_loop(&inits),
        }
    }
}
