//! The product of a real matrix and a vector, on threads. The extents alone decide how the sums are grouped, so the
//! bits are the same at any thread count and with any vectors.

use std::ops::{Add, Mul, Range};

use faer::{MatMut, MatRef};
use oxjit_runtime::with_widest_vectors;

use crate::scratch::filled;
use crate::status::{Outcome, in_ranges, work};

pub trait Float: Copy + Default + Add<Output = Self> + Mul<Output = Self> + Send + Sync {}
impl Float for f32 {}
impl Float for f64 {}

/// An inner product has this many running sums.
const SUMS: usize = 16;
/// Rows or columns that are read together, and share the loads of the vector or of the result.
const TOGETHER: usize = 4;
/// Rows that are read together take turns, each for this many sets of sums.
const RUN: usize = 8;
/// A task reads at most this many adjacent elements at a stretch, so that the vector's or the result's stay cached.
const STRETCH: usize = 4096;
/// A task takes at least this many rows or columns.
const LEAST_LINES: usize = 64;
/// The most blocks that a sum is cut into, each with a partial result.
const MOST_BLOCKS: usize = 32;
/// Reading an element from memory takes as long as this many multiplications in a product of matrices.
const COST_OF_ELEMENT: usize = 8;

/// The rows or the columns of `a` are contiguous, and it is not empty.
pub fn vector_product<T: Float>(a: MatRef<T>, vector: &[T], out: &mut [T]) -> Outcome {
    let ((rows, depth), by_rows) = (a.shape(), a.col_stride() == 1);
    let (band, least_block) = if by_rows { (LEAST_LINES, STRETCH) } else { (STRETCH, LEAST_LINES) };
    let bands = rows.div_ceil(band);
    // Sums are cut only as far as there are too few bands to share out.
    let block = depth.div_ceil((depth / least_block).clamp(1, MOST_BLOCKS.div_ceil(bands))).next_multiple_of(SUMS);
    let blocks = depth.div_ceil(block);
    let mut partial = filled(if blocks > 1 { blocks * rows } else { 0 }, T::default())?;
    let sums = MatMut::from_column_major_slice_mut(if blocks > 1 { &mut partial } else { &mut *out }, rows, blocks);
    let sums = sums.as_ref();
    in_ranges(bands * blocks, work([rows, depth, COST_OF_ELEMENT]), &|tasks| {
        for task in tasks {
            let (outputs, terms) = (part(task % bands, band, rows), part(task / bands, block, depth));
            let piece = a.get(outputs.clone(), terms.clone());
            let first = sums.get(outputs.clone(), task / bands).as_ptr().cast_mut();
            // SAFETY: each task has a piece of its own of a contiguous column that we may write.
            let (sums, vector) = (unsafe { std::slice::from_raw_parts_mut(first, outputs.len()) }, &vector[terms]);
            with_widest_vectors(
                #[inline(always)]
                || {
                    if by_rows {
                        along_rows(piece, vector, sums)
                    } else {
                        along_columns(piece.transpose(), vector, sums)
                    }
                },
            );
        }
        Ok(())
    })?;
    if let Some((first, others)) = partial.split_at_checked(rows) {
        out.copy_from_slice(first);
        others.chunks(rows).for_each(|sums| out.iter_mut().zip(sums).for_each(|(total, &sum)| *total = *total + sum));
    }
    Ok(())
}

fn part(number: usize, length: usize, end: usize) -> Range<usize> {
    number * length..end.min((number + 1) * length)
}

/// A row of a matrix whose rows are contiguous. Past the end, the last.
#[inline(always)]
fn line<T>(a: MatRef<'_, T>, row: usize) -> &[T] {
    // SAFETY: the row's elements are adjacent.
    unsafe { std::slice::from_raw_parts(a.row(row.min(a.nrows() - 1)).as_ptr(), a.ncols()) }
}

#[inline(always)]
fn along_rows<T: Float>(a: MatRef<T>, vector: &[T], out: &mut [T]) {
    let (chunks, rest) = vector.as_chunks::<SUMS>();
    for (group, out) in out.chunks_mut(TOGETHER).enumerate() {
        let rows: [_; TOGETHER] = std::array::from_fn(|at| line(a, group * TOGETHER + at).as_chunks::<SUMS>());
        let mut sums = [[T::default(); SUMS]; TOGETHER];
        for start in (0..chunks.len()).step_by(RUN) {
            let run = start..chunks.len().min(start + RUN);
            for (sums, (row, _)) in sums.iter_mut().zip(rows) {
                accumulate(sums, &row[run.clone()], &chunks[run.clone()]);
            }
        }
        for ((total, sums), (_, tail)) in out.iter_mut().zip(sums).zip(rows) {
            *total = finished(&sums, tail, rest);
        }
    }
}

#[inline(always)]
fn accumulate<T: Float>(sums: &mut [T; SUMS], elements: &[[T; SUMS]], factors: &[[T; SUMS]]) {
    let mut running = *sums;
    for (elements, factors) in elements.iter().zip(factors) {
        for lane in 0..SUMS {
            running[lane] = running[lane] + elements[lane] * factors[lane];
        }
    }
    *sums = running;
}

/// Out of line, or the compiler would vectorise across the rows and not along them.
#[inline(never)]
fn finished<T: Float>(sums: &[T; SUMS], tail: &[T], factors: &[T]) -> T {
    let [a, b, c, d] = std::array::from_fn(|at| (sums[at] + sums[at + 4]) + (sums[at + 8] + sums[at + 12]));
    tail.iter().zip(factors).fold((a + c) + (b + d), |total, (&element, &factor)| total + element * factor)
}

/// `columns` has the columns as its rows.
#[inline(always)]
fn along_columns<T: Float>(columns: MatRef<T>, vector: &[T], out: &mut [T]) {
    out.fill(T::default());
    let (groups, rest) = vector.as_chunks::<TOGETHER>();
    for (group, &[p, q, r, s]) in groups.iter().enumerate() {
        let [a, b, c, d] = std::array::from_fn(|at| &line(columns, group * TOGETHER + at)[..out.len()]);
        for (at, total) in out.iter_mut().enumerate() {
            *total = *total + ((a[at] * p + b[at] * q) + (c[at] * r + d[at] * s));
        }
    }
    for (at, &factor) in rest.iter().enumerate() {
        for (total, &element) in out.iter_mut().zip(line(columns, groups.len() * TOGETHER + at)) {
            *total = *total + element * factor;
        }
    }
}
