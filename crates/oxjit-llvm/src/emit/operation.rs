//! What each operation becomes. The match is exhaustive, so a new operation does not compile until it is here.

use super::{UNLIKELY, Writer, symbol};
use oxjit_ir::{Binary, Compare, Effect, Op, OpKind, Schedule};

impl Writer<'_> {
    /// Whether it replaces a scalar only where that is NaN and another is zero, as after each product of a derivative.
    /// LLVM then makes a branch, which keeps the tests out of a loop's chain of dependences.
    fn rarely_replaces_nan(&self, select: &Op) -> bool {
        let operation = |value, is: fn(&OpKind) -> bool| self.func.def_op(value).filter(|op| is(&op.kind));
        let both = operation(select.condition(), |kind| matches!(kind, OpKind::Binary(Binary::And, _)));
        let tests = |kind| both.iter().flat_map(|both| &both.args).find_map(|&test| operation(test, kind));
        let kept = select.args[2];
        self.func.ty(select.condition()) == oxjit_ir::Ty::BOOL
            && tests(|kind| *kind == OpKind::Compare(Compare::FNe)).is_some_and(|test| test.args[..] == [kept, kept])
            && tests(|kind| *kind == OpKind::Compare(Compare::FEq)).is_some()
    }

    pub(super) fn op(&mut self, op: &Op) {
        use OpKind::*;
        // Those that do not return here are one instruction, after any that it needs first.
        let instruction = match op.kind {
            Unary(unary) => self.unary(op, unary),
            Binary(binary, fast_math) => {
                let [a, b] = [op.lhs(), op.rhs()].map(|value| self.operand(value));
                self.binary(binary, fast_math, self.func.ty(op.result()), &a, &b)
            }
            Compare(compare) => self.compare(op, compare),
            Cast(cast) => self.cast(op, cast),
            Select if let Some(conversion) = self.checked_conversion(op) => conversion,
            Select if self.rarely_replaces_nan(op) => format!("select {}{UNLIKELY}", self.typed_list(&op.args)),
            Select => format!("select {}", self.typed_list(&op.args)),
            Fma => self.intrinsic(op, "fma", ""),
            Unlikely => format!("or {}, false", self.typed(op.condition())),
            Splat => self.splat(op),
            Iota => self.iota(op),
            Shuffle(ref places) => self.shuffle(op, places),
            Reduce(binary) => self.reduce(op, binary),
            Offset => format!("getelementptr i8, {}", self.typed_list(&op.args)),
            Slot(slot) => format!("getelementptr ptr, ptr %slots, i64 {slot}"),
            Symbol(ref name) => self.address_of(name),

            Index { wraps, ref check } => return self.index(op, wraps, check.as_ref()),
            Check(ref site) => return self.check(op, site),
            Read | Write => return self.access(op),
            Allocate { zeroed, slot } => return self.allocate(op, zeroed, slot),
            Stack(bytes) => return self.stack(op, bytes),
            Keep => return,
            Math(function) if self.shared.gpu => return self.approximate(op, function),
            Math(function) => {
                let name = format!("oxjit_{}_f{}", function.name(), self.func.lane(op.result()).bits());
                return self.call_c(op, &name, Effect::Pure);
            }
            Call(callee) => return self.call_function(op, &symbol(callee)),
            Extern(_) if op.calls(&oxjit_ir::routines::IDENTITY) => return self.identity(op),
            Extern(_) if op.calls(&oxjit_ir::routines::PREFETCH) => return self.prefetch(op.args[0]),
            Extern(ref callee) => match callee.symbol() {
                Some(name) => return self.call_c(op, name, callee.effect()),
                None => return self.call_address(op),
            },
            Launch(task) => return self.launch(op, &symbol(task)),
            Kernel(kernel) => return self.queue_kernel(op, kernel),
            Device(ref device) => return self.device(op, device),
            Atomic(atomic) => return self.atomic(op, atomic),
            Poll => return self.poll(op.operand()),
            Scope => {
                self.region(op.body());
                return self.land(op.body(), &self.names_of(&op.results));
            }
            If => return self.branch(op),
            Loop => return self.repeat(op),
            For { rank, schedule } if rank == 1 && runs_in_order(schedule) => return self.repeat(op),

            // LLVM's parser refuses this, which names the operation that a pass left behind.
            Alloc { .. } | Assemble | Field(_) | View(_) | Restride | Load | Store => return self.unlowered(op),
            Map { .. } | Fill { .. } | Library(_) | For { .. } => return self.unlowered(op),
        };
        self.line(format_args!("%{} = {instruction}", op.result()));
    }

    fn unlowered(&mut self, op: &Op) {
        self.line(format_args!("unlowered {}", op.kind));
    }
}

/// Whether a plain loop is all that the schedule still asks for.
fn runs_in_order(schedule: Schedule) -> bool {
    match schedule {
        Schedule::Ordered | Schedule::Independent | Schedule::Epilogue => true,
        // Inside a kernel.
        Schedule::Threads => true,
        Schedule::Requested(_) | Schedule::Tasks | Schedule::Grid | Schedule::Fast { .. } => false,
    }
}
