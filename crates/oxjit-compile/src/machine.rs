//! Machine code for the host, linked into this process.

use crate::bundle;
use crate::cache::cached;
use crate::failure::Failure;
use crate::gpu::Symbol;
use crate::perf_map;
use oxjit_ir::{Diagnostic, Exception, Module, Site, Span};
use oxjit_llvm::{ENTRY, Emitted, HostTarget, Linked};
use oxjit_opt::Report;
use oxjit_runtime::Context;
use std::cell::RefCell;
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
        let is_profiled = perf_map::is_wanted();
        if !is_profiled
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
        if is_profiled && let [object] = objects[..] {
            perf_map::record(module, object, linked.entry());
        }
        let image = Arc::new(Image { llvm: emitted.text, symbols: symbols.to_vec(), linked });
        RECENT.with_borrow_mut(|recent| {
            recent.drain(..recent.len().saturating_sub(MAX_RECENT));
            recent.push(Arc::downgrade(&image));
        });
        Ok((image, reused))
    }
}
