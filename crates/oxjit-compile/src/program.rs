//! A compiled module.

use crate::cache::cached;
use crate::stages::{self, Snapshot};
use crate::{Failure, Plan, perf_map};
use oxjit_ir::{Diagnostic, Exception, Location, Module, Remark, RemarkKind, Site, Span};
use oxjit_llvm::{ENTRY, Emitted, HostTarget, Linked};
use oxjit_opt::{Report, Target};
use oxjit_runtime::Context;
use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

type Entry = unsafe extern "C" fn(*mut Context, *const u64, *mut u64) -> u32;

/// Machine code, with all that it was made from.
struct Code {
    llvm: String,
    symbols: Vec<(String, usize)>,
    linked: Linked,
}

pub struct Program {
    entry: Entry,
    code: Arc<Code>,
    pub(crate) module: Module,
    sites: Vec<(Arc<Site>, Span)>,
    pub(crate) report: Report,
    pub(crate) snapshots: Vec<Snapshot>,
}

thread_local! {
    /// Signatures that differ only in what the code does not depend on, such as a Python float for a NumPy one,
    /// share their machine code.
    static RECENT: RefCell<Vec<Weak<Code>>> = const { RefCell::new(Vec::new()) };
}
const MAX_RECENT: usize = 256;

/// The crates whose entry points compiled code calls.
const PRECOMPILED: [fn(&str) -> Option<usize>; 5] = [
    crate::offload::address_of,
    oxjit_runtime::symbol_address,
    oxjit_linalg::symbol_address,
    oxjit_random::symbol_address,
    oxjit_sort::symbol_address,
];

fn resolve(name: &str, symbols: &[(String, usize)], fma: bool) -> Option<usize> {
    let constant = symbols.iter().find(|symbol| symbol.0 == name).map(|symbol| symbol.1);
    constant
        .or_else(|| PRECOMPILED.iter().find_map(|address_of| address_of(name)))
        .or_else(|| oxjit_math::symbol_address(name, fma))
}

/// Passes and LLVM recurse as deeply as the program nests.
const STACK_NEEDED: usize = 4 << 20;

pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_NEEDED, 16 * STACK_NEEDED, work)
}

/// Adds the checks of `OXJIT_DEBUG=1` for reads of unwritten memory.
pub fn check_unwritten(module: &mut Module) {
    with_stack(|| oxjit_opt::check_unwritten(module));
}

fn host() -> Result<&'static HostTarget, Box<Diagnostic>> {
    HostTarget::get().map_err(|error| Diagnostic::new("unsupported-target", error.to_string()))
}

impl Program {
    /// `symbols` are the addresses of the module's constant data, which must outlive the program.
    pub fn compile(module: Module, symbols: &[(String, usize)]) -> Result<Program, Box<Diagnostic>> {
        let mut snapshots = Vec::new();
        let program = Program::compile_with(module, symbols, |module, target| {
            stages::optimise(module, target, &|name| resolve(name, symbols, target.fma), &mut snapshots)
        })?;
        Ok(Program { snapshots, ..program })
    }

    pub(crate) fn compile_with(
        mut module: Module,
        symbols: &[(String, usize)],
        optimise: impl FnOnce(&mut Module, Target) -> Result<Report, Box<Diagnostic>>,
    ) -> Result<Program, Box<Diagnostic>> {
        let host = host()?;
        let target = Target { vector_bits: host.vector_bits, fma: host.fma, masked_memory: host.masked_memory };
        with_stack(|| optimise(&mut module, target).and_then(|report| Program::assemble(module, symbols, report)))
    }

    fn assemble(module: Module, symbols: &[(String, usize)], mut report: Report) -> Result<Program, Box<Diagnostic>> {
        let host = host()?;
        let start = Instant::now();
        let Emitted { text, sites } = oxjit_llvm::emit(&module);
        report.timings.push(("emit", start.elapsed()));
        let start = Instant::now();
        let (code, reused) = Code::shared(&module, text, symbols, host).map_err(Diagnostic::internal)?;
        report.timings.push((if reused { "cache" } else { "llvm" }, start.elapsed()));
        // SAFETY: the emitter gives the entry function this signature.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(code.linked.entry()) };
        Ok(Program { entry, code, module, sites, report, snapshots: Vec::new() })
    }

