//! Which arrays may be the same memory, and when they are stored to.
//!
//! A root is an array that is not made from another. A class joins the roots that views and jumps may confuse.

use super::{Rules, crossings};
use oxjit_ir::abi::{Param, State};
use oxjit_ir::*;

pub struct Memory {
    class: SecondaryMap<Value, Option<Value>>,
    /// The classes in which an array crosses a jump, and those in which one is addressed in bytes.
    crossing: EntitySet<Value>,
    restrided: EntitySet<Value>,
    /// The arrays that may be stored to, as themselves or through what is made from them.
    pub written: EntitySet<Value>,
    /// Whether anything stores to memory that the caller can reach.
    pub writes_outside: bool,
    /// The array operands whose elements stay as they are until the function ends.
    stable: rustc_hash::FxHashSet<(OpId, Value)>,
}

/// The arrays that an operation may store to.
pub fn written_by(func: &Func, op: &Op, rules: &Rules) -> Values {
    let is_written = |position| match &op.kind {
        OpKind::Store => true,
        OpKind::Call(callee) => !rules.of.contains_key(callee),
        OpKind::Extern(callee) => !matches!(callee.param(position), Some(Param::ReadArray | Param::ArrayGeometry)),
        _ => false,
    };
    let arrays = op.args.iter().enumerate().filter(|arg| func.ty(*arg.1).as_array().is_some());
    arrays.filter(|arg| is_written(arg.0)).map(|arg| *arg.1).collect()
}

/// Whether an operation may store through an address that no array among its operands shows.
fn writes_anywhere(op: &Op, rules: &Rules) -> bool {
    match &op.kind {
        OpKind::Write | OpKind::Atomic(_) => true,
        OpKind::Call(callee) => match rules.of.get(callee) {
            Some(Rule::Custom { .. }) => !is_confined_call(*callee, rules, &mut Vec::new()),
            rule => rule.is_none(),
        },
        OpKind::Extern(callee) => callee.can_do_anything(),
        _ => false,
    }
}

/// Whether running a region again does the same, and changes only the arrays that it names.
pub fn is_confined(func: &Func, region: RegionId, rules: &Rules) -> bool {
    !func.any_op(region, |op| !is_confined_op(op, rules))
}

pub fn is_confined_op(op: &Op, rules: &Rules) -> bool {
    !reaches_out(op, rules, &mut Vec::new())
}

fn is_confined_call(callee: FuncId, rules: &Rules, seen: &mut Vec<FuncId>) -> bool {
    let func = &rules.funcs[callee];
    seen.contains(&callee) || {
        seen.push(callee);
        // An array that it assembles is a global one, or comes from a container.
        let is_global = |array| func.def_op(viewed(func, array)).is_some_and(|op| op.kind == OpKind::Assemble);
        let stores_globally = |op: &Op| {
            (matches!(op.kind, OpKind::Fill { .. }) && is_global(op.array()))
                || (!matches!(op.kind, OpKind::Call(_)) && written_by(func, op, rules).into_iter().any(is_global))
        };
        !func.any_op(func.body, |op| reaches_out(op, rules, seen) || stores_globally(op))
    }
}

fn reaches_out(op: &Op, rules: &Rules, seen: &mut Vec<FuncId>) -> bool {
    let is_plain = |param: &Param| {
        use Param::*;
        matches!(param, Bool | Int | Int32 | Float | ArrayGeometry | ReadArray | WrittenArray)
    };
    match &op.kind {
        OpKind::Read | OpKind::Write | OpKind::Atomic(_) | OpKind::Device(_) => true,
        OpKind::Extern(callee) => !callee.routine().is_some_and(|routine| {
            matches!(routine.state, State::None | State::Asks | State::Hints) && routine.params.iter().all(is_plain)
        }),
        OpKind::Call(callee) => !is_confined_call(*callee, rules, seen),
        OpKind::Library(operation) => !operation.funcs().all(|form| is_confined_call(form, rules, seen)),
        _ => false,
    }
}

/// What a chain of views is of.
pub fn viewed(func: &Func, array: Value) -> Value {
    match func.def_op(array) {
        Some(op) if matches!(op.kind, OpKind::View(_) | OpKind::Restride) => viewed(func, op.array()),
        _ => array,
    }
}

