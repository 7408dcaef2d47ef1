//! Machine code for the host, linked into this process.

use crate::bundle;
use crate::cache::cached;
use crate::failure::Failure;
use crate::gpu::Symbol;
use crate::perf_map;
use oxjit_ir::{Diagnostic, Exception, Location, Module, Site, Span};
use oxjit_llvm::{DebugObject, ENTRY, Emitted, HostTarget, Linked, Registered};
use oxjit_opt::Report;
use oxjit_runtime::Context;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Instant;

type Entry = unsafe extern "C" fn(*mut Context, *const u64, *mut u64) -> u32;

pub(crate) struct MachineCode {
    entry: Entry,
    image: Arc<Image>,
    sites: Vec<(Arc<Site>, Span)>,
}

/// Linked code, with all that it was made from.
struct Image {
    llvm: String,
    symbols: Vec<Symbol>,
    /// It is dropped before the code is.
    _known_to_debuggers: Vec<Registered>,
    linked: Linked,
}

thread_local! {
    /// Signatures that differ only in what the code does not depend on, such as a Python float for a NumPy one,
    /// share their machine code.
    static RECENT: RefCell<Vec<Weak<Image>>> = const { RefCell::new(Vec::new()) };
}
const MAX_RECENT: usize = 256;
/// Each thread that compiles needs memory of its own, and more would mostly wait for the stages that are not shared.
const MAX_THREADS: usize = 8;

/// The crates whose entry points compiled code calls.
const PRECOMPILED: [fn(&str) -> Option<usize>; 5] = [
    crate::device_calls::address_of,
    oxjit_runtime::symbol_address,
    oxjit_linalg::symbol_address,
    oxjit_random::symbol_address,
    oxjit_sort::symbol_address,
];

pub(crate) fn resolve(name: &str, symbols: &[Symbol], fma: bool) -> Option<usize> {
    let constant = symbols.iter().find(|symbol| symbol.0 == name).map(|symbol| symbol.1);
    constant
        .or_else(|| PRECOMPILED.iter().find_map(|address_of| address_of(name)))
        .or_else(|| oxjit_math::symbol_address(name, fma))
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !matches!(value.trim(), "" | "0"))
}

pub(crate) fn host() -> Result<&'static HostTarget, Box<Diagnostic>> {
    HostTarget::get().map_err(|error| Diagnostic::new("unsupported-target", error.to_string()))
}

impl MachineCode {
    /// Adds its timings to the report.
    pub fn compile(module: &Module, symbols: &[Symbol], report: &mut Report) -> Result<MachineCode, Box<Diagnostic>> {
        let host = host()?;
        let start = Instant::now();
        let mut emitted = oxjit_llvm::emit(module);
        let sites = std::mem::take(&mut emitted.sites);
        report.timings.push(("emit", start.elapsed()));
        let start = Instant::now();
        let (image, reused) = Image::shared(module, emitted, symbols, host).map_err(Diagnostic::internal)?;
        report.timings.push((if reused { "cache" } else { "llvm" }, start.elapsed()));
        // SAFETY: the emitter gives the entry function this signature.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(image.linked.entry()) };
        Ok(MachineCode { entry, image, sites })
    }

    /// `module` is the one that it was compiled from.
    ///
    /// # Safety
    /// `args` must be the words of values of the parameters' types, and `results` must have room for the results'.
    #[inline]
    pub unsafe fn run(&self, module: &Module, args: &[u64], results: &mut [u64]) -> Result<(), Box<Failure>> {
        let mut context = Context::new();
        // SAFETY: the caller vouches for the words, and `self` keeps the code alive.
        let status = unsafe { (self.entry)(&mut context, args.as_ptr(), results.as_mut_ptr()) };
        if status == 0 { Ok(()) } else { Err(self.failure(module, &context)) }
    }

