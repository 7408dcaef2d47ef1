//! Addresses that C can call.

use crate::cache::cached;
use oxjit_ir::{DType, Diagnostic};
use oxjit_llvm::{C_HANDLER, ENTRY, HostTarget, Linked};

/// A C function of real scalars, which lasts until this is dropped.
pub struct CEntry(Linked);

impl CEntry {
    /// Each call becomes `handler(data, a word for each argument, a zeroed word for the result)`.
    pub fn new<T>(
        params: &[DType],
        result: Option<DType>,
        handler: unsafe extern "C" fn(&T, *const u64, *mut u64),
        data: &'static T,
    ) -> Result<CEntry, Box<Diagnostic>> {
        let host = HostTarget::get().map_err(Diagnostic::internal)?;
        let text = oxjit_llvm::emit_c_entry(params, result);
        let addresses = [handler as usize, std::ptr::from_ref(data).expose_provenance()];
        let resolve = |name: &str| Some(addresses[C_HANDLER.iter().position(|symbol| *symbol == name)?]);
        cached(&text, host, || oxjit_llvm::compile_object(&text, host))
            .and_then(|(object, _)| oxjit_llvm::link(&[&object], ENTRY, &resolve))
            .map(CEntry)
            .map_err(Diagnostic::internal)
    }

    pub fn address(&self) -> usize {
        self.0.entry()
    }
}