    /// Runs the entry function. An array or list among the results is a reference that the caller must release.
    ///
    /// # Safety
    /// `args` must be the words of values of the parameters' types, and `results` must have room for the results'.
    #[inline]
    pub unsafe fn run(&self, args: &[u64], results: &mut [u64]) -> Result<(), Box<Failure>> {
        if !self.snapshots.is_empty()
            // SAFETY: the caller vouches for the words.
            && let Some(outcome) = unsafe { self.interpret(args, results) }
        {
            return outcome;
        }
        let mut context = Context::new();
        // SAFETY: the caller vouches for the words, and `self` keeps the code alive.
        let status = unsafe { (self.entry)(&mut context, args.as_ptr(), results.as_mut_ptr()) };
        if status == 0 { Ok(()) } else { Err(self.failure(&context)) }
    }

    #[cold]
    fn failure(&self, context: &Context) -> Box<Failure> {
        let Some((site, span)) = self.sites.get(context.site as usize) else {
            return Box::new(Failure { exception: Exception::Interrupt, arguments: Vec::new(), trace: Vec::new() });
        };
        Box::new(Failure::new(site, self.module.sources.trace(*span), context.values.iter().copied()))
    }

    /// The optimised IR.
    pub fn ir(&self) -> String {
        self.module.to_string()
    }

    /// What LLVM was given.
    pub fn llvm(&self) -> &str {
        &self.code.llvm
    }

    pub fn assembly(&self) -> Result<String, Box<Diagnostic>> {
        oxjit_llvm::assembly(self.llvm(), host()?).map_err(Diagnostic::internal)
    }

    /// How long each pass took.
    pub fn timings(&self) -> &[(&'static str, Duration)] {
        &self.report.timings
    }

    /// What the optimiser did, and why it did no more, each with the place and the calls that led there.
    pub fn remarks(&self) -> Vec<(&Remark, Vec<Location>)> {
        self.report.located_remarks(&self.module)
    }

    /// Whether some loop uses threads only if a test at run time passes.
    pub fn may_race(&self) -> bool {
        self.report.remarks.iter().any(|remark| remark.kind == RemarkKind::RaceTested)
    }

    /// The remark on a loop whose test has failed on this thread, since this was last asked.
    pub fn take_race(&self) -> Option<(&Remark, Vec<Location>)> {
        let place = oxjit_runtime::take_race()?;
        let is_there = |remark: &&Remark| remark.kind == RemarkKind::RaceTested && remark.span.number() == place;
        self.report.remarks.iter().find(is_there).map(|remark| (remark, self.module.sources.trace(remark.span)))
    }

    pub fn plan(&self) -> &Plan {
        &self.report.plan
    }
}

impl Code {
    /// The code, and whether it had been compiled before.
    fn shared(
        module: &Module,
        llvm: String,
        symbols: &[(String, usize)],
        host: &HostTarget,
    ) -> Result<(Arc<Code>, bool), oxjit_llvm::Error> {
        let is_same = |code: &Arc<Code>| code.llvm == llvm && code.symbols == symbols;
        // Functions that shared their code would share a name in a profile.
        let is_profiled = perf_map::is_wanted();
        if !is_profiled
            && let Some(code) = RECENT.with_borrow(|recent| recent.iter().filter_map(Weak::upgrade).find(is_same))
        {
            return Ok((code, true));
        }
        let (object, reused) = cached(&llvm, host, || oxjit_llvm::compile_object(&llvm, host))?;
        let linked = oxjit_llvm::link(&object, ENTRY, &|name| resolve(name, symbols, host.fma))?;
        if is_profiled {
            perf_map::record(module, &object, linked.entry());
        }
        let code = Arc::new(Code { llvm, symbols: symbols.to_vec(), linked });
        RECENT.with_borrow_mut(|recent| {
            recent.drain(..recent.len().saturating_sub(MAX_RECENT));
            recent.push(Arc::downgrade(&code));
        });
        Ok((code, reused))
    }
}
