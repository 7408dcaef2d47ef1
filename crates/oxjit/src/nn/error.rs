//! The errors of [`DeviceBatchNorm`](super::DeviceBatchNorm).

use crate::Error;
use std::array::TryFromSliceError;

/// Lengths or shapes that do not agree.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SizeMismatchError(pub String);

/// A batch that cannot be turned into another batch type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TypeConvertError(pub String);

impl From<SizeMismatchError> for TypeConvertError {
    fn from(error: SizeMismatchError) -> TypeConvertError {
        TypeConvertError(error.0)
    }
}

/// Why a pass that learns nothing failed. An empty batch is an `InvalidStateError`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EvaluateError {
    /// The device or its driver failed, or an argument is on another device.
    #[error(transparent)]
    CudaError(crate::DeviceError),
    /// For implementations that call cuBLAS. This crate's do not.
    #[error("{0}")]
    CublasError(String),
    /// For implementations that call cuDNN. This crate's do not.
    #[error("{0}")]
    CudnnError(String),
    /// For implementations that call the CUDA runtime. This crate's do not.
    #[error("{0}")]
    CudaRuntimeError(String),
    /// Lengths or batch sizes do not agree.
    #[error(transparent)]
    SizeMismatchError(#[from] SizeMismatchError),
    /// The work cannot be done, as when memory runs out.
    #[error("{0}")]
    InvalidStateError(String),
    /// A number does not fit its type.
    #[error("{0}")]
    TypeCastError(String),
    /// A batch could not be converted.
    #[error(transparent)]
    TypeConvertError(#[from] TypeConvertError),
    /// A slice has the wrong length.
    #[error(transparent)]
    TryFromSliceError(#[from] TryFromSliceError),
}

/// Why a step of training failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrainingError {
    /// The device or its driver failed, or an argument is on another device.
    #[error(transparent)]
    CudaError(crate::DeviceError),
    /// For implementations that call cuBLAS. This crate's do not.
    #[error("{0}")]
    CublasError(String),
    /// For implementations that call cuDNN. This crate's do not.
    #[error("{0}")]
    CudnnError(String),
    /// For implementations that call the CUDA runtime. This crate's do not.
    #[error("{0}")]
    CudaRuntimeError(String),
    /// Lengths or batch sizes do not agree.
    #[error(transparent)]
    SizeMismatchError(#[from] SizeMismatchError),
    /// The work cannot be done, as when memory runs out.
    #[error("{0}")]
    InvalidStateError(String),
    /// A number does not fit its type.
    #[error("{0}")]
    TypeCastError(String),
    /// A batch could not be converted.
    #[error(transparent)]
    TypeConvertError(#[from] TypeConvertError),
    /// A slice has the wrong length.
    #[error(transparent)]
    TryFromSliceError(#[from] TryFromSliceError),
    /// A forward pass failed.
    #[error(transparent)]
    EvaluateError(#[from] EvaluateError),
    /// The batch is empty, or the momentum is not between 0 and 1.
    #[error("{0}")]
    InvalidInputError(String),
    /// For implementations that limit the size of a batch.
    #[error("an input of size {0} is too large")]
    ToLargeInput(f64),
    /// For implementations whose threads can fail.
    #[error("{0}")]
    ThreadError(String),
    /// For implementations that need the only reference to a value.
    #[error("{0}")]
    ReferenceCountError(String),
    /// For implementations that lack a method.
    #[error("{0}")]
    UnsupportedOperationError(String),
}

impl From<Error> for EvaluateError {
    fn from(error: Error) -> EvaluateError {
        match error {
            Error::Device(error) => EvaluateError::CudaError(error),
            Error::Shape(message) => SizeMismatchError(message).into(),
            Error::Argument(message) => EvaluateError::InvalidStateError(message),
            Error::Compile(message) | Error::Run(message) => EvaluateError::InvalidStateError(message),
        }
    }
}

impl From<Error> for TrainingError {
    fn from(error: Error) -> TrainingError {
        match error {
            Error::Device(error) => TrainingError::CudaError(error),
            Error::Shape(message) => SizeMismatchError(message).into(),
            Error::Argument(message) => TrainingError::InvalidInputError(message),
            Error::Compile(message) | Error::Run(message) => TrainingError::InvalidStateError(message),
        }
    }
}
