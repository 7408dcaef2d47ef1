//! Samples and batches in the host's memory.

use super::{BatchDataType, Converter, IntoConverter, SizeMismatchError, TypeConvertError, UnitValue};
use crate::{Array, ArrayView, Result};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{self, Deref, DerefMut};

/// `N` numbers: one sample, or a value for each feature. It dereferences to a slice.
pub struct Arr<U, const N: usize>(pub(super) Array<U>);

/// A borrowed [`Arr`], or a row of a batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ArrView<'a, U, const N: usize>(&'a [U]);

/// A batch of samples `T`, row after row in one buffer.
pub struct SerializedVec<U, T> {
    values: Array<U>,
    rows: usize,
    sample: PhantomData<T>,
}

/// A borrowed [`SerializedVec`].
#[derive(Debug)]
pub struct SerializedVecView<'a, U, T> {
    values: &'a [U],
    rows: usize,
    sample: PhantomData<T>,
}

impl<U: UnitValue<U>, const N: usize> Arr<U, N> {
    /// All zeros.
    pub fn new() -> Self {
        Arr::from_fn(|_| U::default())
    }

    /// Each element from its position.
    pub fn from_fn(element: impl FnMut(usize) -> U) -> Self {
        Arr(Array::flat((0..N).map(element).collect()))
    }
}

impl<U: UnitValue<U>, const N: usize> Default for Arr<U, N> {
    fn default() -> Self {
        Arr::new()
    }
}

impl<U: UnitValue<U>, const N: usize> Clone for Arr<U, N> {
    fn clone(&self) -> Self {
        Arr(Array::flat(self.to_vec()))
    }
}

impl<U: UnitValue<U>, const N: usize> PartialEq for Arr<U, N> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<U: UnitValue<U>, const N: usize> fmt::Debug for Arr<U, N> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(out)
    }
}

impl<U: UnitValue<U>, const N: usize> Deref for Arr<U, N> {
    type Target = [U];

    fn deref(&self) -> &[U] {
        self.0.as_slice().unwrap_or_default()
    }
}

impl<U: UnitValue<U>, const N: usize> DerefMut for Arr<U, N> {
    fn deref_mut(&mut self) -> &mut [U] {
        self.0.as_mut_slice().unwrap_or_default()
    }
}

impl<U: UnitValue<U>, const N: usize> From<[U; N]> for Arr<U, N> {
    fn from(values: [U; N]) -> Self {
        Arr(Array::flat(values.into()))
    }
}

impl<U: UnitValue<U>, const N: usize> From<ArrView<'_, U, N>> for Arr<U, N> {
    fn from(view: ArrView<'_, U, N>) -> Self {
        Arr(Array::flat(view.to_vec()))
    }
}

fn ensure_length(length: usize, wanted: usize) -> Result<(), SizeMismatchError> {
    (length == wanted)
        .then_some(())
        .ok_or_else(|| SizeMismatchError(format!("{wanted} values are needed, not {length}")))
}

fn count_rows(length: usize, features: usize) -> Result<usize, SizeMismatchError> {
    let refusal = || SizeMismatchError(format!("{length} values do not make rows of {features}"));
    length.is_multiple_of(features).then(|| length / features.max(1)).ok_or_else(refusal)
}

impl<U: UnitValue<U>, const N: usize> TryFrom<Vec<U>> for Arr<U, N> {
    type Error = SizeMismatchError;

    fn try_from(values: Vec<U>) -> Result<Self, SizeMismatchError> {
        ensure_length(values.len(), N).map(|()| Arr(Array::flat(values)))
    }
}

impl<U: UnitValue<U>, const N: usize> BatchDataType for Arr<U, N> {
    type Type = SerializedVec<U, Arr<U, N>>;
}

/// Each operator works element by element on owned or borrowed operands, and takes a number on its right.
macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        operators!($operator $method for Arr<U, N>);
        operators!($operator $method for &Arr<U, N>);
    )*};
    ($operator:ident $method:ident for $left:ty) => {
        operators!($operator $method for $left, Arr<U, N>, |other, at| other[at]);
        operators!($operator $method for $left, &Arr<U, N>, |other, at| other[at]);
        operators!($operator $method for $left, U, |other, _at| other);
    };
    ($operator:ident $method:ident for $left:ty, $right:ty, |$other:ident, $at:ident| $element:expr) => {
        impl<U: UnitValue<U>, const N: usize> ops::$operator<$right> for $left {
            type Output = Arr<U, N>;

            fn $method(self, $other: $right) -> Arr<U, N> {
                Arr::from_fn(|$at| self[$at].$method($element))
            }
        }
    };
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<U: UnitValue<U>, const N: usize> ops::Neg for &Arr<U, N> {
    type Output = Arr<U, N>;

    fn neg(self) -> Arr<U, N> {
        Arr::from_fn(|at| -self[at])
    }
}

impl<U: UnitValue<U>, const N: usize> ops::Neg for Arr<U, N> {
    type Output = Self;

    fn neg(self) -> Self {
        -&self
    }
}

