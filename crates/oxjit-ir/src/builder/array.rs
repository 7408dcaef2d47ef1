//! Arrays: their fields, views of them, and loads and stores, which look through views.

use super::Builder;
use crate::*;
use smallvec::{SmallVec, smallvec};

/// How a view indexes one axis of its parent: at `start + step * index[axis]`.
#[derive(Clone, Copy, Debug)]
pub struct AxisMap {
    pub axis: Option<u8>,
    pub start: Value,
    pub step: Value,
}

impl Builder {
    pub fn dim(&mut self, array: Value, axis: usize) -> Value {
        self.value(OpKind::Field(2 + axis as u8), &[array], Ty::I64)
    }

    pub fn shape(&mut self, array: Value) -> Values {
        (0..self.func.array_ty(array).ndim).map(|axis| self.dim(array, axis.into())).collect()
    }

    /// In bytes.
    pub fn strides(&mut self, array: Value) -> Values {
        let ndim = self.func.array_ty(array).ndim;
        (0..ndim).map(|axis| self.value(OpKind::Field(2 + ndim + axis), &[array], Ty::I64)).collect()
    }

    pub fn data(&mut self, array: Value) -> Value {
        self.value(OpKind::DATA, &[array], Ty::PTR)
    }

    /// The values that [`OpKind::Assemble`] takes.
    pub fn fields(&mut self, array: Value) -> Values {
        let tys = self.func.array_ty(array).fields();
        tys.enumerate().map(|(field, ty)| self.value(OpKind::Field(field as u8), &[array], ty)).collect()
    }

    pub fn assemble(&mut self, fields: &[Value], ty: ArrayTy) -> Value {
        self.value(OpKind::Assemble, fields, Ty::Array(ty))
    }

    /// An array with no gaps, from its owner and the address of its first element.
    pub fn contiguous_array(&mut self, memory: [Value; 2], shape: &[Value], ty: ArrayTy) -> Value {
        let fields = [&memory[..], shape, &self.contiguous_strides(shape, ty)].concat();
        self.assemble(&fields, ty)
    }

    /// A size that overflows saturates, and so fails to be allocated.
    pub fn array_bytes(&mut self, shape: &[Value], ty: ArrayTy) -> Value {
        let itemsize = self.int(ty.element.bytes());
        shape.iter().fold(itemsize, |bytes, &extent| self.binary(Binary::MulSaturating, bytes, extent))
    }

    /// The place of an index in C order.
    pub fn ravel(&mut self, index: &[Value], extents: &[Value]) -> Value {
        let zero = self.int(0);
        index.iter().zip(extents).fold(zero, |before, (&at, &extent)| {
            let scaled = self.mul(before, extent);
            self.add(scaled, at)
        })
    }

    /// The inverse of [`Builder::ravel`].
    pub fn unravel(&mut self, mut position: Value, extents: &[Value]) -> Values {
        let mut index = Values::from(extents);
        for at in index.iter_mut().skip(1).rev() {
            (position, *at) = self.integer_divmod(position, *at, false);
        }
        index.iter_mut().take(1).for_each(|first| *first = position);
        index
    }

    /// The values with each array replaced by its fields.
    pub fn flatten(&mut self, values: &[Value]) -> Values {
        let mut flat = Values::new();
        for &value in values {
            match self.ty(value) {
                Ty::Array(_) => flat.extend(self.fields(value)),
                _ => flat.push(value),
            }
        }
        flat
    }

    /// The inverse of [`Builder::flatten`].
    pub fn unflatten(&mut self, flat: &[Value], tys: &[Ty]) -> Values {
        let mut flat = flat.iter().copied();
        let mut next = |ty: &Ty| match *ty {
            Ty::Array(array) => {
                let fields: Values = flat.by_ref().take(array.fields().count()).collect();
                Some(self.assemble(&fields, array))
            }
            _ => flat.next(),
        };
        tys.iter().filter_map(&mut next).collect()
    }

    /// The byte strides of a contiguous array.
    pub fn contiguous_strides(&mut self, shape: &[Value], ty: ArrayTy) -> Values {
        let itemsize = self.int(ty.element.bytes());
        let mut stride = |axis: usize| {
            let elements = self.product(if ty.layout == Layout::F { &shape[..axis] } else { &shape[axis + 1..] });
            self.mul(elements, itemsize)
        };
        (0..shape.len()).map(&mut stride).collect()
    }

    /// The byte offset of an element from the array's data.
    pub fn element_offset(&mut self, array: Value, index: &[Value]) -> Value {
        let strides = self.strides(array);
        let zero = self.int(0);
        index.iter().zip(strides).fold(zero, |sum, (&at, stride)| {
            let bytes = self.mul(at, stride);
            self.add(sum, bytes)
        })
    }

    pub fn load(&mut self, array: Value, index: &[Value]) -> Values {
        let element = self.func.array_ty(array).element;
        let parts: SmallVec<[Ty; 2]> = smallvec![Ty::Scalar(element.lane); element.parts.into()];
        self.op(OpKind::Load, &[&[array], index].concat(), &parts)
    }

    pub fn store(&mut self, array: Value, index: &[Value], parts: &[Value]) {
        self.op(OpKind::Store, &[&[array], index, parts].concat(), &[]);
    }

    /// The whole of a parent's axis, as this axis of a view.
    pub fn whole_axis(&mut self, axis: usize) -> AxisMap {
        AxisMap { axis: Some(axis as u8), start: self.int(0), step: self.int(1) }
    }

