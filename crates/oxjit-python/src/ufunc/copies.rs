//! Runs a generalised ufunc's kernel on counted copies of its operands, for a kernel that may keep them.
//!
//! NumPy gives an inner loop only addresses, often of temporaries that it frees when the call ends. So nothing could
//! keep the operands themselves alive.

use super::generalised::{self, Core, data_params};
use super::kernel::{Binding, Stop};
use super::operand::{Operand, copy};
use crate::dispatch::compiled::Compiled;
use oxjit_front::Type;
use oxjit_ir::Layout;
use oxjit_runtime::{Object, oxjit_allocate, oxjit_release};
use pyo3::exceptions::PyMemoryError;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance, with_exposed_provenance_mut};

/// A contiguous copy of one outer element of an operand. It holds one reference to its memory.
struct CountedCopy {
    original: Core,
    copy: Core,
}

impl Drop for CountedCopy {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { oxjit_release(with_exposed_provenance_mut(self.copy.owner)) }
    }
}

impl CountedCopy {
    /// # Safety
    /// The elements of `original`, at its first outer element, must be readable for as long as this lives.
    unsafe fn of<'a>(original: Core, layout: Layout) -> Result<CountedCopy, Stop<'a>> {
        let mut strides = original.strides.clone();
        let mut bytes = original.outer.size() as isize;
        for step in 0..strides.len() {
            let axis = if layout == Layout::F { step } else { strides.len() - 1 - step };
            strides[axis] = bytes;
            bytes = bytes.saturating_mul(original.shape[axis]);
        }
        let mut owner = null_mut();
        // SAFETY: the slot is ours and empty.
        if unsafe { oxjit_allocate(&mut owner, bytes as i64, 0) }.is_null() {
            return Err(Stop::Raised(PyMemoryError::new_err("out of memory for a copy of a ufunc's operand")));
        }
        let outer = Operand { data: Object::data(owner).expose_provenance(), ..original.outer };
        let core = Core { owner: owner.expose_provenance(), outer, shape: original.shape.clone(), strides };
        let made = CountedCopy { original, copy: core };
        // SAFETY: the caller vouches for the original, and the copy is new and has its shape.
        made.rows().for_each(|(original, row, count)| unsafe { copy(original, row, count) });
        Ok(made)
    }

    /// Each row of the original, with the copy's and their length.
    fn rows(&self) -> impl Iterator<Item = (Operand, Operand, usize)> {
        let rows_of = |core: &Core| {
            let mut rows = Vec::new();
            core.rows(core.outer.data, 0, &mut |row, count| rows.push((row, count)));
            rows
        };
        let pairs = rows_of(&self.original).into_iter().zip(rows_of(&self.copy));
        pairs.map(|((original, count), (row, _))| (original, row, count))
    }

    fn is_changed(&self) -> bool {
        // SAFETY: both have the elements of their rows.
        let bytes = |row: Operand, index| unsafe {
            std::slice::from_raw_parts(with_exposed_provenance::<u8>(row.at(index)), row.size())
        };
        self.rows().any(|(original, row, count)| (0..count).any(|index| bytes(original, index) != bytes(row, index)))
    }
}

/// # Safety
/// An original whose copy has changed must be writable.
unsafe fn store_back(copies: &[CountedCopy]) {
    // All are compared first, since two operands may be one array.
    let changed: Vec<_> = copies.iter().filter(|each| each.is_changed()).collect();
    for (original, row, count) in changed.into_iter().flat_map(CountedCopy::rows) {
        // SAFETY: the caller vouches for the original.
        unsafe { copy(row, original, count) };
    }
}

/// # Safety
/// As for [`generalised::each_element`], but the cores may have any strides.
pub unsafe fn each_element<'a>(
    binding: &Binding,
    kernel: &'a Compiled,
    cores: &[Core],
    range: Range<usize>,
) -> Result<c_int, Stop<'a>> {
    let mut passed = cores.to_vec();
    // An operand that is broadcast is copied once.
    let mut broadcast = Vec::new();
    let outcome = range.clone().try_fold(0, |earned, index| {
        let mut own = Vec::new();
        for ((core, ty), passed) in cores.iter().zip(data_params(kernel)).zip(&mut passed) {
            let is_broadcast = core.outer.step == 0;
            if is_broadcast && index != range.start {
                continue;
            }
            *passed = Core { outer: Operand { data: core.outer.at(index), ..core.outer }, ..core.clone() };
            if let Type::Array(array) = ty {
                // SAFETY: the caller vouches for this element.
                let made = unsafe { CountedCopy::of(passed.clone(), array.layout) }?;
                *passed = made.copy.clone();
                if is_broadcast { &mut broadcast } else { &mut own }.push(made);
            }
        }
        // SAFETY: each copy has one outer element and the parameter's layout, and stands for what the kernel stores to.
        unsafe {
            let outcome = generalised::each_element(binding, kernel, &passed, 0..1);
            store_back(&own);
            Ok(earned | outcome?)
        }
    });
    // SAFETY: as above.
    unsafe { store_back(&broadcast) };
    outcome
}
