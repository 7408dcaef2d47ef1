//! Converts the words of arguments to the types that a signature declares.

use super::layout::width;
use super::numbers::Number;
use super::words::Words;
use oxjit_front::Type;
use oxjit_ir::{DType, Kind};
use pyo3::prelude::*;

enum Step {
    Copy(usize),
    Cast { from: DType, to: DType, weak: bool, param: usize },
    Insert(u64),
    Skip(usize),
}

pub struct Conversion(Vec<Step>);

/// Whether the code has given the instances in an argument other forms. A loan then fills in the argument's words.
pub fn is_reshaped(actual: &Type, declared: &Type) -> bool {
    let form = |ty: &Type| ty.as_instance().map(|(_, form)| form);
    let (parts, others) = (actual.parts(), declared.parts());
    actual.has_instance()
        && (actual.is_graph()
            || form(actual) != form(declared)
            || parts.len() != others.len()
            || parts.iter().zip(others).any(|(actual, declared)| is_reshaped(actual, declared)))
}

impl Conversion {
    /// None where the words need no change. Python has already found the types compatible.
    pub fn between(actual: &[Type], declared: &[Type]) -> Option<Conversion> {
        let mut conversion = Conversion(Vec::new());
        for (param, (actual, declared)) in actual.iter().zip(declared).enumerate() {
            if is_reshaped(actual, declared) {
                conversion.0.push(Step::Skip(if actual.is_graph() { 0 } else { width(actual) }));
                conversion.0.extend((0..width(declared)).map(|_| Step::Insert(0)));
            } else {
                conversion.plan(actual, declared, param);
            }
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
                Step::Skip(count) => words = &words[count..],
                Step::Insert(word) => converted.push(word),
            }
        }
        Ok(converted)
    }
}
