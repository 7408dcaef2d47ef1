//! An array as its lanes: the vectors along its last axis, which may have any stride and alignment.

use crate::element::Real;
use oxjit_runtime::{ArrayFields, with_widest_vectors};
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub struct Array<'a, T> {
    data: *mut u8,
    shape: &'a [isize],
    strides: &'a [isize],
    element: PhantomData<T>,
}

impl<'a, T: Copy> Array<'a, T> {
    /// # Safety
    /// `fields` must describe an array of `T` in `ndim` dimensions that outlives the result and its lanes. It must be
    /// writable if a lane is changed.
    pub unsafe fn new(fields: *const ArrayFields, ndim: usize) -> Self {
        // SAFETY: the caller vouches for the fields.
        let (data, (shape, strides)) = unsafe { ((*fields).data, ArrayFields::geometry(fields, ndim)) };
        Self { data, shape, strides, element: PhantomData }
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product::<isize>() as usize
    }

    /// The lanes in C order. An empty array has none, and an array of no dimensions has one.
    pub fn lanes(self) -> impl Iterator<Item = Lane<T>> + 'a
    where
        T: 'a,
    {
        let outer = self.shape.len().saturating_sub(1);
        let (len, stride) = self.shape.last().map_or((1, 0), |&len| (len as usize, self.strides[outer]));
        let count = if len == 0 { 0 } else { self.shape[..outer].iter().product() };
        (0..count).map(move |mut position| {
            let mut data = self.data;
            for axis in (1..outer).rev() {
                data = data.wrapping_offset(position % self.shape[axis] * self.strides[axis]);
                position /= self.shape[axis];
            }
            data = data.wrapping_offset(position * self.strides.first().unwrap_or(&0));
            Lane { data, len, stride, element: PhantomData }
        })
    }

    /// All the elements as one lane, if they are contiguous and in C order.
    pub fn joined(self) -> Option<Lane<T>> {
        let stride = size_of::<T>() as isize;
        let follows = |step: isize, (&extent, &own): (&isize, &isize)| (own == step).then(|| step.wrapping_mul(extent));
        self.shape.iter().zip(self.strides).rev().try_fold(stride, follows)?;
        Some(Lane { data: self.data, len: self.size(), stride, element: PhantomData })
    }

    /// The elements as a slice, which the caller must have to itself.
    ///
    /// # Safety
    /// The array must be aligned, writable and in C order.
    pub unsafe fn as_slice(self) -> &'a mut [T] {
        if self.size() == 0 {
            return &mut [];
        }
        // SAFETY: the caller vouches for the layout.
        unsafe { std::slice::from_raw_parts_mut(self.data.cast(), self.size()) }
    }
}

impl<T: Real> Array<'_, T> {
    /// Writes the code of each element, and gives how many are not NaN. Those have the lowest codes.
    #[inline(always)]
    pub fn encode_into(self, codes: &mut [T::Code]) -> usize {
        let mut numbers = 0;
        for (at, lane) in self.lanes().enumerate() {
            let count = |numbers, element: T| (element.encode(), numbers + usize::from(!element.to_f64().is_nan()));
            numbers = lane.scan_into(&mut codes[at * lane.len..][..lane.len], numbers, count);
        }
        numbers
    }
}

#[derive(Clone, Copy)]
pub struct Lane<T> {
    data: *mut u8,
    len: usize,
    stride: isize,
    element: PhantomData<T>,
}

impl<T: Copy> Lane<T> {
    pub fn len(self) -> usize {
        self.len
    }

    fn address(self, at: usize) -> *mut T {
        assert!(at < self.len);
        self.data.wrapping_offset(at as isize * self.stride).cast()
    }

    pub fn get(self, at: usize) -> T {
        // SAFETY: the address is an element's, and `Array::new` was promised that it is alive.
        unsafe { self.address(at).read_unaligned() }
    }

    pub fn set(self, at: usize, element: T) {
        // SAFETY: the address is an element's, and `Array::new` was promised that it is alive and writable.
        unsafe { self.address(at).write_unaligned(element) }
    }

    pub fn iter(self) -> impl Iterator<Item = T> {
        (0..self.len).map(move |at| self.get(at))
    }

    /// Writes something for each element, and carries a summary along. Vectors do that if the lane is contiguous.
    #[inline(always)]
    pub fn scan_into<U, S: Copy>(self, out: &mut [U], mut summary: S, step: impl Fn(S, T) -> (U, S)) -> S {
        let out = &mut out[..self.len];
        if self.stride != size_of::<T>() as isize {
            out.iter_mut().zip(self.iter()).for_each(|(slot, element)| (*slot, summary) = step(summary, element));
            return summary;
        }
        with_widest_vectors(
            #[inline(always)]
            move || {
                for (at, slot) in out.iter_mut().enumerate() {
                    // SAFETY: the address is an element's, as in `get`.
                    (*slot, summary) = step(summary, unsafe { self.data.cast::<T>().add(at).read_unaligned() });
                }
                summary
            },
        )
    }
}

impl<T: Real> Lane<T> {
    /// The lane's memory as integers, if it is contiguous and aligned.
    pub fn as_codes(&mut self) -> Option<&mut [T::Code]> {
        let start = self.data.cast::<T::Code>();
        let fits = self.stride == size_of::<T::Code>() as isize && start.is_aligned();
        // SAFETY: a code is plain data of the element's size, and the lane is writable.
        fits.then(|| unsafe { std::slice::from_raw_parts_mut(start, self.len) })
    }
}

/// Replaces each item, in vectors.
#[inline(always)]
pub fn replace_each<T: Copy>(items: &mut [T], replacement: impl Fn(usize, T) -> T) {
    with_widest_vectors(
        #[inline(always)]
        move || {
            for (at, item) in items.iter_mut().enumerate() {
                *item = replacement(at, *item);
            }
        },
    );
}
