//! Linear systems, inverses, determinants and Cholesky factors.

use faer::dyn_stack::StackReq;
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::{solve_unit_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::traits::math_utils::{abs, abs1, from_real, mul_real, one, real, zero};
use faer::{MatMut, MatRef, Par};
use oxjit_runtime::symbols;

use crate::scratch::{ensure_room_for_packing, with_matrices};
use crate::stack::{Double, Matrix, entry_point, load};
use crate::status::{Failure, Outcome, in_ranges, work};

symbols!(oxjit_solve, oxjit_inverse, oxjit_determinant, oxjit_cholesky);

entry_point!(oxjit_solve = solve(a, b, x));
entry_point!(oxjit_inverse = inverse(a, x));
entry_point!(oxjit_determinant = determinant(a, out));
entry_point!(oxjit_cholesky = cholesky(a, out));

/// Up to this order, plain loops finish before faer's blocked routines have set themselves up. On an AMD EPYC, a compiled
/// `np.linalg.solve` of order 4, 8 and 16 takes 170, 380 and 1,440 ns with these loops, and 350, 640 and 1,920 with faer.
/// At order 24 the two are level.
const SMALL: usize = 16;

/// Row `k` of the product of the triangles is row `order[k]` of the matrix.
struct Factors<'a, T> {
    triangles: MatRef<'a, T>,
    order: &'a [usize],
    swaps: usize,
}

fn with_factors<T: Double>(a: &Matrix<T>, body: &mut dyn FnMut(Factors<T>) -> Outcome) -> Outcome {
    let n = a.rows;
    let blocked =
        if n <= SMALL { StackReq::EMPTY } else { lu_in_place_scratch::<usize, T>(n, n, Par::Seq, Default::default()) };
    with_matrices([(n, n)], StackReq::new::<usize>(2 * n).and(blocked), |[mut triangles], stack| {
        load(triangles.as_mut(), |row, column| a.get(row, column));
        let (mut orders, stack) = stack.make_with(2 * n, |row| row);
        let (order, inverse_order) = orders.split_at_mut(n);
        let swaps = match n {
            0..=SMALL => eliminate(triangles.as_mut(), order)?,
            _ => {
                lu_in_place(triangles.as_mut(), order, inverse_order, Par::Seq, stack, Default::default())
                    .0
                    .transposition_count
            }
        };
        if (0..n).any(|k| triangles[(k, k)] == zero()) {
            return Err(Failure::Singular);
        }
        body(Factors { triangles: triangles.as_ref(), order, swaps })
    })
}

/// Gaussian elimination with partial pivoting. Gives the number of swaps.
fn eliminate<T: Double>(mut a: MatMut<T>, order: &mut [usize]) -> Result<usize, Failure> {
    let (n, mut swaps) = (a.nrows(), 0);
    for k in 0..n {
        let best = (k + 1..n).fold(k, |best, row| if abs1(&a[(row, k)]) > abs1(&a[(best, k)]) { row } else { best });
        let pivot = a[(best, k)];
        if pivot == zero() {
            return Err(Failure::Singular);
        }
        if best != k {
            (0..n).for_each(|column| (a[(k, column)], a[(best, column)]) = (a[(best, column)], a[(k, column)]));
            order.swap(k, best);
            swaps += 1;
        }
        for row in k + 1..n {
            let factor = a[(row, k)].over(pivot);
            a[(row, k)] = factor;
            (k + 1..n).for_each(|column| a[(row, column)] = a[(row, column)] - factor * a[(k, column)]);
        }
    }
    Ok(swaps)
}

