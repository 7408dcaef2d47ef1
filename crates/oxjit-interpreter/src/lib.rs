//! Runs a module of IR at any stage, gives the bits that its machine code would, and faults where the module breaks the
//! IR's contract. Running a program after each pass so finds the pass that broke it.
//!
//! Memory is real, so arguments are the words that machine code takes, and routines and callbacks are the real ones.
//! Beside it the interpreter keeps what the checks need:
//!
//! | [`FaultKind`] | How it is seen | Module |
//! |---|---|---|
//! | Out of range | A pointer carries the area that it was derived from | `memory` |
//! | Unwritten | A read of unwritten bytes gives poison, which may be computed with and copied, but not relied on | `access` |
//! | Use after free, double release, leak | No memory is reused until the run ends, when the counts must balance | `objects` |
//! | Conflict | Each byte has the times of its last write and read | `conflicts` |
//!
//! It does not see what a routine or foreign code does with the memory that it is given, nor the bounds of memory that
//! only a list, a constant or a raw address leads to. It takes none of the liberties of `fastmath`. No other thread may
//! use the objects of a run while it lasts.

mod access;
mod arithmetic;
mod arrays;
mod c_call;
mod conflicts;
mod external;
mod frame;
mod loops;
mod machine;
mod memory;
mod objects;
mod regions;
mod stop;

pub use stop::{Fault, FaultKind, Stop};

use frame::FrameLayout;
use machine::Machine;
use oxjit_ir::{FuncId, Module, PrimaryMap, Ty};

#[derive(Clone, Debug)]
pub struct Options {
    /// The entry's parameters as the front end gave them. Once arrays have become words, only these say which memory
    /// an argument covers.
    pub params: Vec<Ty>,
    /// Whether the module holds its own references, as it does after `buffers`. If not, the interpreter keeps alive
    /// every object that the module has had.
    pub counts_references: bool,
    /// Whether the elementary functions use fused multiply-add.
    pub fma: bool,
    /// About how many operations a run may do before it gives up.
    pub max_steps: u64,
}

impl Options {
    /// For a module that is as the front end made it.
    pub fn new(module: &Module) -> Options {
        let entry = &module.funcs[Module::ENTRY];
        let params = entry.params().iter().map(|&param| entry.ty(param)).collect();
        Options { params, counts_references: false, fma: true, max_steps: 1 << 27 }
    }
}

/// A module that is ready to run.
pub struct Interpreter {
    module: Module,
    options: Options,
    layouts: PrimaryMap<FuncId, FrameLayout>,
}

impl Interpreter {
    /// The module must pass the verifier. `resolve` gives the addresses of its constants and of the routines that it
    /// calls.
    pub fn new(module: Module, options: Options, resolve: &dyn Fn(&str) -> Option<usize>) -> Interpreter {
        let layouts = module.funcs.values().map(|func| FrameLayout::new(func, resolve)).collect();
        Interpreter { module, options, layouts }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Runs the entry function. An object among the results is a reference that the caller must release. After a
    /// [`Stop::Fault`] the run's memory is never freed, since its counts cannot be trusted.
    ///
    /// # Safety
    /// `args` must be the words of values of the parameters' types, and `results` must have room for the results'.
    /// The addresses that `resolve` gave must be those of what the module takes them for.
    pub unsafe fn run(&self, args: &[u64], results: &mut [u64]) -> Result<(), Box<Stop>> {
        Machine::new(self).run_entry(args, results)
    }
}
