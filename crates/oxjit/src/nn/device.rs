//! The typed interface to batch normalisation, and the two devices that have it.

use super::batch_norm::{Statistics, backward, infer, train};
use super::*;
use crate::{ArrayView, Device, Result};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

/// What is added to every variance.
const EPSILON: f64 = 1e-6;

/// Batch normalisation of `N` features. `U` is the number type, `C` holds a value for each feature, `I` is one sample
/// and `I::Type` a batch of them.
///
/// Below, `r = 1 / sqrt(variance + 1e-6)` and `x̂ = (x - mean) * r`, `dy` is the `loss`, and sums run over the `m` rows
/// of a batch. No method changes an argument. An empty batch is an error.
pub trait DeviceBatchNorm<U, C, I, const N: usize>
where
    U: UnitValue<U>,
    I: BatchDataType + Debug + 'static,
    <I as BatchDataType>::Type: Debug + 'static,
{
    /// `y = scale * x̂ + bias` for one sample, with the given mean and variance.
    fn forward_batch_norm(
        &self,
        input: &I,
        scale: &C,
        bias: &C,
        estimated_mean: &C,
        estimated_variance: &C,
    ) -> Result<I, EvaluateError>;

    /// As [`forward_batch_norm`](Self::forward_batch_norm), giving `(y, mean, r)` for
    /// [`backward_batch_norm`](Self::backward_batch_norm). It estimates nothing.
    fn forward_batch_norm_train(
        &self,
        input: &I,
        scale: &C,
        bias: &C,
        estimated_mean: &C,
        estimated_variance: &C,
    ) -> Result<(I, C, C), EvaluateError>;

    /// [`forward_batch_norm`](Self::forward_batch_norm) for each row.
    fn batch_forward_batch_norm(
        &self,
        input: &I::Type,
        scale: &C,
        bias: &C,
        estimated_mean: &C,
        estimated_variance: &C,
    ) -> Result<I::Type, EvaluateError>;

    /// Normalises with the batch's own mean and biased variance. Gives `(y, mean, r, running_mean, running_variance)`,
    /// where each running value is `momentum * old + (1 - momentum) * new`. The momentum must be between 0 and 1.
    fn batch_forward_batch_norm_train(
        &self,
        input: &I::Type,
        scale: &C,
        bias: &C,
        running_mean: &C,
        running_variance: &C,
        momentum: U,
    ) -> Result<(I::Type, C, C, C, C), TrainingError>;

    /// The gradients `(dx, dscale, dbias)` of [`forward_batch_norm_train`](Self::forward_batch_norm_train), whose mean
    /// and `r` are constants: `(scale * r * dy, dy * x̂, dy)`.
    fn backward_batch_norm(
        &self,
        loss: &I,
        input: &I,
        scale: &C,
        saved_mean: &C,
        saved_inv_variance: &C,
    ) -> Result<(I, C, C), TrainingError>;

    /// The gradients `(dx, dscale, dbias)` of [`batch_forward_batch_norm_train`](Self::batch_forward_batch_norm_train)
    /// on the same batch: `dbias = Σ dy`, `dscale = Σ dy * x̂` and `dx = scale * r * (dy - dbias / m - x̂ * dscale / m)`.
    /// The two batches must have the same number of rows.
    fn batch_backward_batch_norm(
        &self,
        loss: &I::Type,
        input: &I::Type,
        scale: &C,
        saved_mean: &C,
        saved_inv_variance: &C,
    ) -> Result<(I::Type, C, C), TrainingError>;
}

/// Works on the CPU's threads, with [`Arr`] for the values of the features.
#[derive(Clone, Copy, Debug)]
pub struct DeviceCpu<U>(PhantomData<U>);

/// Works on the device of a [`MemoryPool`], with [`CudaTensor1dPtr`] for the values of the features.
#[derive(Clone, Debug)]
pub struct DeviceGpu<U> {
    device: Device,
    unit: PhantomData<U>,
}

impl<U: UnitValue<U>> DeviceCpu<U> {
    /// It holds no state, and this does not fail.
    pub fn new() -> Result<DeviceCpu<U>> {
        Ok(DeviceCpu(PhantomData))
    }

    /// The CPU.
    pub fn device(&self) -> Device {
        Device::cpu()
    }
}

impl<U: UnitValue<U>> DeviceGpu<U> {
    /// For tensors from this pool.
    pub fn new(pool: &Arc<Mutex<MemoryPool>>) -> Result<DeviceGpu<U>> {
        Ok(DeviceGpu { device: MemoryPool::device(pool), unit: PhantomData })
    }

    /// The GPU, or the CPU if that stands in for one.
    pub fn device(&self) -> Device {
        self.device
    }
}

/// A batch, if it is on the device that was asked to work on it.
fn placed<U: UnitValue<U>>(device: Device, batch: Result<ArrayView<U>>) -> Result<ArrayView<U>> {
    let batch = batch?;
    batch.device().ensure_is(device, "the input")?;
    Ok(batch)
}

/// A sample as a batch of one row.
fn as_row<U: UnitValue<U>>(device: Device, sample: Result<ArrayView<U>>) -> Result<ArrayView<U>> {
    placed(device, sample.and_then(|sample| sample.reshape(&[1, sample.shape()[0]])))
}

