//! Other ways to look at an expression's elements.

use super::{Axis, Expr, Op};
use crate::shape::{broadcast, ensure_holds};
use crate::{Element, Error, Result};
use std::ops::{Bound, RangeBounds};

impl Axis {
    fn whole(along: usize) -> Axis {
        Axis { along: Some(along), start: 0, step: 1 }
    }

    fn fixed(start: usize) -> Axis {
        Axis { along: None, start, step: 0 }
    }
}

impl<T: Element> Expr<'_, T> {
    fn view(self, shape: &[usize], axes: impl Iterator<Item = Axis>) -> Self {
        self.graph.add(Op::View(axes.collect()), &[self.node], shape)
    }

    /// Changes one axis. `choose` takes its extent, and gives the first position, the step and the new extent.
    fn stride(self, axis: usize, choose: impl FnOnce(usize) -> Result<(usize, i64, usize)>) -> Self {
        self.graph.attempt(|| {
            let (start, step, extent) = choose(self.extent(axis)?)?;
            let mut shape = self.shape();
            shape[axis] = extent;
            let own = |at| if at == axis { Axis { along: Some(at), start, step } } else { Axis::whole(at) };
            Ok(self.view(&shape, (0..shape.len()).map(own)))
        })
    }

    /// Repeats the elements along new leading axes, and along those of extent one.
    pub fn broadcast_to(self, shape: &[usize]) -> Self {
        let own = self.shape();
        if own == shape {
            return self;
        }
        if !broadcast(&own, shape).is_ok_and(|common| *common == *shape) {
            return self.graph.fail(Error::Shape(format!("the shape {own:?} cannot be broadcast to {shape:?}")));
        }
        let axis = |(&extent, along)| if extent == 1 { Axis::fixed(0) } else { Axis::whole(along) };
        self.view(shape, own.iter().zip(shape.len() - own.len()..).map(axis))
    }

    /// The same elements in row-major order, in another shape of the same size.
    pub fn reshape(self, shape: &[usize]) -> Self {
        let fits = ensure_holds(shape, self.shape().iter().product());
        self.graph.attempt(|| fits.map(|()| self.graph.add(Op::Reshape, &[self.node], shape)))
    }

    /// Adds an axis of extent one, as NumPy's `expand_dims` does.
    pub fn insert_axis(self, axis: usize) -> Self {
        let mut shape = self.shape();
        if axis > shape.len() {
            return self.graph.fail(Error::Shape(format!("cannot insert axis {axis} into the shape {shape:?}")));
        }
        shape.insert(axis, 1);
        self.reshape(&shape)
    }

    /// The view whose axis `k` is this one's axis `order[k]`.
    pub fn permute(self, order: &[usize]) -> Self {
        let own = self.shape();
        let axes: Vec<_> = (0..own.len()).filter_map(|axis| order.iter().position(|&old| old == axis)).collect();
        if order.len() != own.len() || axes.len() != own.len() {
            return self.graph.fail(Error::Shape(format!("{order:?} is not an order of the axes of {own:?}")));
        }
        self.view(&order.iter().map(|&old| own[old]).collect::<Vec<_>>(), axes.into_iter().map(Axis::whole))
    }

    /// Reverses the order of the axes.
    pub fn transpose(self) -> Self {
        self.permute(&(0..self.shape().len()).rev().collect::<Vec<_>>())
    }

    /// The part at one position of an axis, without that axis.
    pub fn at(self, axis: usize, position: usize) -> Self {
        self.graph.attempt(|| {
            let extent = self.extent(axis)?;
            let mut shape = self.shape();
            if position >= extent {
                return Err(Error::Shape(format!("axis {axis} of the shape {shape:?} has no position {position}")));
            }
            shape.remove(axis);
            let own = |at| if at == axis { Axis::fixed(position) } else { Axis::whole(at - usize::from(at > axis)) };
            Ok(self.view(&shape, (0..=shape.len()).map(own)))
        })
    }

    /// A range of the positions of an axis, which must lie within it.
    pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        self.stride(axis, |extent| {
            let start = match range.start_bound() {
                Bound::Included(&start) => start,
                Bound::Excluded(&before) => before.saturating_add(1),
                Bound::Unbounded => 0,
            };
            let end = match range.end_bound() {
                Bound::Included(&last) => last.saturating_add(1),
                Bound::Excluded(&end) => end,
                Bound::Unbounded => extent,
            };
            if start > end || end > extent {
                return Err(Error::Shape(format!("{start}..{end} is not within axis {axis}, of extent {extent}")));
            }
            Ok((start, 1, end - start))
        })
    }

    /// Every `step`th position of an axis, from the first.
    pub fn step_by(self, axis: usize, step: usize) -> Self {
        self.stride(axis, |extent| match step {
            0 => Err(Error::Argument("a step cannot be zero".into())),
            _ => Ok((0, step.min(extent) as i64, extent.div_ceil(step))),
        })
    }

    /// Reverses an axis.
    pub fn flip(self, axis: usize) -> Self {
        self.stride(axis, |extent| Ok((extent.saturating_sub(1), -1, extent)))
    }
}
