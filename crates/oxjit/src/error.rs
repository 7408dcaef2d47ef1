//! What can go wrong with arrays and the functions on them.

use oxjit_compile::{Detail, RunError};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an array could not be made, or a function compiled or called.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Shapes that do not agree, or an axis or a position that a shape lacks.
    #[error("{0}")]
    Shape(String),
    /// Any other argument that is not allowed.
    #[error("{0}")]
    Argument(String),
    /// The compiler refused the function.
    #[error("{0}")]
    Compile(String),
    /// Compiled code failed, as when it cannot allocate a result.
    #[error("{0}")]
    Run(String),
    /// The device or its driver failed, or an array is on another device.
    #[error(transparent)]
    Device(#[from] oxjit_cuda::Error),
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Error {
        match error {
            RunError::Device(error) => Error::Device(error),
            RunError::Raised(failure) => match failure.arguments.into_iter().next() {
                Some(Detail::Text(message)) => Error::Run(message),
                _ => Error::Run(format!("compiled code raised {:?}", failure.exception)),
            },
        }
    }
}