impl<U, const N: usize> Deref for ArrView<'_, U, N> {
    type Target = [U];

    fn deref(&self) -> &[U] {
        self.0
    }
}

impl<'a, U: UnitValue<U>, const N: usize> ArrView<'a, U, N> {
    pub(super) fn array(self) -> Result<ArrayView<'a, U>> {
        ArrayView::from_slice(&[N], self.0)
    }
}

impl<'a, U, const N: usize> From<&'a [U; N]> for ArrView<'a, U, N> {
    fn from(values: &'a [U; N]) -> Self {
        ArrView(values)
    }
}

impl<'a, U: UnitValue<U>, const N: usize> From<&'a Arr<U, N>> for ArrView<'a, U, N> {
    fn from(values: &'a Arr<U, N>) -> Self {
        ArrView(values)
    }
}

impl<'a, U, const N: usize> TryFrom<&'a [U]> for ArrView<'a, U, N> {
    type Error = SizeMismatchError;

    fn try_from(values: &'a [U]) -> Result<Self, SizeMismatchError> {
        ensure_length(values.len(), N).map(|()| ArrView(values))
    }
}

impl<U: UnitValue<U>, const N: usize> SerializedVec<U, Arr<U, N>> {
    /// This many rows of zeros. It allocates as `vec!` does, with no error for a size that cannot be had.
    pub fn with_size(rows: usize) -> Self {
        Self::new(Array::flat(vec![U::default(); rows.saturating_mul(N)]), rows)
    }

    fn new(values: Array<U>, rows: usize) -> Self {
        SerializedVec { values, rows, sample: PhantomData }
    }

    /// Of an array of the shape `[rows, N]`.
    pub(super) fn from_array(values: Array<U>) -> Self {
        let rows = values.shape()[0];
        Self::new(values, rows)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The rows.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = ArrView<'_, U, N>> {
        (0..self.rows).map(|row| ArrView(&self.as_slice()[row * N..][..N]))
    }

    /// All the values, row after row.
    pub fn as_slice(&self) -> &[U] {
        self.values.as_slice().unwrap_or_default()
    }

    /// All the values, row after row.
    pub fn as_mut_slice(&mut self) -> &mut [U] {
        self.values.as_mut_slice().unwrap_or_default()
    }
}

impl<U: UnitValue<U>, const N: usize> Clone for SerializedVec<U, Arr<U, N>> {
    fn clone(&self) -> Self {
        Self::new(Array::flat(self.as_slice().to_vec()), self.rows)
    }
}

impl<U: UnitValue<U>, const N: usize> PartialEq for SerializedVec<U, Arr<U, N>> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<U: UnitValue<U>, const N: usize> fmt::Debug for SerializedVec<U, Arr<U, N>> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.iter().map(|row| row.0)).finish()
    }
}

impl<U: UnitValue<U>, const N: usize> From<Vec<Arr<U, N>>> for SerializedVec<U, Arr<U, N>> {
    fn from(rows: Vec<Arr<U, N>>) -> Self {
        Self::new(Array::flat(rows.iter().flat_map(|row| row.iter().copied()).collect()), rows.len())
    }
}

impl<U: UnitValue<U>, const N: usize> TryFrom<Vec<U>> for SerializedVec<U, Arr<U, N>> {
    type Error = SizeMismatchError;

    fn try_from(values: Vec<U>) -> Result<Self, SizeMismatchError> {
        count_rows(values.len(), N).map(|rows| Self::new(Array::flat(values), rows))
    }
}

impl<U, T> IntoConverter for SerializedVec<U, T> {
    type Converter = Converter<Self>;

    fn into_converter(self) -> Converter<Self> {
        Converter(self)
    }
}

impl<U, T> TryFrom<Converter<Self>> for SerializedVec<U, T> {
    type Error = TypeConvertError;

    fn try_from(converter: Converter<Self>) -> Result<Self, TypeConvertError> {
        Ok(converter.0)
    }
}

impl<'a, U: UnitValue<U>, const N: usize> SerializedVecView<'a, U, Arr<U, N>> {
    pub(super) fn array(self) -> Result<ArrayView<'a, U>> {
        ArrayView::from_slice(&[self.rows, N], self.values)
    }
}

impl<'a, U: UnitValue<U>, const N: usize> TryFrom<&'a SerializedVec<U, Arr<U, N>>>
    for SerializedVecView<'a, U, Arr<U, N>>
{
    type Error = TypeConvertError;

    fn try_from(batch: &'a SerializedVec<U, Arr<U, N>>) -> Result<Self, TypeConvertError> {
        Ok(SerializedVecView { values: batch.as_slice(), rows: batch.rows, sample: PhantomData })
    }
}

impl<'a, U, const N: usize> TryFrom<&'a [U]> for SerializedVecView<'a, U, Arr<U, N>> {
    type Error = TypeConvertError;

    fn try_from(values: &'a [U]) -> Result<Self, TypeConvertError> {
        Ok(SerializedVecView { values, rows: count_rows(values.len(), N)?, sample: PhantomData })
    }
}
