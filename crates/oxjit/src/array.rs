//! Typed arrays on a device.

use crate::shape::{Shape, checked_size, ensure_holds};
use crate::{Device, Element, Error, Result};
use oxjit_compile::{RunError, Storage};
use oxjit_cuda::Memory;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

/// An array in row-major order, which owns its memory on the CPU or on a GPU.
///
/// ```
/// use oxjit::{Array, Device};
///
/// let mut table = Array::from_slice(Device::current()?, &[2, 3], &[1, 2, 3, 4, 5, 6])?;
/// table.copy_from_slice(&[6, 5, 4, 3, 2, 1])?;
/// assert_eq!((table.shape(), table.to_vec()?), (&[2, 3][..], vec![6, 5, 4, 3, 2, 1]));
/// # Ok::<(), oxjit::Error>(())
/// ```
pub struct Array<T> {
    shape: Shape,
    elements: Elements<T>,
}

enum Elements<T> {
    Vec(Vec<T>),
    /// Nothing else refers to this memory, and the stream has initialised it or will before any later work.
    Owned {
        address: u64,
        storage: Storage,
    },
}

/// A borrowed array in row-major order: of an [`Array`], or of a slice.
#[derive(Clone, Debug)]
pub struct ArrayView<'a, T> {
    pub(crate) device: Device,
    pub(crate) address: u64,
    shape: Shape,
    borrowed: PhantomData<&'a [T]>,
}

impl<T: Element> Array<T> {
    /// An array of zeros, or of `false`.
    pub fn zeros(device: Device, shape: &[usize]) -> Result<Array<T>> {
        let count = checked_size(shape)?;
        if !device.is_gpu() {
            return Array::from_vec(shape, zeroed(count)?);
        }
        Array::on_gpu(device, shape, |memory| memory.fill(0, &device.default_stream()))
    }

    /// Copies the values to a device.
    pub fn from_slice(device: Device, shape: &[usize], values: &[T]) -> Result<Array<T>> {
        ensure_holds(shape, values.len())?;
        if !device.is_gpu() {
            return Array::from_vec(shape, values.to_vec());
        }
        Array::on_gpu(device, shape, |memory| memory.write(0, bytes_of(values), &device.default_stream()))
    }

    /// An array on the CPU that takes over the vector's memory.
    pub fn from_vec(shape: &[usize], values: Vec<T>) -> Result<Array<T>> {
        ensure_holds(shape, values.len()).map(|()| Array { shape: shape.into(), elements: Elements::Vec(values) })
    }

    /// An array on the CPU with one axis.
    pub(crate) fn flat(values: Vec<T>) -> Array<T> {
        Array { shape: [values.len()][..].into(), elements: Elements::Vec(values) }
    }

    fn on_gpu(device: Device, shape: &[usize], fill: impl FnOnce(&Memory) -> oxjit_cuda::Result<()>) -> Result<Self> {
        let memory = Memory::new(checked_size(shape)? * size_of::<T>(), &device.default_stream())?;
        fill(&memory)?;
        let elements = Elements::Owned { address: memory.address(), storage: Storage::Gpu(Arc::new(memory)) };
        Ok(Array { shape: shape.into(), elements })
    }

    /// # Safety
    /// The address must be that of this many initialised elements in the storage, to which nothing else refers.
    pub(crate) unsafe fn adopt(shape: Shape, address: u64, storage: Storage) -> Array<T> {
        Array { shape, elements: Elements::Owned { address, storage } }
    }

    fn gpu_memory(&self) -> Option<&Memory> {
        if let Elements::Owned { storage: Storage::Gpu(memory), .. } = &self.elements { Some(memory) } else { None }
    }

    /// The device whose memory holds it.
    pub fn device(&self) -> Device {
        self.gpu_memory().map_or_else(Device::cpu, Memory::device)
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Gives the same elements another shape of the same size.
    pub fn set_shape(&mut self, shape: &[usize]) -> Result<()> {
        ensure_holds(shape, self.size()).map(|()| self.shape = shape.into())
    }

    /// Borrows the whole array.
    pub fn view(&self) -> ArrayView<'_, T> {
        let address = match &self.elements {
            Elements::Vec(values) => values.as_ptr().expose_provenance() as u64,
            Elements::Owned { address, .. } => *address,
        };
        ArrayView { device: self.device(), address, shape: self.shape.clone(), borrowed: PhantomData }
    }

