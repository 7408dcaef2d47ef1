//! Products of stacks of float and complex matrices.

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::traits::math_utils::{one, zero};
use faer::{Accum, MatMut, MatRef, Par, c32, c64};
use oxjit_runtime::{ArrayFields, symbols};

use crate::scratch::{ensure_room_for_packing, filled};
use crate::stack::{Matrix, Stack};
use crate::status::{Failure, Outcome, Status, in_ranges, status_of, work};
use crate::symmetric_product::{is_symmetric, symmetric_product};
use crate::vector_product::{Float, vector_product};

symbols!(oxjit_matrix_product, oxjit_vector_product);

/// Threads take whole multiples of this many rows or columns, which suits every kernel's tiles.
pub const BAND: usize = 24;

/// # Safety
/// The arrays must be as the crate's documentation says, of one dtype, and with the shapes of a product.
unsafe extern "C" fn oxjit_matrix_product(
    is_complex: i64,
    ndim: usize,
    a: *const ArrayFields,
    b: *const ArrayFields,
    out: *const ArrayFields,
    itemsize: usize,
) -> Status {
    let routine = match (is_complex, itemsize) {
        (0, 4) => products::<f32>,
        (0, _) => products::<f64>,
        (_, 8) => products::<c32>,
        (_, _) => products::<c64>,
    };
    // SAFETY: the caller vouches for the arrays.
    status_of(|| unsafe { routine([a, b, out].map(|array| Stack::new(array, ndim))) })
}

/// # Safety
/// `a` must be a real matrix that is not empty, `vector` one column of its dtype that fits it, and `out` a new vector
/// for their product.
unsafe extern "C" fn oxjit_vector_product(
    a: *const ArrayFields,
    vector: *const ArrayFields,
    out: *const ArrayFields,
    itemsize: usize,
) -> Status {
    unsafe fn of<T: Float + ComplexField>([a, vector]: [Stack; 2], out: *const ArrayFields) -> Outcome {
        // SAFETY: the caller vouches for the dtype.
        let (a, vector, out) = unsafe { (a.matrix::<T>(0), vector.matrix::<T>(0), ArrayFields::elements(out)) };
        let mut factors = filled(vector.rows, zero())?;
        factors.iter_mut().enumerate().for_each(|(at, factor)| *factor = vector.get(at, 0));
        vector_product(contiguous(&a, &mut Vec::new())?, &factors, out)
    }
    let routine = if itemsize == 4 { of::<f32> } else { of::<f64> };
    // SAFETY: the caller vouches for the arrays.
    status_of(|| unsafe { routine([a, vector].map(|array| Stack::new(array, 2)), out) })
}

/// # Safety
/// The elements must be `T`s, and nothing else may use the last stack.
unsafe fn products<T: ComplexField<Canonical = T> + Copy>([a, b, out]: [Stack; 3]) -> Outcome {
    let ([rows, depth], [_, columns]) = (a.extents(), b.extents());
    in_ranges(out.count(), work([rows, depth, columns]).saturating_mul(out.count()), &|mut positions| {
        positions.try_for_each(|at| {
            // SAFETY: the caller vouches for the dtype, and each position is visited once.
            let (a, b, mut out) = unsafe { (a.matrix::<T>(at), b.matrix::<T>(at), out.matrix::<T>(at)) };
            let (mut copy_of_a, mut copy_of_b) = (Vec::new(), Vec::new());
            let (a, b) = (contiguous(&a, &mut copy_of_a)?, contiguous(&b, &mut copy_of_b)?);
            if is_symmetric(a, b) {
                return symmetric_product(a, out.view_mut().transpose_mut());
            }
            // faer is fastest when it writes columns.
            product(b.transpose(), a.transpose(), out.view_mut().transpose_mut())
        })
    })
}

/// The matrix itself if its rows or its columns are contiguous, and otherwise a copy.
fn contiguous<'a, T: ComplexField + Copy>(
    matrix: &'a Matrix<T>,
    copy: &'a mut Vec<T>,
) -> Result<MatRef<'a, T>, Failure> {
    let is_dense = |view: &MatRef<T>| view.row_stride().min(view.col_stride()) == 1;
    if let Some(view) = matrix.view().filter(is_dense) {
        return Ok(view);
    }
    *copy = filled(matrix.rows * matrix.columns, zero())?;
    for (row, elements) in copy.chunks_mut(matrix.columns.max(1)).enumerate() {
        elements.iter_mut().enumerate().for_each(|(column, element)| *element = matrix.get(row, column));
    }
    Ok(MatRef::from_row_major_slice(copy, matrix.rows, matrix.columns))
}

fn product<T: ComplexField<Canonical = T> + Copy>(a: MatRef<T>, b: MatRef<T>, out: MatMut<T>) -> Outcome {
    let (rows, columns) = out.shape();
    let (out, splits_rows) = (out.as_ref(), rows > columns);
    let extent = rows.max(columns);
    in_ranges(extent.div_ceil(BAND), work([rows, a.ncols(), columns]), &|bands| {
        ensure_room_for_packing()?;
        let start = (bands.start * BAND).min(extent);
        let length = (bands.end * BAND).min(extent) - start;
        let (a, b, part) = match splits_rows {
            true => (a.subrows(start, length), b, out.subrows(start, length)),
            false => (a, b.subcols(start, length), out.subcols(start, length)),
        };
        // SAFETY: the parts are disjoint pieces of a matrix that we were given to write.
        matmul(unsafe { part.const_cast() }, Accum::Replace, a, b, one::<T>(), Par::Seq);
        Ok(())
    })
}
