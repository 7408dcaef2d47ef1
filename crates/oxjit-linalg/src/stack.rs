//! Compiled code's arrays as stacks of matrices.

use std::marker::PhantomData;

use faer::traits::ComplexField;
use faer::traits::math_utils::{imag, mul_real, real};
use faer::{MatMut, MatRef, c64};
use oxjit_runtime::ArrayFields;

use crate::status::{Failure, Outcome, in_ranges, work};

/// What the decompositions work on.
pub trait Double: ComplexField<Real = f64, Canonical = Self> + Copy + Send + Sync {
    /// The quotient, even where the divisor's square is out of range.
    fn over(self, divisor: Self) -> Self;
    /// The number of size 1 in the same direction.
    fn phase(self) -> Self;
}

impl Double for f64 {
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }

    fn phase(self) -> Self {
        1.0f64.copysign(self)
    }
}

impl Double for c64 {
    fn over(self, divisor: Self) -> Self {
        let size = divisor.re.abs().max(divisor.im.abs());
        (self / size) / (divisor / size)
    }

    fn phase(self) -> Self {
        self / self.re.hypot(self.im)
    }
}

/// Defines an entry point that runs a routine on each matrix of its stacks, which are real or complex.
macro_rules! entry_point {
    ($name:ident = $routine:ident($first:ident $(, $array:ident)*)) => {
        /// # Safety
        /// The arrays must be as the crate's documentation says, with the shapes and dtypes that the routine takes.
        unsafe extern "C" fn $name(
            is_complex: i64,
            ndim: usize,
            $first: *const oxjit_runtime::ArrayFields,
            $($array: *const oxjit_runtime::ArrayFields,)*
        ) -> $crate::status::Status {
            // SAFETY: the caller vouches for the arrays.
            let [$first, $($array),*] = [$first, $($array),*].map(|array| unsafe { $crate::stack::Stack::new(array, ndim) });
            $crate::status::status_of(|| {
                // SAFETY: the caller vouches for the dtypes, and each position is visited once.
                $first.for_each(&|at| unsafe {
                    match is_complex {
                        0 => $routine::<f64>($first.matrix(at), $($array.matrix(at)),*),
                        _ => $routine::<faer::c64>($first.matrix(at), $($array.matrix(at)),*),
                    }
                })
            })
        }
    };
}
pub(crate) use entry_point;

#[derive(Clone, Copy)]
pub struct Stack<'a> {
    data: *mut u8,
    pub shape: &'a [isize],
    pub strides: &'a [isize],
}

// SAFETY: memory is reached only through `matrix` and `start`, whose callers keep threads apart.
unsafe impl Sync for Stack<'_> {}

impl Stack<'_> {
    /// # Safety
    /// `array` must point to the fields of an array of `ndim` dimensions, which must outlive the result.
    pub unsafe fn new(array: *const ArrayFields, ndim: usize) -> Self {
        // SAFETY: the caller vouches for the array.
        let (data, (shape, strides)) = unsafe { ((*array).data, ArrayFields::geometry(array, ndim)) };
        Self { data, shape, strides }
    }

    /// The address of the part at a position, counted in C order over the axes for which `is_outer` holds.
    pub fn start(&self, mut position: usize, is_outer: impl Fn(usize) -> bool) -> *mut u8 {
        let mut start = self.data;
        for axis in (0..self.shape.len()).rev().filter(|&axis| is_outer(axis)) {
            let extent = self.shape[axis] as usize;
            start = start.wrapping_offset((position % extent) as isize * self.strides[axis]);
            position /= extent;
        }
        start
    }

    pub fn count(&self) -> usize {
        self.shape[..self.shape.len() - 2].iter().product::<isize>() as usize
    }

    pub fn extents(&self) -> [usize; 2] {
        [2, 1].map(|back| self.shape[self.shape.len() - back] as usize)
    }

    /// Calls a routine of cubic cost with each position.
    pub fn for_each(&self, routine: &(dyn Fn(usize) -> Outcome + Sync)) -> Outcome {
        let [rows, columns] = self.extents();
        let each = work([rows, columns, rows.min(columns)]).saturating_add(CALL_WORK);
        in_ranges(self.count(), each.saturating_mul(self.count()), &|mut range| range.try_for_each(routine))
    }

    /// # Safety
    /// The elements must be `T`s and the position in range. A matrix that is written must have no other user.
    #[inline]
    pub unsafe fn matrix<T>(&self, position: usize) -> Matrix<'_, T> {
        let outer = self.shape.len() - 2;
        let data = if outer == 0 { self.data } else { self.start(position, |axis| axis < outer) };
        let [rows, columns] = self.extents();
        let strides = [self.strides[outer], self.strides[outer + 1]];
        Matrix { data: data.cast(), rows, columns, strides, memory: PhantomData }
    }
}

