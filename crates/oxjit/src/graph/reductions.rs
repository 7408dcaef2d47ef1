//! Sums, means and extremes, of all elements or along axes.

use super::{Expr, Op};
use crate::shape::Shape;
use crate::{Element, Error, Float, Number};
use oxjit_ir::numeric::Operator;

impl<'g, T: Element> Expr<'g, T> {
    fn all_axes(self) -> Shape {
        (0..self.shape().len()).collect()
    }

    fn reduce(self, op: Operator, axes: &[usize]) -> Self {
        self.graph.attempt(|| {
            let own = self.shape();
            let mut count = 1;
            let mut reduced = vec![false; own.len()];
            for &axis in axes {
                let extent = self.extent(axis)?;
                if std::mem::replace(&mut reduced[axis], true) {
                    return Err(Error::Shape(format!("the axes {axes:?} repeat axis {axis}")));
                }
                count *= extent;
            }
            let shape: Shape = own.iter().zip(&reduced).filter(|pair| !pair.1).map(|pair| *pair.0).collect();
            match count {
                0 if op != Operator::Add => {
                    Err(Error::Shape(format!("the shape {own:?} has no least or greatest element along {axes:?}")))
                }
                1 => Ok(self.reshape(&shape)),
                _ => Ok(self.graph.add(Op::Reduce(op, reduced), &[self.node], &shape)),
            }
        })
    }

    /// The sum of all elements, or the number that are true. Its shape is `[]`.
    pub fn sum(self) -> Expr<'g, T::Sum> {
        self.sum_axes(&self.all_axes())
    }

    /// The sums along some axes, which the result lacks.
    pub fn sum_axes(self, axes: &[usize]) -> Expr<'g, T::Sum> {
        self.cast().reduce(Operator::Add, axes)
    }
}

impl<T: Number> Expr<'_, T> {
    /// The least element, or NaN if any is. There must be one.
    pub fn min(self) -> Self {
        self.min_axes(&self.all_axes())
    }

    /// The least elements along some axes, which the result lacks.
    pub fn min_axes(self, axes: &[usize]) -> Self {
        self.reduce(Operator::Minimum, axes)
    }

    /// The greatest element, or NaN if any is. There must be one.
    pub fn max(self) -> Self {
        self.max_axes(&self.all_axes())
    }

    /// The greatest elements along some axes, which the result lacks.
    pub fn max_axes(self, axes: &[usize]) -> Self {
        self.reduce(Operator::Maximum, axes)
    }
}

impl<T: Float> Expr<'_, T> {
    /// The mean of all elements, or NaN if there are none.
    pub fn mean(self) -> Self {
        self.mean_axes(&self.all_axes())
    }

    /// The means along some axes, which the result lacks.
    pub fn mean_axes(self, axes: &[usize]) -> Self {
        let count: f64 = axes.iter().filter_map(|&axis| self.extent(axis).ok()).map(|extent| extent as f64).product();
        self.sum_axes(axes) / self.graph.constant(count).cast::<T>()
    }
}
