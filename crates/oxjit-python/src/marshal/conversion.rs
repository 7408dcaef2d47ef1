//! Converts the words of arguments to the types that a signature declares.

use crate::boxing::width;
use crate::words::Words;
use oxjit_front::Type;
use oxjit_ir::{DType, Kind};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;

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
        let (word, single) = (words[0], |word: u64| f64::from(f32::from_bits(word as u32)));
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
            DType::Float32 => Number::Float(single(word)),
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
            DType::Float64 => words.push(double.to_bits()),
            DType::Complex64 => words.extend([single, imaginary as f32].map(|part| part.to_bits().into())),
            DType::Complex128 => words.extend([double, imaginary].map(f64::to_bits)),
            _ => words.push(integer),
        }
    }
}

enum Step {
    Copy(usize),
    Cast { from: DType, to: DType, weak: bool, param: usize },
    Insert(u64),
}

pub struct Conversion(Vec<Step>);

impl Conversion {
    /// None where the words need no change. Python has already found the types compatible.
    pub fn between(actual: &[Type], declared: &[Type]) -> Option<Conversion> {
        let mut conversion = Conversion(Vec::new());
        for (param, (actual, declared)) in actual.iter().zip(declared).enumerate() {
            conversion.plan(actual, declared, param);
        }
        conversion.0.iter().any(|step| !matches!(step, Step::Copy(_))).then_some(conversion)
    }

    fn plan(&mut self, actual: &Type, declared: &Type, param: usize) {
        match (actual, declared) {
            (&Type::Scalar { dtype: from, weak }, &Type::Scalar { dtype: to, .. }) if from != to => {
                self.0.push(Step::Cast { from, to, weak, param });
            }
            // A member of an `IntEnum`, whose other field takes no words.
            (Type::Group(_, fields), Type::Scalar { .. }) => self.plan(&fields[0], declared, param),
            (Type::Group(_, actual), Type::Group(_, declared)) => {
                actual.iter().zip(declared).for_each(|(actual, declared)| self.plan(actual, declared, param));
            }
            (_, Type::Union(variants)) => {
                let held = variants.iter().position(|variant| (*variant == Type::NONE) == (*actual == Type::NONE));
                self.0.push(Step::Insert(held.unwrap_or(0) as u64));
                for (index, variant) in variants.iter().enumerate() {
                    if Some(index) == held {
                        self.plan(actual, variant, param);
                    } else {
                        self.0.extend((0..width(variant)).map(|_| Step::Insert(0)));
                    }
                }
            }
            _ => self.0.push(Step::Copy(width(actual))),
        }
    }

    /// The dispatcher hears of each float that an integer parameter cannot hold exactly.
    pub fn apply(&self, mut words: &[u64], dispatcher: &Bound<'_, PyAny>) -> PyResult<Words> {
        let mut converted = Words::default();
        for step in &self.0 {
            match *step {
                Step::Copy(count) => {
                    converted.extend(words[..count].iter().copied());
                    words = &words[count..];
                }
                Step::Cast { from, to, weak, param } => {
                    let number = Number::read(from, words);
                    if weak {
                        number.check_fits(to)?;
                    }
                    if let (Number::Float(value), Kind::Signed | Kind::Unsigned) = (number, to.kind())
                        && value.fract() != 0.0
                    {
                        dispatcher.call_method1("_truncated", (param, value, to.name()))?;
                    }
                    number.write(to, &mut converted);
                    words = &words[from.element().parts.into()..];
                }
                Step::Insert(word) => converted.push(word),
            }
        }
        Ok(converted)
    }
}