/// The devices differ only in the types that hold their arrays.
macro_rules! implement {
    ($device:ident, $vector:ident, $vector_view:ident, $batch:ident, $batch_view:ident) => {
        impl<U, I, const N: usize> DeviceBatchNorm<U, $vector<U, N>, I, N> for $device<U>
        where
            U: UnitValue<U>,
            I: BatchDataType + Debug + From<$vector<U, N>> + 'static,
            I::Type: Debug + TryFrom<Converter<$batch<U, $vector<U, N>>>, Error = TypeConvertError> + 'static,
            for<'a> $vector_view<'a, U, N>: From<&'a I>,
            for<'a> $batch_view<'a, U, $vector<U, N>>: TryFrom<&'a I::Type, Error = TypeConvertError>,
        {
            fn forward_batch_norm(
                &self,
                input: &I,
                scale: &$vector<U, N>,
                bias: &$vector<U, N>,
                mean: &$vector<U, N>,
                variance: &$vector<U, N>,
            ) -> Result<I, EvaluateError> {
                self.forward_batch_norm_train(input, scale, bias, mean, variance).map(|results| results.0)
            }

            fn forward_batch_norm_train(
                &self,
                input: &I,
                scale: &$vector<U, N>,
                bias: &$vector<U, N>,
                mean: &$vector<U, N>,
                variance: &$vector<U, N>,
            ) -> Result<(I, $vector<U, N>, $vector<U, N>), EvaluateError> {
                let x = as_row(self.device(), $vector_view::from(input).array())?;
                let [mut y, mean, r] = infer(x, [scale, bias, mean, variance].map(|each| each.0.view()), EPSILON)?;
                y.set_shape(&[N])?;
                Ok(($vector(y).into(), $vector(mean), $vector(r)))
            }

            fn batch_forward_batch_norm(
                &self,
                input: &I::Type,
                scale: &$vector<U, N>,
                bias: &$vector<U, N>,
                mean: &$vector<U, N>,
                variance: &$vector<U, N>,
            ) -> Result<I::Type, EvaluateError> {
                let x = placed(self.device(), $batch_view::<U, $vector<U, N>>::try_from(input)?.array())?;
                let [y, ..] = infer(x, [scale, bias, mean, variance].map(|each| each.0.view()), EPSILON)?;
                Ok($batch::from_array(y).into_converter().try_into()?)
            }

            fn batch_forward_batch_norm_train(
                &self,
                input: &I::Type,
                scale: &$vector<U, N>,
                bias: &$vector<U, N>,
                running_mean: &$vector<U, N>,
                running_variance: &$vector<U, N>,
                momentum: U,
            ) -> Result<(I::Type, $vector<U, N>, $vector<U, N>, $vector<U, N>, $vector<U, N>), TrainingError> {
                let x = placed(self.device(), $batch_view::<U, $vector<U, N>>::try_from(input)?.array())?;
                let vectors = [scale, bias, running_mean, running_variance].map(|each| each.0.view());
                let [y, mean, r, running_mean, running_variance] = train(x, vectors, EPSILON, momentum.into())?;
                let y = $batch::from_array(y).into_converter().try_into()?;
                Ok((y, $vector(mean), $vector(r), $vector(running_mean), $vector(running_variance)))
            }

            fn backward_batch_norm(
                &self,
                loss: &I,
                input: &I,
                scale: &$vector<U, N>,
                mean: &$vector<U, N>,
                r: &$vector<U, N>,
            ) -> Result<(I, $vector<U, N>, $vector<U, N>), TrainingError> {
                let [dy, x] = [loss, input].map(|sample| as_row(self.device(), $vector_view::from(sample).array()));
                let vectors = [scale, mean, r].map(|each| each.0.view());
                let [mut dx, dscale, dbias] = backward(dy?, x?, vectors, Statistics::Given)?;
                dx.set_shape(&[N])?;
                Ok(($vector(dx).into(), $vector(dscale), $vector(dbias)))
            }

            fn batch_backward_batch_norm(
                &self,
                loss: &I::Type,
                input: &I::Type,
                scale: &$vector<U, N>,
                mean: &$vector<U, N>,
                r: &$vector<U, N>,
            ) -> Result<(I::Type, $vector<U, N>, $vector<U, N>), TrainingError> {
                let [dy, x] = [loss, input].map($batch_view::<U, $vector<U, N>>::try_from);
                let [dy, x] = [dy?, x?].map(|batch| placed(self.device(), batch.array()));
                let vectors = [scale, mean, r].map(|each| each.0.view());
                let [dx, dscale, dbias] = backward(dy?, x?, vectors, Statistics::OfBatch)?;
                Ok(($batch::from_array(dx).into_converter().try_into()?, $vector(dscale), $vector(dbias)))
            }
        }
    };
}

implement!(DeviceCpu, Arr, ArrView, SerializedVec, SerializedVecView);
implement!(DeviceGpu, CudaTensor1dPtr, CudaTensor1dPtrView, CudaVec, CudaVecView);
