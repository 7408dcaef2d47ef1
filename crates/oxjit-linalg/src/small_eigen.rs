//! The eigenvalues of a small real symmetric matrix, in less time than faer takes to set itself up.
//!
//! Householder's reduction to three diagonals, and then the QL iteration of Pal, Walker and Kahan, which needs no square
//! roots in its inner loop. Both are in Parlett, The Symmetric Eigenvalue Problem (1980).

pub const LARGEST_ORDER: usize = 32;
/// Beside elements of size 1, a square below this counts as zero. That keeps quotients of squares in range.
const NEGLIGIBLE: f64 = 1e-100;
const MOST_SWEEPS: usize = 30;

/// In ascending order. `a` is the whole matrix, of order `n`, with its largest element near 1. It is overwritten.
/// None if the iteration does not converge.
pub fn eigenvalues(a: &mut [f64], n: usize) -> Option<[f64; LARGEST_ORDER]> {
    let (mut diagonal, mut squares) = ([0.0; LARGEST_ORDER], [0.0; LARGEST_ORDER]);
    reduce(a, &mut diagonal[..n], &mut squares[..n]);
    iterate(&mut diagonal[..n], &mut squares[..n])?;
    diagonal[..n].sort_unstable_by(f64::total_cmp);
    Some(diagonal)
}

/// Gives the diagonal, and the squares of the elements below it.
fn reduce(a: &mut [f64], diagonal: &mut [f64], squares: &mut [f64]) {
    let (n, mut room) = (diagonal.len(), [0.0; LARGEST_ORDER]);
    for k in 0..n {
        let (done, rest) = a.split_at_mut((k + 1) * n);
        diagonal[k] = done[k * n + k];
        let (v, w) = (&mut done[k * n + k + 1..], &mut room[k + 1..n]);
        squares[k] = dot(v, v);
        if v.len() < 2 || squares[k] < NEGLIGIBLE || v[1..].iter().all(|&element| element == 0.0) {
            continue;
        }
        let length = squares[k].sqrt().copysign(v[0]);
        v[0] += length;
        let factor = 1.0 / (length * v[0]);
        w.iter_mut().zip(rest.chunks_exact(n)).for_each(|(w, column)| *w = factor * dot(&column[k + 1..], v));
        let along = 0.5 * factor * dot(v, w);
        w.iter_mut().zip(&*v).for_each(|(w, v)| *w -= along * v);
        for (column, (own_v, own_w)) in rest.chunks_exact_mut(n).zip(v.iter().zip(&*w)) {
            for (element, (v, w)) in column[k + 1..].iter_mut().zip(v.iter().zip(&*w)) {
                *element -= v * own_w + w * own_v;
            }
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

fn iterate(diagonal: &mut [f64], squares: &mut [f64]) -> Option<()> {
    let n = diagonal.len();
    for first in 0..n {
        for sweeps in 0.. {
            let is_negligible = |at: &usize| {
                squares[*at] <= (f64::EPSILON / 2.0).powi(2) * (diagonal[*at] * diagonal[at + 1]).abs() + NEGLIGIBLE
            };
            let last = (first..n - 1).find(is_negligible).unwrap_or(n - 1);
            squares[last] = 0.0;
            if last == first {
                break;
            }
            if sweeps == MOST_SWEEPS {
                return None;
            }
            sweep(&mut diagonal[first..=last], &mut squares[first..=last]);
        }
    }
    Some(())
}

/// One step on a block that does not split, shifted by the eigenvalue of its leading two rows that is nearer the first.
fn sweep(diagonal: &mut [f64], squares: &mut [f64]) {
    let (last, half_gap) = (diagonal.len() - 1, 0.5 * (diagonal[1] - diagonal[0]));
    let offset = squares[0] / (half_gap + (half_gap * half_gap + squares[0]).sqrt().copysign(half_gap));
    let shift = diagonal[0] - offset;
    if last == 1 {
        (diagonal[0], diagonal[1], squares[0]) = (shift, diagonal[1] + offset, 0.0);
        return;
    }
    let (mut cosine2, mut sine2, mut gamma) = (1.0, 0.0, diagonal[last] - shift);
    let mut pivot2 = gamma * gamma;
    for at in (0..last).rev() {
        let (sum, cosine2_before, gamma_before) = (pivot2 + squares[at], cosine2, gamma);
        squares[at + 1] = sine2 * sum;
        (cosine2, sine2) = (pivot2 / sum, squares[at] / sum);
        gamma = cosine2 * (diagonal[at] - shift) - sine2 * gamma_before;
        diagonal[at + 1] = gamma_before + (diagonal[at] - gamma);
        pivot2 = if pivot2 > NEGLIGIBLE * NEGLIGIBLE {
            gamma * (gamma * (sum / pivot2))
        } else {
            cosine2_before * squares[at]
        };
    }
    (squares[0], diagonal[0]) = (sine2 * pivot2, shift + gamma);
}
