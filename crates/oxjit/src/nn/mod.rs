//! Batch normalisation, on the CPU and on GPUs.
//!
//! [`DeviceBatchNorm`] is the typed interface, in which the number of features is part of the type. The functions of
//! [`batch_norm`] take arrays of any shape, images included. Both run the same code, which is compiled at its first
//! use for each shape.
//!
//! ```
//! use oxjit::nn::{Arr, DeviceBatchNorm, DeviceCpu, SerializedVec};
//!
//! let device = DeviceCpu::<f64>::new()?;
//! let batch = SerializedVec::try_from(vec![1., 2., 6.])?;
//! let [scale, bias, mean, variance] = [2., 1., 0., 1.].map(|value| Arr::from([value]));
//! let (y, saved_mean, _, running_mean, _) = DeviceBatchNorm::<_, _, Arr<f64, 1>, 1>::batch_forward_batch_norm_train(
//!     &device, &batch, &scale, &bias, &mean, &variance, 0.9,
//! )?;
//! assert_eq!(saved_mean[0], 3.);
//! assert!((running_mean[0] - 0.3).abs() < 1e-12 && (y.as_slice()[2] - 3.77746).abs() < 1e-5);
//! # Ok::<(), oxjit::nn::TrainingError>(())
//! ```

pub mod batch_norm;
mod cache;
mod device;
mod error;
mod gpu;
mod host;

pub use device::{DeviceBatchNorm, DeviceCpu, DeviceGpu};
pub use error::{EvaluateError, SizeMismatchError, TrainingError, TypeConvertError};
pub use gpu::{CudaTensor1dPtr, CudaTensor1dPtrView, CudaVec, CudaVecView, MemoryPool};
pub use host::{Arr, ArrView, SerializedVec, SerializedVecView};

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

/// The number type: `f32` or `f64`.
pub trait UnitValue<U>:
    crate::Float
    + Into<f64>
    + From<f32>
    + Add<Output = U>
    + Sub<Output = U>
    + Mul<Output = U>
    + Div<Output = U>
    + Neg<Output = U>
    + AddAssign
    + SubAssign
{
    /// The nearest value of this type.
    fn from_f64(value: f64) -> U;
}

impl UnitValue<f32> for f32 {
    fn from_f64(value: f64) -> f32 {
        value as f32
    }
}

impl UnitValue<f64> for f64 {
    fn from_f64(value: f64) -> f64 {
        value
    }
}

/// Names the type that holds a batch of this sample type.
pub trait BatchDataType {
    /// The batch.
    type Type;
}

/// A batch on its way to the caller's own batch type, which implements `TryFrom` for it.
#[derive(Debug)]
pub struct Converter<B>(pub B);

/// Turns a result into what the caller's batch type converts from.
pub trait IntoConverter {
    /// A [`Converter`] of this type.
    type Converter;

    /// Wraps the batch, without copying it.
    fn into_converter(self) -> Self::Converter;
}
