//! Arrays as compiled code passes them to the runtime.

use crate::Object;

symbols!(oxjit_copy_array);

/// The start of an array's fields. Its extents and then its byte strides follow; the callee knows how many.
#[repr(C)]
pub struct ArrayFields {
    pub owner: *mut Object,
    pub data: *mut u8,
}

impl ArrayFields {
    /// The extents and the byte strides.
    ///
    /// # Safety
    /// `array` must point to the fields of an array of `ndim` dimensions, which must outlive the result.
    pub unsafe fn geometry<'a>(array: *const ArrayFields, ndim: usize) -> (&'a [isize], &'a [isize]) {
        // SAFETY: the caller vouches for the words that follow.
        unsafe { std::slice::from_raw_parts(array.add(1).cast::<isize>(), 2 * ndim) }.split_at(ndim)
    }

    /// # Safety
    /// `array` must be a contiguous, aligned vector of `T` that outlives the result.
    pub unsafe fn items<'a, T>(array: *const ArrayFields) -> &'a [T] {
        // SAFETY: the caller vouches for the array. An empty one may have no data.
        unsafe {
            match ArrayFields::geometry(array, 1).0[0] as usize {
                0 => &[],
                length => std::slice::from_raw_parts((*array).data.cast(), length),
            }
        }
    }

    /// # Safety
    /// `array` must be a contiguous, aligned array of `T` with one dimension, which nothing else uses meanwhile.
    pub unsafe fn elements<'a, T>(array: *const ArrayFields) -> &'a mut [T] {
        // SAFETY: the caller vouches for the array. An empty one may have no data.
        unsafe {
            match ArrayFields::geometry(array, 1).0[0] as usize {
                0 => &mut [],
                length => std::slice::from_raw_parts_mut((*array).data.cast(), length),
            }
        }
    }
}

/// # Safety
/// The arrays must have one shape, and must not overlap.
unsafe extern "C" fn oxjit_copy_array(
    target: *const ArrayFields,
    source: *const ArrayFields,
    ndim: usize,
    itemsize: usize,
) {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        let ((shape, to_strides), (_, from_strides)) =
            (ArrayFields::geometry(target, ndim), ArrayFields::geometry(source, ndim));
        copy((*target).data, (*source).data, shape, [to_strides, from_strides], itemsize);
    }
}

/// # Safety
/// Both pointers must be valid for the shape with their strides.
unsafe fn copy(to: *mut u8, from: *const u8, shape: &[isize], strides: [&[isize]; 2], itemsize: usize) {
    // SAFETY: every offset stays within the shape.
    unsafe {
        match (shape, strides) {
            ([0, ..], _) => {}
            (&[count], [&[a], &[b]]) if a == b && a == itemsize as isize => {
                to.copy_from_nonoverlapping(from, count as usize * itemsize)
            }
            (&[count], [&[a], &[b]]) if itemsize == 8 => {
                (0..count).for_each(|at| to.offset(at * a).copy_from_nonoverlapping(from.offset(at * b), 8));
            }
            ([count, inner @ ..], [[a, to_inner @ ..], [b, from_inner @ ..]]) => {
                for at in 0..*count {
                    copy(
                        to.wrapping_offset(at * a),
                        from.wrapping_offset(at * b),
                        inner,
                        [to_inner, from_inner],
                        itemsize,
                    );
                }
            }
            _ => to.copy_from_nonoverlapping(from, itemsize),
        }
    }
}
