//! What an operation touches, and what a call of each of a module's functions may do (mod/ref summaries).
//!
//! A routine does what its declaration says, and Python or foreign code can do anything. A function does what its
//! operations do, told by parameter: the summaries start empty and grow to a fixed point, which also covers recursion.
//!
//! Left out: which part of an argument a call touches. A parameter stands for all that it leads to.

use super::provenance::{Origin, Provenance, is_reference};
use oxjit_ir::abi::{Param, State};
use oxjit_ir::*;

/// Some of the memory that a function did not make.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Footprint {
    /// A bit for each parameter, which stands for all that it leads to. The last stands for the rest too.
    params: u64,
    pub outside: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effects {
    pub reads: Footprint,
    pub writes: Footprint,
    /// What it may store a reference to.
    pub keeps: Footprint,
    pub returns: Footprint,
    /// Whether it may store a reference to something that it made and returns.
    pub keeps_own: bool,
    /// It runs code that cannot be seen, or advances a generator.
    pub does_anything: bool,
    /// It uses the calling thread's random states.
    pub draws: bool,
}

#[derive(Default)]
pub struct Summaries(SecondaryMap<FuncId, Effects>);

/// How an operation uses memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Touch {
    /// The element, item or field that its operands name.
    One(Value),
    /// Any part of this array, list or memory.
    Whole(Value),
    /// Anything that this value leads to.
    Reachable(Value),
    /// Anything that globals lead to.
    Outside,
    /// The generator at this address.
    Generator(Value),
    Anything,
}

impl Footprint {
    const ALL: Footprint = Footprint { params: u64::MAX, outside: true };

    pub fn has(self, param: usize) -> bool {
        self.params >> param.min(63) & 1 == 1
    }

    fn add(&mut self, origin: Origin) {
        match origin {
            Origin::Made(_) => {}
            Origin::Param(param) => self.params |= 1 << param.min(63),
            Origin::Outside => self.outside = true,
            Origin::Anywhere => *self = Footprint::ALL,
        }
    }
}

impl Summaries {
    /// Starts from no effects and adds to them until nothing changes, which also serves for recursion.
    pub fn of(module: &Module) -> Summaries {
        let mut summaries = Summaries::default();
        let mut callees = Vec::new();
        for func in module.funcs.values() {
            func.walk(func.body, &mut |_, op| match op.kind {
                OpKind::Call(callee) if !callees.contains(&callee) => callees.push(callee),
                _ => {}
            });
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &callee in callees.iter().rev() {
                let effects = summaries.summarise(&module.funcs[callee]);
                has_changed |= std::mem::replace(&mut summaries.0[callee], effects) != effects;
            }
        }
        summaries
    }

    pub fn of_callee(&self, callee: FuncId) -> Effects {
        self.0[callee]
    }

    fn summarise(&self, func: &Func) -> Effects {
        let provenance = Provenance::of(func, self);
        let mut effects = Effects::default();
        func.walk(func.body, &mut |_, op| {
            effects.draws |= self.draws(op);
            self.touches(func, op, &mut |touch, is_write| {
                let footprint = if is_write { &mut effects.writes } else { &mut effects.reads };
                match touch {
                    Touch::One(value) | Touch::Whole(value) => {
                        provenance.origins(value).into_iter().for_each(|origin| footprint.add(origin))
                    }
                    Touch::Reachable(value) => {
                        provenance.reach(provenance.origins(value)).into_iter().for_each(|origin| footprint.add(origin))
                    }
                    Touch::Outside => footprint.outside = true,
                    Touch::Generator(_) | Touch::Anything => effects.does_anything = true,
                }
            });
        });
        let params = (0..func.params().len()).map(Origin::Param);
        params.filter(|&param| provenance.is_kept(param)).for_each(|param| effects.keeps.add(param));
        for origin in provenance.returned() {
            effects.returns.add(origin);
            effects.keeps_own |= matches!(origin, Origin::Made(_)) && provenance.is_kept(origin);
        }
        effects
    }

    /// Whether an operation uses the calling thread's random states.
    pub fn draws(&self, op: &Op) -> bool {
        match &op.kind {
            OpKind::Call(callee) => self.0[*callee].draws,
            OpKind::Extern(Callee::Routine(routine)) => routine.state == State::Random,
            _ => false,
        }
    }

    /// Visits the memory that an operation itself uses, and tells whether it may write there.
    pub fn touches(&self, func: &Func, op: &Op, visit: &mut impl FnMut(Touch, bool)) {
        use OpKind::*;
        let references = op.args.iter().copied().enumerate().filter(|arg| is_reference(func.ty(arg.1)));
        let all_of =
            |value| if func.ty(value).as_array().is_some() { Touch::Whole(value) } else { Touch::Reachable(value) };
        match &op.kind {
            Unary(_) | Binary(..) | Compare(_) | Cast(_) | Select | Fma | Unlikely | Math(_) | Index { .. } => {}
            Check(_) | Splat | Iota | Shuffle(_) | Reduce(_) | Assemble | Field(_) | View(_) | Restride | Offset => {}
            Alloc { .. } | Map { .. } | Allocate { .. } | Stack(_) | Slot(_) | Symbol(_) | Keep => {}
            Poll | Scope | If | Loop | For { .. } | Device(_) => {}
            Load | Store => visit(Touch::One(op.array()), op.kind == Store),
            Read | Write | Atomic(_) => visit(Touch::One(op.base()), op.kind != Read),
            Fill { .. } => visit(Touch::Whole(op.array()), true),
            Library(_) | Launch(_) | Kernel(_) => visit(Touch::Anything, true),
            Call(callee) => {
                let effects = self.0[*callee];
                for (footprint, is_write) in [(effects.reads, false), (effects.writes, true)] {
                    references
                        .clone()
                        .filter(|arg| footprint.has(arg.0))
                        .for_each(|arg| visit(all_of(arg.1), is_write));
                    if footprint.outside {
                        visit(Touch::Outside, is_write);
                    }
                }
                if effects.does_anything {
                    visit(Touch::Anything, true);
                }
            }
            Extern(callee) if callee.can_do_anything() => visit(Touch::Anything, true),
            // The first two operands are the host's own.
            Extern(Callee::Python { .. }) => {
                references.filter(|arg| arg.0 >= 2).for_each(|arg| visit(all_of(arg.1), false))
            }
            Extern(callee) => {
                for (position, &arg) in op.args.iter().enumerate() {
                    match callee.param(position) {
                        Some(Param::Generator) => visit(Touch::Generator(arg), true),
                        Some(Param::Slots) if op.calls(&routines::REPLACE) => visit(Touch::One(arg), true),
                        Some(param) if param.is_read() => visit(Touch::Whole(arg), param.is_written()),
                        _ => {}
                    }
                }
            }
        }
    }
}
