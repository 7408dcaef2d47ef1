//! The library's precompiled routines know no 16-bit floats. A function that needs one is given float32 instead.

use crate::trace::{Keywords, Stop, Traced, Tracer};
use crate::value::Val;
use crate::{Function, Static};
use oxjit_ir::numeric::Array;
use oxjit_ir::{DType, Fault};

impl Val {
    pub fn is_half_array(&self) -> bool {
        matches!(self, Val::Array(array) if array.dtype.is_half())
    }
}

impl Tracer<'_> {
    /// For a call of the library's with such arrays. What it then gives in float32 is rounded, unless an argument was
    /// wider or named a dtype.
    pub fn call_with_halves(&mut self, function: &Function, args: &[Val], keywords: &Keywords) -> Traced {
        let error = match self.attempt(|tracer| tracer.call_function(function, None, args, keywords)) {
            Err(Stop::Error(error)) if matches!(error.fault, Fault::TypeMismatch(_)) => error,
            outcome => return outcome,
        };
        let all = Val::tuple(args.iter().chain(keywords.iter().map(|keyword| &keyword.1)).cloned());
        let widened = self.converted(&all, &|dtype| dtype.is_half().then_some(DType::Float32), false);
        let widened = widened.items().map_or(&[][..], |items| items);
        let named: Vec<_> =
            keywords.iter().map(|keyword| keyword.0.clone()).zip(widened[args.len()..].to_vec()).collect();
        let result = match self.attempt(|tracer| tracer.call_function(function, None, &widened[..args.len()], &named)) {
            Err(Stop::Error(_)) => return Err(error.into()),
            outcome => outcome?,
        };
        let is_only = |half: &DType| {
            !all.contains(&|val| match val {
                Val::Array(array) => half.promote(array.dtype) != *half && !array.dtype.is_integral(),
                other => matches!(other, Val::Static(Static::DType(_))),
            })
        };
        let half = [DType::Float16, DType::BFloat16].into_iter().find(is_only);
        Ok(self.converted(&result, &|dtype| half.filter(|_| dtype == DType::Float32), true))
    }

    /// An argument's copy is not `writable`, since a store to it would be lost.
    fn converted(&mut self, val: &Val, new: &impl Fn(DType) -> Option<DType>, writable: bool) -> Val {
        match val {
            &Val::Array(array) if let Some(dtype) = new(array.dtype) => {
                Val::Array(Array { writable, ..self.copy_as(array, dtype, array.layout) })
            }
            &Val::Scalar(x) if let Some(dtype) = new(x.dtype) => Val::Scalar(self.b.convert(x, dtype)),
            Val::Group(group, items) if val.items().is_some() => {
                Val::Group(group.clone(), items.iter().map(|item| self.converted(item, new, writable)).collect())
            }
            other => other.clone(),
        }
    }
}
