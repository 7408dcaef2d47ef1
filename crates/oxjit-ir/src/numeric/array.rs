//! Typed arrays: allocation, broadcasting, slicing and transposition.

use super::Scalar;
use crate::*;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array {
    pub value: Value,
    pub dtype: DType,
    pub ndim: u8,
    pub layout: Layout,
    pub writable: bool,
}

/// What a ufunc takes.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Array(Array),
    Scalar(Scalar),
}

impl Operand {
    pub fn map(self, change: impl FnOnce(Array) -> Array) -> Operand {
        match self {
            Operand::Array(array) => Operand::Array(change(array)),
            scalar => scalar,
        }
    }

    pub fn dtype(self) -> DType {
        match self {
            Operand::Array(array) => array.dtype,
            Operand::Scalar(scalar) => scalar.dtype,
        }
    }

    pub fn array(self) -> Option<Array> {
        match self {
            Operand::Array(array) => Some(array),
            Operand::Scalar(_) => None,
        }
    }
}

/// One item of a basic index, with `...` already expanded.
#[derive(Clone, Copy, Debug)]
pub enum Subscript {
    /// A position that is in range.
    At(Value),
    /// As written: any of them may be negative or out of range.
    Slice {
        start: Option<Value>,
        stop: Option<Value>,
        step: Option<Value>,
    },
    NewAxis,
}

impl Subscript {
    pub const ALL: Subscript = Subscript::Slice { start: None, stop: None, step: None };
}

impl Array {
    pub fn rank(self) -> usize {
        self.ndim.into()
    }
}

impl Builder {
    /// A writable array of `dtype` from an IR value.
    pub fn typed_array(&self, value: Value, dtype: DType) -> Array {
        let ArrayTy { ndim, layout, .. } = self.func.array_ty(value);
        Array { value, dtype, ndim, layout, writable: true }
    }

    /// A view that has its parent's dtype and writability.
    pub fn view_of(&mut self, parent: Array, shape: &[Value], maps: &[AxisMap], layout: Layout) -> Array {
        let value = self.view(parent.value, shape, maps, layout);
        Array { writable: parent.writable, ..self.typed_array(value, parent.dtype) }
    }

    /// A new array in C order.
    pub fn allocate(&mut self, shape: &[Value], dtype: DType, zeroed: bool) -> Array {
        let zero = self.int(0);
        let signs = shape
            .iter()
            .fold(zero, |signs, &extent| if self.is_nonnegative(extent) { signs } else { self.or(signs, extent) });
        let valid = self.compare(Compare::SLe, zero, signs);
        let message = [Piece::text("negative dimensions are not allowed: "), Piece::Shape(shape.len())];
        self.check(valid, Site::new("ValueError", message), shape);
        let ty = ArrayTy { element: dtype.element(), ndim: shape.len() as u8, layout: Layout::C };
        let value = self.value(OpKind::Alloc { zeroed }, shape, Ty::Array(ty));
        self.typed_array(value, dtype)
    }

    /// Ends a loop opened over `shape` as the array whose element there is `element`.
    pub fn collect(&mut self, label: RegionId, shape: &[Value], element: Scalar, threads: bool) -> Array {
        let parts = self.stored_parts(element);
        self.jump(label, &parts);
        let ty = ArrayTy { element: element.dtype.element(), ndim: shape.len() as u8, layout: Layout::C };
        let value = self.close_map(threads, shape, ty);
        self.typed_array(value, element.dtype)
    }

    pub fn element(&mut self, array: Array, index: &[Value]) -> Scalar {
        let parts = self.load(array.value, index);
        self.loaded(array.dtype, &parts)
    }

    pub fn operand_at(&mut self, operand: Operand, index: &[Value]) -> Scalar {
        match operand {
            Operand::Array(array) => self.element(array, index),
            Operand::Scalar(scalar) => scalar,
        }
    }

    pub fn set_element(&mut self, array: Array, index: &[Value], element: Scalar) {
        let element = self.convert(element, array.dtype);
        let parts = self.stored_parts(element);
        self.store(array.value, index, &parts);
    }

    /// `array[...] = source`, cast to the array's dtype. The two may overlap.
    pub fn assign(&mut self, array: Array, source: Operand, threads: bool) {
        // `a[i:j] += b` ends by assigning the view to itself.
        if source.array().is_some_and(|source| source.value == array.value) {
            return;
        }
        let shape = self.shape(array.value);
        let source = source.map(|source| self.broadcast_to(source, &shape, |from| assignment_mismatch(from, &shape)));
        let flips = array.layout == Layout::F;
        let (array, source) =
            if flips { (self.transposed(array), source.map(|s| self.transposed(s))) } else { (array, source) };
        let shape = self.shape(array.value);
        let (label, index, _) = self.open_loop(&shape, &[]);
        let element = self.operand_at(source, &index);
        let element = self.convert(element, array.dtype);
        let parts = self.stored_parts(element);
        self.jump(label, &parts);
        self.close_fill(threads, array.value, &shape);
    }