/// Turns right-hand sides, whose rows are in the factors' order, into solutions.
fn substitute<T: Double>(triangles: MatRef<T>, mut x: MatMut<T>) -> Outcome {
    let (n, columns) = x.shape();
    if n > SMALL {
        let x = x.as_ref();
        return in_ranges(columns, work([n, n, columns]), &|range| {
            ensure_room_for_packing()?;
            // SAFETY: the parts are disjoint pieces of a matrix that we were given to write.
            let mut part = unsafe { x.subcols(range.start, range.len()).const_cast() };
            solve_unit_lower_triangular_in_place(triangles, part.as_mut(), Par::Seq);
            solve_upper_triangular_in_place(triangles, part, Par::Seq);
            Ok(())
        });
    }
    for row in 1..n {
        for column in 0..columns {
            x[(row, column)] = (0..row).fold(x[(row, column)], |rest, k| rest - triangles[(row, k)] * x[(k, column)]);
        }
    }
    for row in (0..n).rev() {
        for column in 0..columns {
            let rest = (row + 1..n).fold(x[(row, column)], |rest, k| rest - triangles[(row, k)] * x[(k, column)]);
            x[(row, column)] = rest.over(triangles[(row, row)]);
        }
    }
    Ok(())
}

fn solve<T: Double>(a: Matrix<T>, b: Matrix<T>, mut x: Matrix<T>) -> Outcome {
    with_factors(&a, &mut |Factors { triangles, order, .. }| {
        x.fill_with(|row, column| b.get(order[row], column));
        substitute(triangles, x.view_mut())
    })
}

fn inverse<T: Double>(a: Matrix<T>, mut x: Matrix<T>) -> Outcome {
    with_factors(&a, &mut |Factors { triangles, order, .. }| {
        x.fill_with(|row, column| if order[row] == column { one() } else { zero() });
        substitute(triangles, x.view_mut())
    })
}

/// `out` has one row for the determinant, or two for its sign and the logarithm of its size.
fn determinant<T: Double>(a: Matrix<T>, mut out: Matrix<T>) -> Outcome {
    let outcome = with_factors(&a, &mut |Factors { triangles, swaps, .. }| {
        let pivots = (0..a.rows).map(|k| triangles[(k, k)]);
        let parity = if swaps % 2 == 1 { -one::<T>() } else { one() };
        let in_range = |product: T, pivot: T| Some(product * pivot).filter(|product| abs1(product).is_normal());
        if let (1, Some(product)) = (out.rows, pivots.clone().try_fold(parity, in_range)) {
            out.set(0, 0, product);
            return Ok(());
        }
        let sign = pivots.clone().fold(parity, |sign, pivot| sign * pivot.phase());
        let logarithm = pivots.fold(0.0, |sum, pivot| sum + abs(&pivot).ln());
        let first = if out.rows == 1 { mul_real(&sign, &logarithm.exp()) } else { sign };
        out.fill_with(|row, _| if row == 0 { first } else { from_real(&logarithm) });
        Ok(())
    });
    if let Err(Failure::Singular) = outcome {
        out.fill_with(|row, _| if row == 0 { zero() } else { from_real(&f64::NEG_INFINITY) });
        return Ok(());
    }
    outcome
}

/// The lower triangle of a Hermitian matrix, with zeros above.
pub fn lower_triangle<T: Double>(a: &Matrix<T>, row: usize, column: usize) -> T {
    match row.cmp(&column) {
        std::cmp::Ordering::Less => zero(),
        std::cmp::Ordering::Equal => from_real(&real(&a.get(row, column))),
        std::cmp::Ordering::Greater => a.get(row, column),
    }
}

fn cholesky<T: Double>(a: Matrix<T>, mut out: Matrix<T>) -> Outcome {
    let n = a.rows;
    with_matrices([(n, n)], cholesky_in_place_scratch::<T>(n, Par::Seq, Default::default()), |[mut lower], stack| {
        load(lower.as_mut(), |row, column| lower_triangle(&a, row, column));
        cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .map_err(|_| Failure::NotPositiveDefinite)?;
        out.fill_with(|row, column| if row < column { zero() } else { lower[(row, column)] });
        Ok(())
    })
}
