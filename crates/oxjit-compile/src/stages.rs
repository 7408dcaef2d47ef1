//! For tests: a program that keeps its IR from after each pass, and runs any of those in place of its machine code.

use crate::{Failure, Program};
use oxjit_interpreter::{Interpreter, Options, Stop};
use oxjit_ir::{Diagnostic, Exception, Module};
use oxjit_opt::{Report, Target};
use std::cell::{Cell, RefCell};

pub(crate) struct Snapshot {
    pass: &'static str,
    interpreter: Interpreter,
}

/// Which snapshot of which program the thread's calls run.
#[derive(Clone, Copy)]
struct Selection {
    program: *const Program,
    index: usize,
}

thread_local! {
    static KEEPS_STAGES: Cell<bool> = const { Cell::new(false) };
    static SELECTION: Cell<Option<Selection>> = const { Cell::new(None) };
    /// The first stop since the selection was made that machine code has no form for.
    static VERDICT: RefCell<Option<Box<Stop>>> = const { RefCell::new(None) };
}

/// Optimises a module, and gives its snapshots if [`Program::keeping_stages`] has asked for them.
pub(crate) fn optimise(
    module: &mut Module,
    target: Target,
    resolve: &dyn Fn(&str) -> Option<usize>,
    snapshots: &mut Vec<Snapshot>,
) -> Result<Report, Box<Diagnostic>> {
    if !KEEPS_STAGES.get() {
        return oxjit_opt::optimise(module, target);
    }
    let mut options = Options { fma: target.fma, ..Options::new(module) };
    let mut keep = |pass: &'static str, module: &Module| {
        options.counts_references |= pass == "buffers";
        snapshots.push(Snapshot { pass, interpreter: Interpreter::new(module.clone(), options.clone(), resolve) });
    };
    keep("front end", module);
    oxjit_opt::optimise_observed(module, target, &mut keep)
}

impl Program {
    /// The programs that `work` compiles on this thread keep their stages.
    pub fn keeping_stages<T>(work: impl FnOnce() -> T) -> T {
        let outer = KEEPS_STAGES.replace(true);
        let result = work();
        KEEPS_STAGES.set(outer);
        result
    }

    /// The front end and each pass that changed the module, with the module that it left. None unless they were kept.
    pub fn stages(&self) -> impl Iterator<Item = (&'static str, &Module)> {
        self.snapshots.iter().map(|snapshot| (snapshot.pass, snapshot.interpreter.module()))
    }

    /// While `work` lasts, this thread's runs of the program interpret one of its [`Program::stages`]. The error is
    /// the first [`Stop::Fault`] or [`Stop::Unsupported`] among them.
    pub fn at_stage<T>(&self, index: usize, work: impl FnOnce() -> T) -> Result<T, Box<Stop>> {
        let outer = SELECTION.replace(Some(Selection { program: self, index }));
        let result = work();
        SELECTION.set(outer);
        VERDICT.take().map_or(Ok(result), Err)
    }

    /// None if no stage is selected.
    ///
    /// # Safety
    /// As for [`Program::run`].
    #[cold]
    pub(crate) unsafe fn interpret(&self, args: &[u64], results: &mut [u64]) -> Option<Result<(), Box<Failure>>> {
        let selection = SELECTION.get().filter(|selection| std::ptr::eq(selection.program, self))?;
        let interpreter = &self.snapshots.get(selection.index)?.interpreter;
        // SAFETY: the caller vouches for the words, and the addresses are those that the machine code has.
        let outcome = unsafe { interpreter.run(args, results) };
        Some(outcome.map_err(|stop| Box::new(failure(interpreter.module(), stop))))
    }
}

fn failure(module: &Module, stop: Box<Stop>) -> Failure {
    let exception = match *stop {
        Stop::Raised { site, span, values } => {
            return Failure::new(&site, module.sources.trace(span), values.into_iter());
        }
        Stop::Interrupted => Exception::Interrupt,
        Stop::Fault(_) | Stop::Unsupported(_) => {
            VERDICT.with_borrow_mut(|verdict| _ = verdict.get_or_insert(stop));
            Exception::Builtin("SystemError")
        }
    };
    Failure { exception, arguments: Vec::new(), trace: Vec::new() }
}
