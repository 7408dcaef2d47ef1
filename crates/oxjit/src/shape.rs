//! The extents of arrays.

use crate::{Error, Result};

pub(crate) type Shape = smallvec::SmallVec<[usize; 4]>;

const MAX_AXES: usize = 32;
/// No machine has this many, and byte offsets stay far from overflowing.
const MAX_ELEMENTS: usize = 1 << 56;

/// The number of elements, if an array can have this shape.
pub(crate) fn checked_size(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_AXES {
        return Err(Error::Shape(format!("an array has at most {MAX_AXES} axes, not {}", shape.len())));
    }
    match shape.iter().try_fold(1usize, |size, &extent| size.checked_mul(extent.max(1))) {
        Some(..=MAX_ELEMENTS) => Ok(shape.iter().product()),
        _ => Err(Error::Shape(format!("an array of shape {shape:?} is too large"))),
    }
}

pub(crate) fn ensure_holds(shape: &[usize], count: usize) -> Result<()> {
    match checked_size(shape)? {
        size if size == count => Ok(()),
        size => Err(Error::Shape(format!("the shape {shape:?} holds {size} elements, not {count}"))),
    }
}

/// Without its axes of extent one.
pub(crate) fn squeezed(shape: &[usize]) -> Shape {
    shape.iter().copied().filter(|&extent| extent != 1).collect()
}

/// NumPy's rule: shapes line up at their last axis, and an extent of one stretches.
pub(crate) fn broadcast(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (mut common, shorter) = if a.len() < b.len() { (Shape::from(b), a) } else { (Shape::from(a), b) };
    for (common, &extent) in common.iter_mut().rev().zip(shorter.iter().rev()) {
        if *common == 1 {
            *common = extent;
        } else if extent != 1 && extent != *common {
            return Err(Error::Shape(format!("the shapes {a:?} and {b:?} cannot be broadcast together")));
        }
    }
    Ok(common)
}