    /// The right operand of an operation in place, as a view with the shape of the left.
    pub fn fitted_to(&mut self, operand: Array, target: Array) -> Array {
        let shape = self.shape(target.value);
        let ranks_fit = self.bool(operand.ndim <= target.ndim);
        let (site, values) = assignment_mismatch(&self.shape(operand.value), &shape);
        self.check(ranks_fit, site, &values);
        self.broadcast_to(operand, &shape, |from| assignment_mismatch(from, &shape))
    }

    /// A view with the given shape, which raises what `mismatch` gives if there is none.
    pub fn broadcast_to(
        &mut self,
        array: Array,
        shape: &[Value],
        mismatch: impl FnOnce(&[Value]) -> (Arc<Site>, Values),
    ) -> Array {
        let own = self.shape(array.value);
        let one = self.int(1);
        let mut fits = self.bool(true);
        for (axis, &extent) in own.iter().enumerate() {
            let target = (axis + shape.len()).checked_sub(own.len()).map_or(one, |axis| shape[axis]);
            let same = self.compare(Compare::Eq, extent, target);
            let single = self.compare(Compare::Eq, extent, one);
            let either = self.or(same, single);
            fits = self.and(fits, either);
        }
        let (site, values) = mismatch(&own);
        self.check(fits, site, &values);
        self.stretch(array, shape)
    }

    /// [`Builder::broadcast_to`] for a shape that is known to fit.
    pub fn stretch(&mut self, array: Array, shape: &[Value]) -> Array {
        let own = self.shape(array.value);
        let zero = self.int(0);
        if *own == *shape {
            return array;
        }
        let mut map = |(axis, &extent): (usize, &Value)| match (axis + shape.len()).checked_sub(own.len()) {
            Some(axis) if self.func.as_int(extent) != Some(1) => {
                // Either test would do. The first keeps short axes contiguous, and the second is the one that folds.
                let is_same = self.compare(Compare::Eq, extent, shape[axis]);
                let is_long = self.compare_int(Compare::Ne, extent, 1);
                let moves = self.or(is_same, is_long);
                AxisMap { axis: Some(axis as u8), start: zero, step: self.cast(Cast::ZeroExtend, moves, Lane::I64) }
            }
            _ => AxisMap { axis: None, start: zero, step: zero },
        };
        let maps: Vec<_> = own.iter().enumerate().map(&mut map).collect();
        self.view_of(array, shape, &maps, Layout::Any)
    }

    /// The shape that these all broadcast to. Raises if there is none.
    pub fn broadcast_shapes(&mut self, shapes: &[Values]) -> Values {
        let ndim = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
        let one = self.int(1);
        let mut fits = self.bool(true);
        let mut result: Values = smallvec::smallvec![one; ndim];
        for shape in shapes {
            for (common, &extent) in result[ndim - shape.len()..].iter_mut().zip(shape) {
                if extent == one {
                    continue;
                }
                let tests = [(*common, one), (extent, one), (*common, extent)];
                let [grows, single, same] = tests.map(|(a, b)| self.compare(Compare::Eq, a, b));
                let stays = self.or(single, same);
                let compatible = self.or(grows, stays);
                (fits, *common) = (self.and(fits, compatible), self.select(grows, extent, *common));
            }
        }
        let listed = shapes.iter().flat_map(|shape| [Piece::text(" "), Piece::Shape(shape.len())]);
        let message: Vec<_> =
            [Piece::text("operands could not be broadcast together with shapes")].into_iter().chain(listed).collect();
        self.check(fits, Site::new("ValueError", message), &shapes.iter().flatten().copied().collect::<Values>());
        result
    }

    /// The view whose axis `k` is the array's axis `order[k]`.
    pub fn permuted(&mut self, array: Array, order: &[usize]) -> Array {
        let shape: Values = order.iter().map(|&axis| self.dim(array.value, axis)).collect();
        let mut maps = vec![self.whole_axis(0); order.len()];
        order.iter().enumerate().for_each(|(new, &old)| maps[old] = self.whole_axis(new));
        let layout = match array.layout {
            layout if order.is_sorted() => layout,
            Layout::C if order.iter().rev().is_sorted() => Layout::F,
            Layout::F if order.iter().rev().is_sorted() => Layout::C,
            _ => Layout::Any,
        };
        self.view_of(array, &shape, &maps, layout)
    }

    pub fn transposed(&mut self, array: Array) -> Array {
        self.permuted(array, &(0..array.rank()).rev().collect::<Vec<_>>())
    }

