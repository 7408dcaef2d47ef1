//! The singular value decomposition.

use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::traits::math_utils::{conj, one, real, zero};
use faer::{ColMut, MatRef, Par};
use oxjit_runtime::symbols;

use crate::scratch::with_matrices;
use crate::stack::{Double, Matrix, entry_point, load, load_scaled};
use crate::status::{Failure, Outcome};

symbols!(oxjit_svd);

entry_point!(oxjit_svd = decompose(a, u, s, vh));

/// The shapes of `u` and `vh` say how many vectors are wanted: all, one for each value, or none.
fn decompose<T: Double>(a: Matrix<T>, mut u: Matrix<T>, mut s: Matrix<f64>, mut vh: Matrix<T>) -> Outcome {
    let (m, n, size) = (a.rows, a.columns, s.rows);
    if size == 0 {
        [u, vh].iter_mut().for_each(|basis| basis.fill_with(|row, column| if row == column { one() } else { zero() }));
        return Ok(());
    }
    let wanted = |count: usize| match count {
        0 => ComputeSvdVectors::No,
        _ if count == size => ComputeSvdVectors::Thin,
        _ => ComputeSvdVectors::Full,
    };
    let need = svd_scratch::<T>(m, n, wanted(u.columns), wanted(vh.rows), Par::Seq, Default::default());
    let shapes = [(m, n), (m, u.columns), (size, 1), (n, vh.rows)];
    with_matrices(shapes, need, |[mut scaled, mut left, mut values, mut right], stack| {
        let scale = load_scaled(scaled.as_mut(), |row, column| a.get(row, column))?;
        let diagonal = values.as_mut().col_mut(0).as_diagonal_mut();
        let [to_left, to_right] = [left.as_mut(), right.as_mut()].map(|basis| (basis.ncols() > 0).then_some(basis));
        svd(scaled.as_ref(), diagonal, to_left, to_right, Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NoConvergence)?;
        u.fill_with(|row, column| left[(row, column)]);
        s.fill_with(|k, _| real(&values[(k, 0)]) * scale);
        vh.fill_with(|row, column| conj(&right[(column, row)]));
        Ok(())
    })
}

/// The unit vector that `a - shift` shrinks most, for a square matrix whose elements are near 1.
pub fn null_vector<T: Double>(a: MatRef<T>, shift: T, mut out: ColMut<T>) -> Outcome {
    let n = a.nrows();
    let need = svd_scratch::<T>(n, n, ComputeSvdVectors::No, ComputeSvdVectors::Full, Par::Seq, Default::default());
    with_matrices([(n, n), (n, 1), (n, n)], need, |[mut shifted, values, mut right], stack| {
        load(shifted.as_mut(), |row, column| a[(row, column)] - if row == column { shift } else { zero() });
        let diagonal = values.col_mut(0).as_diagonal_mut();
        svd(shifted.as_ref(), diagonal, None, Some(right.as_mut()), Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NoConvergence)?;
        (0..n).for_each(|row| out[row] = right[(row, n - 1)]);
        Ok(())
    })
}
