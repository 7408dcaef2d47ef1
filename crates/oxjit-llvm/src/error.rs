//! What can go wrong in this crate.

use std::ffi::{CStr, c_char};
use std::fmt;

use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The processor that was asked for is unknown, or cannot be used here.
    Target(String),
    /// The text is not a valid LLVM module.
    InvalidModule(String),
    /// LLVM could not make machine code of a valid module.
    CodeGeneration(String),
    /// The object could not be loaded into this process.
    Link(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Target(message) => f.write_str(message),
            Self::InvalidModule(message) => write!(f, "invalid LLVM module: {message}"),
            Self::CodeGeneration(message) => write!(f, "LLVM could not generate code: {message}"),
            Self::Link(message) => write!(f, "cannot load compiled code: {message}"),
        }
    }
}

impl std::error::Error for Error {}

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
