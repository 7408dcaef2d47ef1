//! For tests: a program that keeps its IR from after each pass, and runs any of those in place of its machine code.

use crate::failure::Failure;
use oxjit_interpreter::{Interpreter, Options, Stop};
use oxjit_ir::{Diagnostic, Exception, Module};
use oxjit_opt::{Report, Target};
use std::cell::{Cell, RefCell};

/// The IR that the front end made, and that each pass which changed it left. Empty unless they were kept.
#[derive(Default)]
pub struct Stages(Vec<Snapshot>);

struct Snapshot {
    pass: &'static str,
    interpreter: Interpreter,
}

/// Which snapshot of which program the thread's calls run.
#[derive(Clone, Copy)]
struct Selection {
    stages: *const Stages,
    index: usize,
}

thread_local! {
    static KEEPS_STAGES: Cell<bool> = const { Cell::new(false) };
    static SELECTION: Cell<Option<Selection>> = const { Cell::new(None) };
    /// The first stop since the selection was made that machine code has no form for.
    static VERDICT: RefCell<Option<Box<Stop>>> = const { RefCell::new(None) };
}

impl Stages {
    /// Optimises a module, and keeps its stages if [`Stages::keeping`] has asked for them.
    pub(crate) fn optimise(
        &mut self,
        module: &mut Module,
        target: Target,
        resolve: &dyn Fn(&str) -> Option<usize>,
    ) -> Result<Report, Box<Diagnostic>> {
        if !KEEPS_STAGES.get() {
            return oxjit_opt::optimise(module, target);
        }
        let mut options = Options { fma: target.fma, ..Options::new(module) };
        let mut keep = |pass: &'static str, module: &Module| {
            options.counts_references |= pass == "buffers";
            self.0.push(Snapshot { pass, interpreter: Interpreter::new(module.clone(), options.clone(), resolve) });
        };
        keep("front end", module);
        oxjit_opt::optimise_observed(module, target, &mut keep)
    }

    /// The programs that `work` compiles on this thread keep their stages.
    pub fn keeping<T>(work: impl FnOnce() -> T) -> T {
        let outer = KEEPS_STAGES.replace(true);
        let result = work();
        KEEPS_STAGES.set(outer);
        result
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each with the name of its pass.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Module)> {
        self.0.iter().map(|snapshot| (snapshot.pass, snapshot.interpreter.module()))
    }

    /// While `work` lasts, this thread's runs of the program interpret one of its stages. The error is
    /// the first [`Stop::Fault`] or [`Stop::Unsupported`] among them.
    pub fn interpreting<T>(&self, index: usize, work: impl FnOnce() -> T) -> Result<T, Box<Stop>> {
        let outer = SELECTION.replace(Some(Selection { stages: self, index }));
        let result = work();
        SELECTION.set(outer);
        VERDICT.take().map_or(Ok(result), Err)
    }

    /// None if no stage is selected.
    ///
    /// # Safety
    /// As for [`crate::Program::run`].
    #[cold]
    pub(crate) unsafe fn interpret(&self, args: &[u64], results: &mut [u64]) -> Option<Result<(), Box<Failure>>> {
        let selection = SELECTION.get().filter(|selection| std::ptr::eq(selection.stages, self))?;
        let interpreter = &self.0.get(selection.index)?.interpreter;
        // SAFETY: the caller vouches for the words, and the addresses are those that the machine code has.
        let outcome = unsafe { interpreter.run(args, results) };
        Some(outcome.map_err(|stop| failure(interpreter.module(), stop)))
    }
}

fn failure(module: &Module, stop: Box<Stop>) -> Box<Failure> {
    let exception = match *stop {
        Stop::Raised { site, span, values } => {
            return Box::new(Failure::new(&site, module.sources.trace(span), values.into_iter()));
        }
        Stop::Interrupted => Exception::Interrupt,
        Stop::Fault(_) | Stop::Unsupported(_) => {
            VERDICT.with_borrow_mut(|verdict| _ = verdict.get_or_insert(stop));
            Exception::Builtin("SystemError")
        }
    };
    Failure::bare(exception)
}
