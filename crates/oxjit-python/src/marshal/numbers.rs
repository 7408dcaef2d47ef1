//! Numbers, as Python objects and as words.

use super::words::Words;
use half::{bf16, f16};
use oxjit_ir::{DType, Kind};
use pyo3::exceptions::PyOverflowError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};

#[derive(Clone, Copy)]
pub enum Number {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Complex(f64, f64),
}

impl Number {
    #[inline]
    pub fn read(dtype: DType, words: &[u64]) -> Number {
        let word = words[0];
        let single = |word: u64| f64::from(f32::from_bits(word as u32));
        match dtype {
            DType::Bool => Number::Bool(word & 1 != 0),
            DType::Int8 => Number::Signed((word as i8).into()),
            DType::Int16 => Number::Signed((word as i16).into()),
            DType::Int32 => Number::Signed((word as i32).into()),
            DType::Int64 => Number::Signed(word as i64),
            DType::UInt8 => Number::Unsigned((word as u8).into()),
            DType::UInt16 => Number::Unsigned((word as u16).into()),
            DType::UInt32 => Number::Unsigned((word as u32).into()),
            DType::UInt64 => Number::Unsigned(word),
            DType::Float32 | DType::Float16 | DType::BFloat16 => Number::Float(single(word)),
            DType::Float64 => Number::Float(f64::from_bits(word)),
            DType::Complex64 => Number::Complex(single(word), single(words[1])),
            DType::Complex128 => Number::Complex(f64::from_bits(word), f64::from_bits(words[1])),
        }
    }

    /// As in NumPy, a Python int must fit the integer type that it is given to.
    pub fn check_fits(self, dtype: DType) -> PyResult<()> {
        let value = match self {
            Number::Signed(value) => i128::from(value),
            Number::Unsigned(value) => i128::from(value),
            _ => return Ok(()),
        };
        let count = match dtype.kind() {
            Kind::Signed | Kind::Unsigned => 1 << (8 * dtype.itemsize()),
            _ => return Ok(()),
        };
        let least = if dtype.kind() == Kind::Signed { -count / 2 } else { 0 };
        if (least..least + count).contains(&value) {
            return Ok(());
        }
        Err(PyOverflowError::new_err(format!("Python integer {value} out of bounds for {dtype}")))
    }

    /// Integers wrap, and floats lose their fraction.
    pub fn write(self, dtype: DType, words: &mut Words) {
        let (integer, double, single, imaginary) = match self {
            Number::Bool(value) => (value.into(), u8::from(value).into(), u8::from(value).into(), 0.0),
            Number::Signed(value) => (value as u64, value as f64, value as f32, 0.0),
            Number::Unsigned(value) => (value, value as f64, value as f32, 0.0),
            Number::Float(value) => (value as i128 as u64, value, value as f32, 0.0),
            Number::Complex(real, imaginary) => (real as i128 as u64, real, real as f32, imaginary),
        };
        match dtype {
            DType::Bool => words.push((double != 0.0).into()),
            DType::Float32 => words.push(single.to_bits().into()),
            DType::Float16 => words.push(f16::from_f64(double).to_f32().to_bits().into()),
            DType::BFloat16 => words.push(bf16::from_f32(single).to_f32().to_bits().into()),
            DType::Float64 => words.push(double.to_bits()),
            DType::Complex64 => words.extend([single, imaginary as f32].map(|part| part.to_bits().into())),
            DType::Complex128 => words.extend([double, imaginary].map(f64::to_bits)),
            _ => words.push(integer),
        }
    }
}

/// The dtype and bits of a Python float, or of an int that fits an int64.
#[inline(always)]
pub fn plain_number(object: &Bound<'_, PyAny>) -> Option<(DType, u64)> {
    if object.is_exact_instance_of::<PyFloat>() {
        // SAFETY: the object is a float, so this raises nothing.
        return Some((DType::Float64, unsafe { ffi::PyFloat_AsDouble(object.as_ptr()) }.to_bits()));
    }
    if !object.is_exact_instance_of::<PyInt>() {
        return None;
    }
    let mut overflow = 0;
    // SAFETY: the object is an int, so this raises nothing.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(object.as_ptr(), &mut overflow) };
    (overflow == 0).then_some((DType::Int64, value as u64))
}

#[inline]
pub fn scalar<'py>(py: Python<'py>, dtype: DType, words: &[u64]) -> Bound<'py, PyAny> {
    match Number::read(dtype, words) {
        Number::Bool(value) => PyBool::new(py, value).to_owned().into_any(),
        Number::Signed(value) => PyInt::new(py, value).into_any(),
        Number::Unsigned(value) => PyInt::new(py, value).into_any(),
        Number::Float(value) => PyFloat::new(py, value).into_any(),
        Number::Complex(real, imaginary) => PyComplex::from_doubles(py, real, imaginary).into_any(),
    }
}

/// The word for an element as an array holds it.
pub fn loaded(dtype: DType, stored: u64) -> u64 {
    match dtype {
        DType::Float16 => f16::from_bits(stored as u16).to_f32().to_bits().into(),
        DType::BFloat16 => bf16::from_bits(stored as u16).to_f32().to_bits().into(),
        _ => stored,
    }
}