    #[cold]
    fn failure(&self, module: &Module, context: &Context) -> Box<Failure> {
        let Some((site, span)) = self.sites.get(context.site as usize) else {
            return Failure::bare(Exception::Interrupt);
        };
        Box::new(Failure::new(site, module.sources.trace(*span), context.values.iter().copied()))
    }

    pub fn llvm(&self) -> &str {
        &self.image.llvm
    }

    pub fn code_ranges(&self) -> Result<Vec<Range<usize>>, oxjit_llvm::Error> {
        self.image.linked.code_ranges()
    }

    pub fn source_lines(&self, module: &Module) -> Result<SourceLines, Box<Diagnostic>> {
        describe(module, &self.image.linked, host()?)
            .and_then(|objects| lines_of(&objects))
            .map_err(Diagnostic::internal)
    }
}

/// Each run of instructions, with its line and then the calls that it was inlined into.
pub type SourceLines = Vec<(Range<usize>, Vec<Location>)>;

/// Compiles the module again, with debugging information.
fn describe(module: &Module, linked: &Linked, host: &HostTarget) -> Result<Vec<DebugObject>, oxjit_llvm::Error> {
    let (count, described) = (linked.code_ranges()?.len(), oxjit_llvm::emit_with_lines(module));
    let units = described.units_like(&oxjit_llvm::emit(module), count);
    let compile = || oxjit_llvm::compile_objects(&units, host).map(|objects| bundle::join(&objects));
    linked.described_by(&bundle::split(&cached(&described.text, (host, count), compile)?.0))
}

fn lines_of(objects: &[DebugObject]) -> Result<SourceLines, oxjit_llvm::Error> {
    let lines: Option<Vec<_>> = objects.iter().map(DebugObject::lines).collect();
    Ok(lines.ok_or_else(|| oxjit_llvm::Error::CodeGeneration("the line table cannot be read".to_owned()))?.concat())
}

impl Image {
    /// The image, and whether it had been compiled before.
    fn shared(
        module: &Module,
        emitted: Emitted,
        symbols: &[Symbol],
        host: &HostTarget,
    ) -> Result<(Arc<Image>, bool), oxjit_llvm::Error> {
        let is_same = |image: &Arc<Image>| image.llvm == emitted.text && image.symbols == symbols;
        // Functions that shared their code would share a name in a profile.
        let (is_profiled, has_lines) =
            (is_set("OXJIT_PERF_MAP"), is_set("OXJIT_DEBUGINFO") || is_set("NUMBA_DEBUGINFO"));
        if !is_profiled
            && !has_lines
            && let Some(image) = RECENT.with_borrow(|recent| recent.iter().filter_map(Weak::upgrade).find(is_same))
        {
            return Ok((image, true));
        }
        let compile = || {
            // A profile finds each function by its distance from the entry, which holds only within an object.
            let threads = if is_profiled { 1 } else { oxjit_runtime::thread_count().min(MAX_THREADS) };
            oxjit_llvm::compile_objects(&emitted.units(threads), host).map(|objects| bundle::join(&objects))
        };
        let (bundled, reused) = cached(&emitted.text, (host, is_profiled), compile)?;
        let objects = bundle::split(&bundled);
        let linked = oxjit_llvm::link(&objects, ENTRY, &|name| resolve(name, symbols, host.fma))?;
        let described = if has_lines { describe(module, &linked, host)? } else { Vec::new() };
        if is_profiled && has_lines {
            perf_map::record_lines(&lines_of(&described)?);
        } else if is_profiled && let [object] = objects[..] {
            perf_map::record_functions(module, object, linked.entry());
        }
        let _known_to_debuggers = described.into_iter().filter_map(DebugObject::placed).map(Registered::new).collect();
        let image = Arc::new(Image { llvm: emitted.text, symbols: symbols.to_vec(), _known_to_debuggers, linked });
        RECENT.with_borrow_mut(|recent| {
            recent.drain(..recent.len().saturating_sub(MAX_RECENT));
            recent.push(Arc::downgrade(&image));
        });
        Ok((image, reused))
    }
}