    /// `array[subscripts]`, with one `At` or `Slice` for each axis.
    pub fn subscript(&mut self, array: Array, subscripts: &[Subscript]) -> Array {
        let mut shape = Values::new();
        let mut maps = Vec::new();
        let zero = self.int(0);
        // For each axis of the parent: whether it is kept, whole, and unbroken.
        let mut coverage = Vec::new();
        for subscript in subscripts {
            match *subscript {
                Subscript::NewAxis => shape.push(self.int(1)),
                Subscript::At(start) => {
                    maps.push(AxisMap { axis: None, start, step: zero });
                    coverage.push((false, false, true));
                }
                Subscript::Slice { start, stop, step } => {
                    let extent = self.dim(array.value, maps.len());
                    let (start, step, length) = self.resolve_slice(start, stop, step, extent);
                    maps.push(AxisMap { axis: Some(shape.len() as u8), start, step });
                    let unbroken = self.func.as_int(step) == Some(1);
                    coverage.push((true, unbroken && length == extent, unbroken));
                    shape.push(length);
                }
            }
        }
        if array.layout == Layout::F {
            coverage.reverse();
        }
        let mut kept = coverage.iter().skip_while(|axis| !axis.0);
        let contiguous = kept.next().is_none_or(|outermost| outermost.2) && kept.all(|axis| axis.1);
        self.view_of(array, &shape, &maps, if contiguous { array.layout } else { Layout::Any })
    }

    /// A slice's first position, step and length on an axis. The position means nothing if the length is 0.
    pub fn resolve_slice(
        &mut self,
        start: Option<Value>,
        stop: Option<Value>,
        step: Option<Value>,
        extent: Value,
    ) -> (Value, Value, Value) {
        let zero = self.int(0);
        let one = self.int(1);
        let minus_one = self.int(-1);
        let step = step.unwrap_or(one);
        if step == one && start.is_none_or(|start| start == zero) && stop.is_none_or(|stop| stop == extent) {
            return (zero, one, extent);
        }
        let nonzero = self.compare(Compare::Ne, step, zero);
        self.check(nonzero, Site::plain("ValueError", "slice step cannot be zero"), &[]);
        let backwards = self.compare(Compare::SLt, step, zero);
        let last = self.sub(extent, one);
        // Each bound is clamped on one side only: past the other the length comes out as 0 anyway. That keeps the
        // lengths of `a[1:-1]` and `a[2:]` the same expression.
        let forwards = self.not(backwards);
        let low = self.select(backwards, minus_one, zero);
        let high = self.select(backwards, last, extent);
        let mut bound = |given: Option<Value>, is_low: Value| {
            let Some(given) = given else { return self.select(is_low, low, high) };
            let at = self.value(OpKind::Index { wraps: true, check: None }, &[given, extent], Ty::I64);
            let raised = if self.is_nonnegative(given) { at } else { self.binary(Binary::SMax, at, low) };
            let lowered = if self.range(given).1 < 0 { at } else { self.binary(Binary::SMin, at, high) };
            self.select(is_low, raised, lowered)
        };
        let start = bound(start, forwards);
        let stop = bound(stop, backwards);
        (start, step, self.range_length(start, stop, step))
    }

    /// `len(range(start, stop, step))`, for a step that is not 0.
    pub fn range_length(&mut self, start: Value, stop: Value, step: Value) -> Value {
        let zero = self.int(0);
        let backwards = self.compare_int(Compare::SLt, step, 0);
        let low = self.select(backwards, stop, start);
        let high = self.select(backwards, start, stop);
        let negated = self.neg(step);
        let stride = self.select(backwards, negated, step);
        if self.func.as_int(stride) == Some(1) {
            return self.distance(low, high);
        }
        let distance = self.sub(high, low);
        let short = self.binary_int(Binary::Sub, distance, 1);
        let any = self.compare(Compare::SLt, low, high);
        // A small quotient is quicker to find, and an empty range would have a huge one.
        let short = self.select(any, short, zero);
        let stride = self.binary_int(Binary::UMax, stride, 1);
        let is_power_of_two = self.func.as_int(stride).is_some_and(|stride| stride.count_ones() == 1);
        let steps = if is_power_of_two {
            self.integer_divmod(short, stride, false).0
        } else {
            self.binary(Binary::UDiv, short, stride)
        };
        let length = self.binary_int(Binary::Add, steps, 1);
        let length = self.select(any, length, zero);
        self.saturated(length)
    }

    /// How many integers there are from `low` up to `high`.
    fn distance(&mut self, low: Value, high: Value) -> Value {
        let (lows, highs) = (self.range(low), self.range(high));
        let may_underflow = highs.0.checked_sub(lows.1).is_none();
        let may_overflow = highs.1.checked_sub(lows.0).is_none();
        let high = if may_underflow || may_overflow { self.binary(Binary::SMax, high, low) } else { high };
        let distance = self.sub(high, low);
        if may_overflow { self.saturated(distance) } else { self.binary_int(Binary::SMax, distance, 0) }
    }

    /// An unsigned count as a signed one. No loop lasts long enough to tell the difference.
    fn saturated(&mut self, count: Value) -> Value {
        let count = self.binary_int(Binary::UMin, count, i64::MAX);
        self.binary_int(Binary::SMax, count, 0)
    }
}

fn assignment_mismatch(from: &[Value], to: &[Value]) -> (Arc<Site>, Values) {
    let start = Piece::text("could not broadcast input array from shape ");
    let middle = Piece::text(" into shape ");
    let message = [start, Piece::Shape(from.len()), middle, Piece::Shape(to.len())];
    (Site::new("ValueError", message), [from, to].concat().into())
}
