//! The QR decomposition.

use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
};
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};
use faer::traits::math_utils::{abs, conj, from_real, imag, mul_real, nan, one, real, zero};
use faer::{Conj, Par};
use oxjit_runtime::symbols;

use crate::scratch::with_matrices;
use crate::stack::{Double, Matrix, entry_point, load_scaled};
use crate::status::Outcome;

symbols!(oxjit_qr);

entry_point!(oxjit_qr = qr(a, q, r));

/// `q` has as many columns as are wanted, which may be none.
fn qr<T: Double>(a: Matrix<T>, mut q: Matrix<T>, mut r: Matrix<T>) -> Outcome {
    let (m, n, size) = (a.rows, a.columns, a.rows.min(a.columns));
    let block = recommended_block_size::<T>(m, n);
    let need = qr_in_place_scratch::<T>(m, n, block, Par::Seq, Default::default())
        .or(reflect_scratch::<T>(m, block, q.columns));
    with_matrices([(m, n), (block, size), (m, q.columns)], need, |[mut packed, mut factors, mut basis], stack| {
        let Ok(scale) = load_scaled(packed.as_mut(), |row, column| a.get(row, column)) else {
            // NumPy lets NaN spread, but faer would take such a column for a dependent one.
            q.fill_with(|_, _| nan());
            r.fill_with(|row, column| if column < row { zero() } else { nan() });
            return Ok(());
        };
        (0..basis.ncols()).for_each(|k| basis[(k, k)] = one());
        if size > 0 {
            qr_in_place(packed.as_mut(), factors.as_mut(), Par::Seq, stack, Default::default());
        }
        if size > 0 && !q.is_empty() {
            reflect(packed.as_ref().subcols(0, size), factors.as_ref(), Conj::No, basis.as_mut(), Par::Seq, stack);
        }
        // NumPy's `r` has a real diagonal, so each phase moves into `q`.
        let phase = |k: usize| match (k < size).then(|| packed[(k, k)]) {
            Some(head) if imag(&head) != 0.0 => head.over(from_real(&abs(&head).copysign(real(&head)))),
            _ => one::<T>(),
        };
        for k in 0..r.rows {
            let turn = mul_real(&conj(&phase(k)), &scale);
            (0..n).for_each(|column| r.set(k, column, if column < k { zero() } else { turn * packed[(k, column)] }));
        }
        (0..size).for_each(|k| r.set(k, k, from_real(&real(&r.get(k, k)))));
        for k in 0..q.columns {
            let turn = phase(k);
            (0..m).for_each(|row| q.set(row, k, basis[(row, k)] * turn));
        }
        Ok(())
    })
}
