//! Eigenvalues and eigenvectors.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::{
    ComputeEigenvectors, evd_cplx, evd_real, evd_scratch, self_adjoint_evd, self_adjoint_evd_scratch,
};
use faer::traits::math_utils::{abs, abs1, conj, from_real, mul_real, one, real};
use faer::{MatMut, MatRef, Par, c64};
use oxjit_runtime::symbols;

use crate::scratch::with_matrices;
use crate::singular::null_vector;
use crate::small_eigen;
use crate::stack::{Double, Matrix, entry_point, load_scaled, normalise};
use crate::status::{Failure, Outcome};
use crate::systems::lower_triangle;

symbols!(oxjit_eigh, oxjit_eig);

entry_point!(oxjit_eigh = hermitian(a, values, vectors));
entry_point!(oxjit_eig = general(a, values, vectors));

/// How far from the real axis rounding alone can put an eigenvalue of a real matrix whose elements are near 1.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// The product of two numbers below this is far from overflowing.
const LARGEST_WEIGHT: f64 = 1e100;

fn wanted<T: Copy>(vectors: &Matrix<T>) -> ComputeEigenvectors {
    if vectors.is_empty() { ComputeEigenvectors::No } else { ComputeEigenvectors::Yes }
}

fn unless_empty<T>(matrix: MatMut<T>) -> Option<MatMut<T>> {
    (matrix.ncols() > 0).then_some(matrix)
}

/// Reads the lower triangle. `vectors` has no columns if they are not wanted.
fn hermitian<T: Double>(a: Matrix<T>, mut values: Matrix<f64>, mut vectors: Matrix<T>) -> Outcome {
    let n = a.rows;
    if n == 0 {
        return Ok(());
    }
    if T::IS_REAL && vectors.is_empty() && n <= small_eigen::LARGEST_ORDER {
        return with_matrices([(n, n)], StackReq::EMPTY, |[mut scaled], _| {
            let scale = load_scaled(scaled.as_mut(), |row, column| real(&a.get(row.max(column), row.min(column))))?;
            // SAFETY: a working matrix is contiguous.
            let elements = unsafe { std::slice::from_raw_parts_mut(scaled.as_ptr_mut(), n * n) };
            let found = small_eigen::eigenvalues(elements, n).ok_or(Failure::NoConvergence)?;
            values.fill_with(|k, _| found[k] * scale);
            Ok(())
        });
    }
    let need = self_adjoint_evd_scratch::<T>(n, wanted(&vectors), Par::Seq, Default::default());
    with_matrices([(n, n), (n, 1), (n, vectors.columns)], need, |[mut scaled, mut found, mut basis], stack| {
        let scale = load_scaled(scaled.as_mut(), |row, column| lower_triangle(&a, row, column))?;
        let diagonal = found.as_mut().col_mut(0).as_diagonal_mut();
        self_adjoint_evd(scaled.as_ref(), diagonal, unless_empty(basis.as_mut()), Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NoConvergence)?;
        values.fill_with(|k, _| real(&found[(k, 0)]) * scale);
        vectors.fill_with(|row, column| basis[(row, column)]);
        Ok(())
    })
}

trait General: Double {
    /// Puts the eigenvalues in the first of the two columns of `values`.
    fn decompose(a: MatRef<Self>, values: MatMut<Self>, vectors: Option<MatMut<Self>>, stack: &mut MemStack)
    -> Outcome;
}

impl General for f64 {
    fn decompose(a: MatRef<f64>, values: MatMut<f64>, vectors: Option<MatMut<f64>>, stack: &mut MemStack) -> Outcome {
        let (real, mut imaginary) = values.two_cols_mut(0, 1);
        let (to_real, to_imaginary) = (real.as_diagonal_mut(), imaginary.as_mut().as_diagonal_mut());
        evd_real(a, to_real, to_imaginary, None, vectors, Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NoConvergence)?;
        // A repeated real value can come out as such a pair, whose two columns are then both real eigenvectors.
        let is_real = imaginary.as_ref().iter().all(|part| part.abs() <= ROUNDING * a.nrows() as f64);
        if is_real { Ok(()) } else { Err(Failure::ComplexEigenvalues) }
    }
}

