//! LLVM text that a library has emitted.

use oxjit_llvm::{Error, HostTarget};

pub fn verify_foreign(llvm_text: &str) -> Result<(), Error> {
    oxjit_llvm::verify(llvm_text, HostTarget::get()?)
}

/// The address of `entry`, which stays valid as long as the process.
pub fn link_foreign(llvm_text: &str, entry: &str, resolve: &dyn Fn(&str) -> Option<usize>) -> Result<usize, Error> {
    let object = oxjit_llvm::compile_object(llvm_text, HostTarget::get()?)?;
    Ok(std::mem::ManuallyDrop::new(oxjit_llvm::link(&[&object], entry, resolve)?).entry())
}
