//! What can go wrong in this crate.

use std::ffi::{CStr, c_char};

use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The processor that was asked for is unknown, or cannot be used here.
    #[error("{0}")]
    Target(String),
    /// The text is not a valid LLVM module.
    #[error("invalid LLVM module: {0}")]
    InvalidModule(String),
    /// LLVM could not make machine code of a valid module.
    #[error("LLVM could not generate code: {0}")]
    CodeGeneration(String),
    /// The object could not be loaded into this process.
    #[error("cannot load compiled code: {0}")]
    Link(String),
}

/// Turns what an LLVM call returned into a result.
///
/// # Safety
/// `error` must be null, or an error that is the caller's to consume.
pub(crate) unsafe fn checked(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: getting the message consumes the error, and makes the message ours.
    Err(unsafe { take_message(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage) })
}

/// # Safety
/// `message` must be a C string that is the caller's to pass to `dispose`.
pub(crate) unsafe fn take_message(message: *mut c_char, dispose: unsafe extern "C" fn(*mut c_char)) -> String {
    // SAFETY: the text is copied before it is disposed of.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().trim_end().to_owned();
        dispose(message);
        text
    }
}