    /// The elements, unless they are on a GPU.
    pub fn as_slice(&self) -> Option<&[T]> {
        match &self.elements {
            Elements::Vec(values) => Some(values),
            Elements::Owned { storage: Storage::Gpu(_), .. } => None,
            // SAFETY: the storage holds these elements, aligned, for as long as `self` is borrowed.
            Elements::Owned { address, .. } => unsafe {
                Some(std::slice::from_raw_parts(with_exposed_provenance(*address as usize), self.size()))
            },
        }
    }

    /// The elements, unless they are on a GPU.
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        let size = self.size();
        match &mut self.elements {
            Elements::Vec(values) => Some(values),
            Elements::Owned { storage: Storage::Gpu(_), .. } => None,
            // SAFETY: as in `as_slice`, and nothing else refers to the storage.
            Elements::Owned { address, .. } => unsafe {
                Some(std::slice::from_raw_parts_mut(with_exposed_provenance_mut(*address as usize), size))
            },
        }
    }

    /// Copies the elements to the host, after the work that computes them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let Some(memory) = self.gpu_memory() else { return Ok(self.as_slice().unwrap_or_default().to_vec()) };
        let mut values = zeroed::<T>(self.size())?;
        // SAFETY: these are the vector's own bytes, and the device holds valid elements to put in them.
        let bytes = unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(&*values)) };
        memory.read(0, bytes, &memory.device().default_stream()).map_err(RunError::from)?;
        Ok(values)
    }

    /// A copy on the same device or on another.
    pub fn to_device(&self, device: Device) -> Result<Array<T>> {
        match self.gpu_memory() {
            None => Array::from_slice(device, &self.shape, self.as_slice().unwrap_or_default()),
            Some(own) if own.device() == device => {
                Array::on_gpu(device, &self.shape, |memory| memory.copy_from(own, &device.default_stream()))
            }
            Some(_) if device.is_gpu() => Array::from_slice(device, &self.shape, &self.to_vec()?),
            Some(_) => Array::from_vec(&self.shape, self.to_vec()?),
        }
    }

    /// Replaces every element.
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
        ensure_holds(&self.shape, values.len())?;
        if let Some(memory) = self.gpu_memory() {
            memory.write(0, bytes_of(values), &memory.device().default_stream())?;
        } else if let Some(own) = self.as_mut_slice() {
            own.copy_from_slice(values);
        }
        Ok(())
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Array({} {:?} on {})", T::DTYPE, self.shape(), self.device())
    }
}

impl<'a, T: Element> ArrayView<'a, T> {
    /// Views a slice as an array on the CPU.
    pub fn from_slice(shape: &[usize], values: &'a [T]) -> Result<ArrayView<'a, T>> {
        ensure_holds(shape, values.len())?;
        // SAFETY: the slice has this many elements, and is borrowed for as long as the view lives.
        unsafe { Self::from_address(Device::cpu(), shape, values.as_ptr().expose_provenance() as u64) }
    }

    /// Views memory that another library owns.
    ///
    /// # Safety
    /// The address must be that of aligned, initialised elements that the device can read. They must stay unchanged
    /// while the view lives, and until the device's default stream has done the work that was given the view.
    pub unsafe fn from_address(device: Device, shape: &[usize], address: u64) -> Result<ArrayView<'a, T>> {
        checked_size(shape).map(|_| ArrayView { device, address, shape: shape.into(), borrowed: PhantomData })
    }

    /// The device whose memory holds it.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The same elements in another shape of the same size.
    pub fn reshape(&self, shape: &[usize]) -> Result<ArrayView<'a, T>> {
        ensure_holds(shape, self.shape.iter().product()).map(|()| ArrayView { shape: shape.into(), ..*self })
    }
}

pub(crate) fn zeroed<T: Element>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| Error::Run(format!("cannot allocate {count} of {}", T::DTYPE)))?;
    values.resize(count, T::default());
    Ok(values)
}

fn bytes_of<T: Element>(values: &[T]) -> &[u8] {
    // SAFETY: an element has no padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}