    /// `maps` has one entry for each axis of the parent.
    pub fn view(&mut self, parent: Value, shape: &[Value], maps: &[AxisMap], layout: Layout) -> Value {
        let element = self.func.array_ty(parent).element;
        let ty = ArrayTy { element, ndim: shape.len() as u8, layout: layout.for_rank(shape.len()) };
        let mut args: Values = smallvec![parent];
        args.extend(shape.iter().copied().chain(maps.iter().flat_map(|map| [map.start, map.step])));
        self.value(OpKind::View(maps.iter().map(|map| map.axis).collect()), &args, Ty::Array(ty))
    }

    /// The same array, with another claim about its layout.
    pub fn relabel(&mut self, array: Value, layout: Layout) -> Value {
        let shape = self.shape(array);
        let maps: Vec<_> = (0..shape.len()).map(|axis| self.whole_axis(axis)).collect();
        self.view(array, &shape, &maps, layout)
    }

    fn axis_maps(axes: &[Option<u8>], args: &[Value]) -> Vec<AxisMap> {
        let pairs = args[args.len() - 2 * axes.len()..].chunks(2);
        axes.iter().zip(pairs).map(|(&axis, pair)| AxisMap { axis, start: pair[0], step: pair[1] }).collect()
    }

    /// The parent of a view, and how each of its axes is indexed.
    pub fn as_view(&self, array: Value) -> Option<(Value, Vec<AxisMap>)> {
        let op = self.func.def_op(array)?;
        let OpKind::View(axes) = &op.kind else { return None };
        Some((op.array(), Self::axis_maps(axes, &op.args)))
    }

    fn apply(&mut self, map: AxisMap, index: &[Value]) -> Value {
        let Some(axis) = map.axis else { return map.start };
        let along = self.mul(index[usize::from(axis)], map.step);
        self.add(along, map.start)
    }

    pub(super) fn fold_view(&mut self, kind: &OpKind, args: &[Value], results: &[Ty]) -> Option<Values> {
        let (&array, rest) = args.split_first()?;
        let OpKind::View(axes) = kind else {
            let (parent, maps) = self.as_view(array)?;
            let (index, stored) = rest.split_at(self.func.array_ty(array).ndim.into());
            let mut direct: Values = smallvec![parent];
            direct.extend(maps.into_iter().map(|map| self.apply(map, index)));
            direct.extend_from_slice(stored);
            return Some(self.op(kind.clone(), &direct, results));
        };
        let outer = Self::axis_maps(axes, args);
        let ty = results.first()?.as_array()?;
        let shape = &rest[..usize::from(ty.ndim)];
        let is_whole = |(axis, map): (usize, &AxisMap)| {
            (map.axis, self.func.as_int(map.start), self.func.as_int(map.step)) == (Some(axis as u8), Some(0), Some(1))
        };
        if self.ty(array) == Ty::Array(ty) && outer.iter().enumerate().all(is_whole) && *self.shape(array) == *shape {
            return Some(smallvec![array]);
        }
        let (parent, inner) = self.as_view(array)?;
        let starts: Values = outer.iter().map(|map| map.start).collect();
        let mut compose = |map: AxisMap| {
            let Some(through) = map.axis.map(|axis| outer[usize::from(axis)]) else { return map };
            AxisMap { axis: through.axis, start: self.apply(map, &starts), step: self.mul(map.step, through.step) }
        };
        let maps: Vec<_> = inner.into_iter().map(&mut compose).collect();
        Some(smallvec![self.view(parent, shape, &maps, ty.layout)])
    }

    pub(super) fn fold_field(&mut self, field: u8, array: Value) -> Option<Value> {
        let ty = self.func.array_ty(array);
        let field = usize::from(field);
        let ndim = usize::from(ty.ndim);
        if self.func.bits(array).is_some() {
            return Some(self.constant(ty.fields().nth(field)?, 0));
        }
        if field >= 2 + ndim && ty.layout != Layout::Any {
            let shape = self.shape(array);
            return Some(self.contiguous_strides(&shape, ty)[field - 2 - ndim]);
        }
        let op = self.func.def_op(array)?.clone();
        match (&op.kind, field) {
            (OpKind::Assemble, _) => Some(op.args[field]),
            (OpKind::View(_) | OpKind::Restride, 0) => Some(self.value(OpKind::OWNER, &[op.array()], Ty::OBJECT)),
            (OpKind::Restride, 1) => {
                let data = self.data(op.array());
                Some(self.offset(data, op.offset()))
            }
            (OpKind::Restride, _) => Some(op.geometry()[field - 2]),
            (OpKind::View(axes), 1) => {
                let starts: Values = Self::axis_maps(axes, &op.args).iter().map(|map| map.start).collect();
                let data = self.data(op.array());
                let bytes = self.element_offset(op.array(), &starts);
                Some(self.offset(data, bytes))
            }
            (OpKind::View(_), _) if field < 2 + ndim => Some(op.geometry()[field - 2]),
            (OpKind::View(axes), _) => {
                let axis = Some((field - 2 - ndim) as u8);
                let zero = self.int(0);
                let step = |map: &AxisMap| if map.axis == axis { map.step } else { zero };
                let steps: Values = Self::axis_maps(axes, &op.args).iter().map(step).collect();
                Some(self.element_offset(op.array(), &steps))
            }
            (OpKind::Alloc { .. } | OpKind::Map { .. }, 2..) => Some(op.args[field - 2]),
            _ => None,
        }
    }
}
