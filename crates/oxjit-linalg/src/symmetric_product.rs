//! The product of a matrix and its own transpose, of which only one triangle is worked out.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::traits::ComplexField;
use faer::traits::math_utils::one;
use faer::{Accum, MatMut, MatRef, Par};

use crate::product::BAND;
use crate::scratch::ensure_room_for_packing;
use crate::status::{Outcome, in_ranges, work};

/// For a result of a lower order, the triangle saves less than it costs.
const LEAST_ORDER: usize = 32;

pub fn is_symmetric<T>(a: MatRef<T>, b: MatRef<T>) -> bool {
    let geometry = |matrix: MatRef<T>| (matrix.as_ptr(), matrix.shape(), matrix.row_stride(), matrix.col_stride());
    a.nrows() >= LEAST_ORDER && geometry(a) == geometry(b.transpose())
}

pub fn symmetric_product<T: ComplexField<Canonical = T> + Copy>(a: MatRef<T>, out: MatMut<T>) -> Outcome {
    let (order, out) = (a.nrows(), out.as_ref());
    let shares = order.div_ceil(BAND);
    // The column at which this many equal shares of the lower triangle end.
    let boundary = |taken: usize| {
        let left = order as f64 * (1.0 - taken as f64 / shares as f64).sqrt();
        if taken == shares { order } else { (order - left.ceil() as usize) / 8 * 8 }
    };
    in_ranges(shares, work([order, a.ncols(), order / 2]), &|taken| {
        ensure_room_for_packing()?;
        let (start, end) = (boundary(taken.start), boundary(taken.end));
        let (own, below) = (a.get(start..end, ..), a.get(end.., ..));
        // SAFETY: a thread writes its columns of the lower triangle and their mirror image, which no other touches.
        let [mut corner, mut under, mut beside] =
            [(start..end, start..end), (end..order, start..end), (start..end, end..order)]
                .map(|(rows, columns)| unsafe { out.get(rows, columns).const_cast() });
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(
            corner.as_mut(),
            lower,
            Accum::Replace,
            own,
            whole,
            own.transpose(),
            whole,
            one::<T>(),
            Par::Seq,
        );
        matmul(under.as_mut(), Accum::Replace, below, own.transpose(), one::<T>(), Par::Seq);
        beside.copy_from(under.transpose());
        for column in 1..end - start {
            (0..column).for_each(|row| corner[(row, column)] = corner[(column, row)]);
        }
        Ok(())
    })
}
