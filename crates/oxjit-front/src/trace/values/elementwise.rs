//! Whole-array operations: maps over broadcast operands, copies and assignments.

use crate::trace::{Stop, Traced, Tracer};
use crate::value::Val;
use oxjit_ir::numeric::{Array, Operand};
use oxjit_ir::{DType, Diagnostic, Kind, Layout, Mismatch, Value};

impl Tracer<'_> {
    /// Applies `kernel` to each element of the arrays among the operands, broadcast together. Other operands are
    /// passed as they are. With no array of one or more dimensions, the result is the kernel's own.
    pub fn map_elements(&mut self, operands: &[Val], kernel: &mut dyn FnMut(&mut Self, &[Val]) -> Traced) -> Traced {
        let arrays: Vec<Array> = operands.iter().filter_map(|val| val.as_operand()?.array()).collect();
        let shapes: Vec<_> = arrays.iter().map(|array| self.b.shape(array.value)).collect();
        let mut shape = self.b.broadcast_shapes(&shapes);
        // The result keeps Fortran order if every matrix among the operands has it.
        let matrices = || arrays.iter().filter(|array| array.ndim > 1);
        let flips = shape.len() > 1 && matrices().all(|array| array.layout == Layout::F);
        let mut views = Vec::new();
        for array in arrays.iter() {
            let stretched = self.b.stretch(*array, &shape);
            views.push(if flips { self.b.transposed(stretched) } else { stretched });
        }
        let mut element = |tracer: &mut Self, index: &[Value]| {
            let mut views = views.iter();
            let mut element = |val: &Val| match val {
                Val::Array(_) if let Some(view) = views.next() => Val::Scalar(tracer.b.element(*view, index)),
                _ => val.clone(),
            };
            let elements: Vec<_> = operands.iter().map(&mut element).collect();
            kernel(tracer, &elements)
        };
        if shape.is_empty() {
            return element(self, &[]);
        }
        if flips {
            shape.reverse();
        }
        let result = self.tabulate(&shape, &mut element)?;
        Ok(Val::Array(if flips { self.b.transposed(result) } else { result }))
    }

    /// A new array whose elements are computed from their indices, in any order.
    pub fn tabulate(
        &mut self,
        shape: &[Value],
        element: &mut dyn FnMut(&mut Self, &[Value]) -> Traced,
    ) -> Traced<Array> {
        let threads = self.wants_threads();
        let cells = self.state.cells.clone();
        let (label, index, _) = self.b.open_loop(shape, &[]);
        let val = element(self, &index).and_then(|val| self.as_element(&val));
        let problem = match val.and_then(|val| self.one_number(val)) {
            Ok(Val::Scalar(scalar)) => {
                self.state.cells = cells;
                return Ok(self.b.collect(label, shape, scalar, threads));
            }
            Ok(other) => format!("gives {}", self.describe(&other)),
            Err(Stop::Diverges) => match self.unit.deferred.clone() {
                Some(error) => return Err(error.into()),
                None => "always raises".to_owned(),
            },
            Err(stop) => return Err(stop),
        };
        Err(Diagnostic::new("kernel-result", format!("each element must be a number, but the function {problem}"))
            .mismatch(Mismatch::Explained)
            .help("return one number on every path")
            .into())
    }

    /// A kernel's result. A 0-d array, such as `np.where` gives for numbers, stands for its element.
    pub fn as_element(&mut self, result: &Val) -> Traced {
        if matches!(result, Val::Scalar(_)) {
            return Ok(result.clone());
        }
        self.split(std::slice::from_ref(result), &mut |tracer, variants| match variants[0] {
            Val::Array(array) if array.ndim == 0 => Ok(Val::Scalar(tracer.b.element(array, &[]))),
            _ => Ok(variants[0].clone()),
        })
    }

    pub fn copy_as(&mut self, array: Array, dtype: DType, layout: Layout) -> Array {
        let flips = layout == Layout::F;
        let source = if flips { self.b.transposed(array) } else { array };
        let shape = self.b.shape(source.value);
        let (label, index, _) = self.b.open_loop(&shape, &[]);
        let element = self.b.element(source, &index);
        let element = self.b.convert(element, dtype);
        let copy = self.b.collect(label, &shape, element, self.wants_threads());
        if flips { self.b.transposed(copy) } else { copy }
    }

    /// Fails unless values of `dtype` can be stored in the array.
    pub fn check_store(&mut self, array: Array, dtype: DType) -> Traced<()> {
        let (problem, help) = if !array.writable {
            (
                "so it cannot be changed",
                "work on a `.copy()`; pass a global array as an argument, and convert one of another byte order first",
            )
        } else if dtype.kind() == Kind::Complex && array.dtype.kind() != Kind::Complex {
            ("so it cannot hold a complex number", "store `.real` or `abs(...)`, or give the array a complex dtype")
        } else {
            return Ok(());
        };
        Err(Diagnostic::new("bad-store", format!("{}, {problem}", self.subject(&Val::Array(array))))
            .mismatch(Mismatch::Explained)
            .help(help)
            .into())
    }

    /// `array[...] = source`
    pub fn assign(&mut self, array: Array, source: Operand) -> Traced<()> {
        self.check_store(array, source.dtype())?;
        self.b.assign(array, source, self.wants_threads());
        Ok(())
    }
}
