//! Samples and batches in a device's memory.

use super::{BatchDataType, Converter, IntoConverter, TypeConvertError, UnitValue};
use crate::array::zeroed;
use crate::shape::checked_size;
use crate::{Array, ArrayView, Device, Result};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

/// Names the device from whose pool tensors take their memory.
#[derive(Debug)]
pub struct MemoryPool {
    device: Device,
}

impl MemoryPool {
    /// That of [`Device::current`]: a GPU if there is one, and else the CPU in its place.
    pub fn new() -> Result<MemoryPool> {
        Ok(MemoryPool::on(Device::current()?))
    }

    /// That of a chosen device.
    pub fn on(device: Device) -> MemoryPool {
        MemoryPool { device }
    }

    pub(super) fn device(pool: &Mutex<MemoryPool>) -> Device {
        pool.lock().unwrap_or_else(PoisonError::into_inner).device
    }
}

/// `N` numbers on a device: one sample, or a value for each feature.
#[derive(Debug)]
pub struct CudaTensor1dPtr<U: UnitValue<U>, const N: usize>(pub(super) Array<U>);

/// A borrowed [`CudaTensor1dPtr`].
#[derive(Clone, Debug)]
pub struct CudaTensor1dPtrView<'a, U, const N: usize>(ArrayView<'a, U>);

/// A batch of samples `T` on a device, row after row in one buffer.
#[derive(Debug)]
pub struct CudaVec<U: UnitValue<U>, T>(Array<U>, PhantomData<T>);

/// A borrowed [`CudaVec`].
#[derive(Debug)]
pub struct CudaVecView<'a, U, T>(ArrayView<'a, U>, PhantomData<T>);

fn initialised<U: UnitValue<U>>(
    shape: &[usize],
    pool: &Mutex<MemoryPool>,
    next: impl FnMut() -> U,
) -> Result<Array<U>> {
    let mut values = zeroed(checked_size(shape)?)?;
    values.fill_with(next);
    Array::from_slice(MemoryPool::device(pool), shape, &values)
}

impl<U: UnitValue<U>, const N: usize> CudaTensor1dPtr<U, N> {
    /// All zeros.
    pub fn new(pool: &Arc<Mutex<MemoryPool>>) -> Result<Self> {
        Array::zeros(MemoryPool::device(pool), &[N]).map(Self)
    }

    /// Calls `next` for each element in turn.
    pub fn with_initializer(pool: &Arc<Mutex<MemoryPool>>, next: impl FnMut() -> U) -> Result<Self> {
        initialised(&[N], pool, next).map(Self)
    }

    /// Replaces all `N` elements.
    pub fn memcpy(&mut self, values: &[U]) -> Result<()> {
        self.0.copy_from_slice(values)
    }

    /// Copies the elements to the host.
    pub fn read_to_vec(&self) -> Result<Vec<U>> {
        self.0.to_vec()
    }
}

impl<U: UnitValue<U>, const N: usize> BatchDataType for CudaTensor1dPtr<U, N> {
    type Type = CudaVec<U, CudaTensor1dPtr<U, N>>;
}

impl<'a, U, const N: usize> CudaTensor1dPtrView<'a, U, N> {
    pub(super) fn array(self) -> Result<ArrayView<'a, U>> {
        Ok(self.0)
    }
}

impl<'a, U: UnitValue<U>, const N: usize> From<&'a CudaTensor1dPtr<U, N>> for CudaTensor1dPtrView<'a, U, N> {
    fn from(tensor: &'a CudaTensor1dPtr<U, N>) -> Self {
        CudaTensor1dPtrView(tensor.0.view())
    }
}

impl<U: UnitValue<U>, const N: usize> CudaVec<U, CudaTensor1dPtr<U, N>> {
    /// This many rows of zeros.
    pub fn new(rows: usize, pool: &Arc<Mutex<MemoryPool>>) -> Result<Self> {
        Array::zeros(MemoryPool::device(pool), &[rows, N]).map(Self::from_array)
    }

    /// Calls `next` for each element in turn, row after row.
    pub fn with_initializer(rows: usize, pool: &Arc<Mutex<MemoryPool>>, next: impl FnMut() -> U) -> Result<Self> {
        initialised(&[rows, N], pool, next).map(Self::from_array)
    }

    /// Of an array of the shape `[rows, N]`.
    pub(super) fn from_array(values: Array<U>) -> Self {
        CudaVec(values, PhantomData)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.shape()[0]
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Replaces all the elements, row after row.
    pub fn memcpy(&mut self, values: &[U]) -> Result<()> {
        self.0.copy_from_slice(values)
    }

    /// Copies the elements to the host, row after row.
    pub fn read_to_vec(&self) -> Result<Vec<U>> {
        self.0.to_vec()
    }
}

impl<U: UnitValue<U>, T> IntoConverter for CudaVec<U, T> {
    type Converter = Converter<Self>;

    fn into_converter(self) -> Converter<Self> {
        Converter(self)
    }
}

impl<U: UnitValue<U>, T> TryFrom<Converter<Self>> for CudaVec<U, T> {
    type Error = TypeConvertError;

    fn try_from(converter: Converter<Self>) -> Result<Self, TypeConvertError> {
        Ok(converter.0)
    }
}

impl<'a, U, T> CudaVecView<'a, U, T> {
    pub(super) fn array(self) -> Result<ArrayView<'a, U>> {
        Ok(self.0)
    }
}

impl<'a, U: UnitValue<U>, T> TryFrom<&'a CudaVec<U, T>> for CudaVecView<'a, U, T> {
    type Error = TypeConvertError;

    fn try_from(batch: &'a CudaVec<U, T>) -> Result<Self, TypeConvertError> {
        Ok(CudaVecView(batch.0.view(), PhantomData))
    }
}
