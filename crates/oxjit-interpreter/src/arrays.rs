//! Arrays, before they become addresses. One is held as its fields: owner, data, extents and byte strides.

use crate::frame::{Frame, Word};
use crate::memory::{Area, Kind, Memory};
use crate::stop::{FaultKind, Outcome, fault};
use oxjit_ir::{ArrayTy, Layout, Op, Value};
use smallvec::SmallVec;

pub const OWNER: usize = 0;
pub const DATA: usize = 1;
const EXTENTS: usize = 2;

/// The extents and the strides.
fn geometry(fields: &[Word]) -> (&[Word], &[Word]) {
    fields[EXTENTS..].split_at((fields.len() - EXTENTS) / 2)
}

/// Defines an array. The strides of a contiguous one follow from its type, whatever is given.
pub fn define(frame: &mut Frame, array: Value, fields: impl IntoIterator<Item = Word>) {
    let ArrayTy { element, ndim, layout } = frame.func.array_ty(array);
    let ndim = usize::from(ndim);
    fields.into_iter().enumerate().for_each(|(at, field)| frame.set_lane(array, at, field));
    if layout == Layout::Any {
        return;
    }
    let mut stride = element.bytes();
    for step in 0..ndim {
        let axis = if layout == Layout::F { step } else { ndim - 1 - step };
        frame.set_lane(array, EXTENTS + ndim + axis, Word::new(stride as u64));
        stride = stride.wrapping_mul(frame.lane(array, EXTENTS + axis).int());
    }
}

pub fn scalars(frame: &Frame, values: &[Value]) -> SmallVec<[Word; 8]> {
    values.iter().map(|&value| frame.scalar(value)).collect()
}

/// A size that overflows is negative, and so cannot be allocated.
pub fn size_in_bytes(ty: ArrayTy, extents: &[Word]) -> Outcome<i64> {
    let times = |bytes: u64, extent: &Word| Ok(bytes.saturating_mul(extent.defined("an extent")?.bits));
    extents.iter().try_fold(ty.element.bytes() as u64, times).map(|bytes| bytes as i64)
}

pub fn view(frame: &mut Frame, op: &Op, axes: &[Option<u8>]) {
    let ndim = usize::from(frame.func.array_ty(op.result()).ndim);
    let parent = frame.words(op.array());
    let (extents, maps) = op.geometry().split_at(ndim);
    let mut fields = scalars(frame, extents);
    fields.insert_from_slice(0, &parent[..EXTENTS]);
    fields.resize(EXTENTS + 2 * ndim, Word::new(0));
    for ((axis, map), stride) in axes.iter().zip(maps.chunks(2)).zip(geometry(parent).1) {
        let mut advance = |field: usize, count: Word| {
            fields[field] = fields[field].offset(count.int().wrapping_mul(stride.int())).poisoned_if(count.is_poison);
        };
        advance(DATA, frame.scalar(map[0]));
        if let Some(axis) = axis {
            advance(EXTENTS + ndim + usize::from(*axis), frame.scalar(map[1]));
        }
    }
    define(frame, op.result(), fields);
}

pub fn restride(frame: &mut Frame, op: &Op) {
    let parent = frame.words(op.array());
    let offset = frame.scalar(op.offset());
    let start = [parent[OWNER], parent[DATA].offset(offset.int()).poisoned_if(offset.is_poison)];
    let geometry = scalars(frame, op.geometry());
    define(frame, op.result(), start.into_iter().chain(geometry));
}

/// The address of an element.
#[inline]
pub fn element(frame: &Frame, array: Value, index: &[Value]) -> Outcome<Word> {
    let fields = frame.words(array);
    let (extents, strides) = geometry(fields);
    let mut pointer = fields[DATA];
    for (axis, &position) in index.iter().enumerate() {
        let position = frame.scalar(position).defined("an index")?.int();
        let extent = extents[axis].int();
        if !(0..extent).contains(&position) {
            return fault(FaultKind::OutOfRange, format!("index {position} on axis {axis}, whose extent is {extent}"));
        }
        pointer = pointer.offset(position.wrapping_mul(strides[axis].int())).poisoned_if(strides[axis].is_poison);
    }
    Ok(pointer)
}

/// Visits the address of each element.
pub fn each_element(fields: &[Word], visit: &mut dyn FnMut(Word) -> Outcome) -> Outcome {
    fn from(start: Word, extents: &[Word], strides: &[Word], visit: &mut dyn FnMut(Word) -> Outcome) -> Outcome {
        let ([extent, extents @ ..], [stride, strides @ ..]) = (extents, strides) else { return visit(start) };
        (0..extent.int()).try_for_each(|at| from(start.offset(at.wrapping_mul(stride.int())), extents, strides, visit))
    }
    let (extents, strides) = geometry(fields);
    from(fields[DATA], extents, strides, visit)
}

impl Memory {
    pub fn load_op(&mut self, frame: &mut Frame, op: &Op) -> Outcome {
        let lane = frame.func.lane(op.array());
        let mut pointer = element(frame, op.array(), frame.func.element_index(op))?;
        for &part in &op.results {
            frame.set_scalar(part, self.read(pointer, lane)?);
            pointer = pointer.offset(lane.bytes().into());
        }
        Ok(())
    }

    pub fn store_op(&mut self, frame: &Frame, op: &Op) -> Outcome {
        let ty = frame.func.array_ty(op.array());
        let mut pointer = element(frame, op.array(), frame.func.element_index(op))?;
        for &part in frame.func.stored_parts(op) {
            self.write(pointer, ty.element.lane, frame.scalar(part))?;
            pointer = pointer.offset(ty.element.lane.bytes().into());
        }
        Ok(())
    }

    /// Ties an argument's data to the bytes between its lowest element and its highest.
    pub fn add_argument(&mut self, ty: ArrayTy, fields: &mut [Word]) {
        let data = fields[DATA].bits as usize;
        let mut bytes = data..data + ty.element.bytes() as usize;
        let (extents, strides) = geometry(fields);
        for (extent, stride) in extents.iter().zip(strides) {
            let reach = (extent.int() - 1).wrapping_mul(stride.int()) as isize;
            bytes = bytes.start.wrapping_add_signed(reach.min(0))..bytes.end.wrapping_add_signed(reach.max(0));
        }
        if extents.iter().any(|extent| extent.bits == 0) {
            bytes = data..data;
        }
        let id = self.add(Area::new(Kind::Argument, bytes));
        fields[DATA] = self.pointer(id, data);
    }
}