impl General for c64 {
    fn decompose(a: MatRef<c64>, values: MatMut<c64>, vectors: Option<MatMut<c64>>, stack: &mut MemStack) -> Outcome {
        evd_cplx(a, values.col_mut(0).as_diagonal_mut(), None, vectors, Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NoConvergence)
    }
}

/// `vectors` has no columns if they are not wanted. Each has length 1, and a complex one's largest element is real.
fn general<T: General>(a: Matrix<T>, mut values: Matrix<T>, mut vectors: Matrix<T>) -> Outcome {
    let n = a.rows;
    if n == 0 {
        return Ok(());
    }
    let need = evd_scratch::<T>(n, ComputeEigenvectors::No, wanted(&vectors), Par::Seq, Default::default());
    let shapes = [(n, n), (n, 2), (n, vectors.columns), (n, 1)];
    with_matrices(shapes, need, |[mut scaled, mut found, mut basis, mut weights], stack| {
        let scale = load_scaled(scaled.as_mut(), |row, column| a.get(row, column))?;
        balance(scaled.as_mut(), weights.as_mut());
        let largest = scaled.as_ref().norm_max();
        let rescale = normalise(scaled.as_mut(), largest);
        T::decompose(scaled.as_ref(), found.as_mut(), unless_empty(basis.as_mut()), stack)?;
        values.fill_with(|k, _| mul_real(&mul_real(&found[(k, 0)], &rescale), &scale));
        replace_overflowed(scaled.as_ref(), found.as_ref(), basis.as_mut())?;
        for column in 0..vectors.columns {
            (0..n).for_each(|row| basis[(row, column)] *= weights[(row, 0)]);
            let vector = basis.as_ref().col(column);
            let peak = vector.iter().fold(vector[0], |peak, each| if abs(each) > abs(&peak) { *each } else { peak });
            let turn = if T::IS_REAL { one() } else { conj(&peak).phase() };
            let factor = turn.over(from_real(&vector.norm_l2()));
            (0..n).for_each(|row| vectors.set(row, column, vector[row] * factor));
        }
        Ok(())
    })
}

/// faer's eigenvectors grow without bound where many eigenvalues coincide. Those are found another way.
fn replace_overflowed<T: Double>(a: MatRef<T>, values: MatRef<T>, mut basis: MatMut<T>) -> Outcome {
    for k in 0..basis.ncols() {
        if basis.as_ref().col(k).iter().all(|element| abs1(element) < LARGEST_WEIGHT) {
            continue;
        }
        match (0..k).find(|&earlier| values[(earlier, 0)] == values[(k, 0)]) {
            Some(earlier) => (0..a.nrows()).for_each(|row| basis[(row, k)] = basis[(row, earlier)]),
            None => null_vector(a, values[(k, 0)], basis.as_mut().col_mut(k))?,
        }
    }
    Ok(())
}

/// Scales rows and columns by powers of two until each row is about as large as its column. That keeps the eigenvalues,
/// and lets small ones be found accurately. An eigenvector of the result times `weights` is one of the original.
fn balance<T: Double>(mut a: MatMut<T>, mut weights: MatMut<T>) {
    let (n, mut has_changed) = (a.nrows(), true);
    weights.fill(one());
    while std::mem::take(&mut has_changed) {
        for k in 0..n {
            let (row, column) =
                (0..n).fold((0.0, 0.0), |(row, column), at| (row + abs1(&a[(k, at)]), column + abs1(&a[(at, k)])));
            if row <= 2.0 * column && column <= 2.0 * row {
                continue;
            }
            let factor = (0.5 * f64::log2(row / column)).round().exp2();
            let weight = real(&weights[(k, 0)]) * factor;
            let is_better = row / factor + column * factor < 0.95 * (row + column);
            if is_better && (LARGEST_WEIGHT.recip()..LARGEST_WEIGHT).contains(&weight) {
                for at in (0..n).filter(|&at| at != k) {
                    (a[(k, at)], a[(at, k)]) = (mul_real(&a[(k, at)], &factor.recip()), mul_real(&a[(at, k)], &factor));
                }
                (weights[(k, 0)], has_changed) = (from_real(&weight), true);
            }
        }
    }
}