/// What a routine costs on the smallest matrix, as multiplications in a large product.
const CALL_WORK: usize = 2000;

/// A matrix with strides in bytes, which may be unaligned.
pub struct Matrix<'a, T> {
    data: *mut T,
    pub rows: usize,
    pub columns: usize,
    strides: [isize; 2],
    memory: PhantomData<&'a mut T>,
}

impl<T: Copy> Matrix<'_, T> {
    #[inline]
    fn address(&self, row: usize, column: usize) -> *mut T {
        assert!(row < self.rows && column < self.columns);
        self.data.wrapping_byte_offset(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> T {
        // SAFETY: the address is that of an element.
        unsafe { self.address(row, column).read_unaligned() }
    }

    #[inline]
    pub fn set(&mut self, row: usize, column: usize, value: T) {
        // SAFETY: the address is that of an element, which `Stack::matrix`'s caller lets us write.
        unsafe { self.address(row, column).write_unaligned(value) }
    }

    pub fn fill_with(&mut self, element: impl Fn(usize, usize) -> T) {
        for row in 0..self.rows {
            (0..self.columns).for_each(|column| self.set(row, column, element(row, column)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    fn element_strides(&self) -> Option<[isize; 2]> {
        let size = size_of::<T>() as isize;
        let is_regular = self.data.is_aligned() && self.strides.iter().all(|stride| stride % size == 0);
        is_regular.then(|| self.strides.map(|stride| stride / size))
    }

    /// Nothing if the elements are not aligned, or not a whole number of elements apart.
    pub fn view(&self) -> Option<MatRef<'_, T>> {
        let [down, across] = self.element_strides()?;
        // SAFETY: the elements are aligned and in range.
        Some(unsafe { MatRef::from_raw_parts(self.data, self.rows, self.columns, down, across) })
    }

    /// For an output, which is always aligned.
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        let [down, across] = self.element_strides().expect("an output is aligned");
        // SAFETY: the elements are aligned and in range, and `Stack::matrix`'s caller lets us write them.
        unsafe { MatMut::from_raw_parts_mut(self.data, self.rows, self.columns, down, across) }
    }
}

#[inline]
pub fn load<T: Double>(mut target: MatMut<'_, T>, mut element: impl FnMut(usize, usize) -> T) {
    for column in 0..target.ncols() {
        (0..target.nrows()).for_each(|row| target[(row, column)] = element(row, column));
    }
}

/// Fills a working matrix with elements that must be finite, and applies [`normalise`].
pub fn load_scaled<T: Double>(mut target: MatMut<'_, T>, element: impl Fn(usize, usize) -> T) -> Result<f64, Failure> {
    // The bits of a float without its sign are in the order of sizes, with infinity and then NaN last.
    let mut largest = 0;
    load(target.as_mut(), |row, column| {
        let value = element(row, column);
        largest = largest.max(real(&value).abs().to_bits()).max(imag(&value).abs().to_bits());
        value
    });
    let largest = f64::from_bits(largest);
    if largest.is_finite() { Ok(normalise(target, largest)) } else { Err(Failure::NotFinite) }
}

/// Divides by a power of two near the largest element, which it gives, so that squares neither overflow nor vanish.
pub fn normalise<T: Double>(matrix: MatMut<'_, T>, largest: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    let scale = f64::from_bits(largest.to_bits() & EXPONENT).max(f64::MIN_POSITIVE);
    let inverse = scale.recip();
    matrix.col_iter_mut().flat_map(|column| column.iter_mut()).for_each(|value| *value = mul_real(value, &inverse));
    scale
}