impl Memory {
    pub fn of(func: &Func, rules: &Rules) -> Memory {
        let mut memory = Memory {
            class: SecondaryMap::new(),
            crossing: EntitySet::new(),
            restrided: EntitySet::new(),
            written: EntitySet::new(),
            writes_outside: false,
            stable: Default::default(),
        };
        let is_array = |value: Value| func.ty(value).as_array().is_some() && func.bits(value).is_none();
        let (mut sources, mut crossed) = (SecondaryMap::<Value, Values>::new(), Vec::new());
        let (mut restrided, mut written, mut outside) = (Vec::new(), Vec::new(), func.params().to_vec());
        func.walk(func.body, &mut |_, op| {
            let mut links = crossings(func, op);
            crossed.extend(links.iter().map(|link| link.1));
            match op.kind {
                OpKind::View(_) | OpKind::Restride => links.push((op.array(), op.result())),
                OpKind::Assemble => outside.push(op.result()),
                OpKind::Field(0 | 1) => outside.push(op.array()),
                OpKind::Call(callee) if !rules.of.contains_key(&callee) => {
                    outside.extend(op.args.iter().chain(&op.results))
                }
                _ => {}
            }
            restrided.extend((op.kind == OpKind::Restride).then(|| op.result()));
            written.extend(written_by(func, op, rules));
            for (from, to) in links.into_iter().filter(|link| is_array(link.0)) {
                sources[to].push(from);
                let (from, to) = (memory.class(from), memory.class(to));
                if from != to {
                    memory.class[from.max(to)] = Some(from.min(to));
                }
            }
        });
        let classes =
            |values: Vec<Value>| values.into_iter().filter(|&v| is_array(v)).map(|v| memory.class(v)).collect();
        let [crossed, restrided, outside]: [Vec<Value>; 3] = [crossed, restrided, outside].map(classes);
        memory.crossing.extend(crossed);
        memory.restrided.extend(restrided);
        while let Some(array) = written.pop() {
            if memory.written.insert(array) {
                written.extend(&sources[array]);
            }
        }
        memory.writes_outside = func.any_op(func.body, |op| writes_anywhere(op, rules))
            || (func.values.keys()).any(|array| memory.written.contains(array) && is_foreign(func, array));
        let mut outside_classes = EntitySet::new();
        outside_classes.extend(outside);
        memory.find_stable(func, rules, &outside_classes);
        memory
    }

    /// Goes backwards, so that it has seen every store that may follow a load.
    fn find_stable(&mut self, func: &Func, rules: &Rules, outside: &EntitySet<Value>) {
        let place = |memory: &Memory, array| Some(memory.class(array)).filter(|&class| !outside.contains(class));
        let mut changed = rustc_hash::FxHashSet::default();
        let mut pending = func.regions[func.body].ops.clone();
        while let Some(id) = pending.pop() {
            let op = &func.ops[id];
            let mut together = vec![(id, op)];
            match op.region {
                Some(body) if op.kind.is_loop() => func.walk(body, &mut |id, op| together.push((id, op))),
                Some(body) => pending.extend(&func.regions[body].ops),
                None => {}
            }
            for (_, op) in &together {
                changed.extend(written_by(func, op, rules).into_iter().map(|array| place(self, array)));
                changed.extend(writes_anywhere(op, rules).then_some(None));
            }
            for (id, op) in together {
                for &array in op.args.iter().filter(|&&arg| func.ty(arg).as_array().is_some()) {
                    if !changed.contains(&place(self, array)) {
                        self.stable.insert((id, array));
                    }
                }
            }
        }
    }

    pub fn is_stable(&self, id: OpId, array: Value) -> bool {
        self.stable.contains(&(id, array))
    }

    /// The value that stands for an array's class. A scalar stands for itself.
    pub fn class(&self, mut value: Value) -> Value {
        while let Some(earlier) = self.class[value] {
            value = earlier;
        }
        value
    }

    /// Whether an array may be, or be a view of, one that the function stores to.
    pub fn may_change(&self, func: &Func, array: Value) -> bool {
        func.values.keys().any(|other| self.written.contains(other) && self.class(other) == self.class(array))
    }

    pub fn crosses_jumps(&self, array: Value) -> bool {
        self.crossing.contains(self.class(array))
    }

    /// Whether a root may have gaps, where its shadow would need the same strides.
    pub fn needs_packing(&self, func: &Func, root: Value) -> bool {
        func.array_ty(root).layout == Layout::Any
            && (self.crosses_jumps(root) || self.restrided.contains(self.class(root)))
    }
}

/// Whether a value is a root whose memory the function did not make.
pub fn is_foreign(func: &Func, value: Value) -> bool {
    func.ty(value).as_array().is_some()
        && (func.def(value) == Def::Param(func.body)
            || func.def_op(value).is_some_and(|op| op.kind == OpKind::Assemble))
}
