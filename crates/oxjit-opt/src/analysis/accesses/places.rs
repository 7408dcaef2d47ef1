//! Says which memory each access in a loop touches, in terms that hold for all its iterations.
//!
//! A [`Place`] is a value from outside the loop and a path through lists and objects, so `rows[i]` for every `i` is
//! one place. An access has a subscript for each step along a list, and then one for each axis of the array. Two
//! accesses of one place then meet only where all their subscripts are equal, provided that the place does not overlap
//! itself. Whether it does, and whether two places overlap, is for a test at run time.
//!
//! Memory that an iteration has made for itself is left out.
//!
//! Left out: paths with no end, as along a linked list. Such an access has an unknown referent, and conflicts with all
//! that it may meet.

use super::effects::{Summaries, Touch};
use super::provenance::{Origin, Origins, Provenance};
use crate::analysis::{arrivals, incoming, items_of, object_of};
use oxjit_ir::*;
use smallvec::{SmallVec, smallvec};

/// A value that may be more things than this is not followed.
const MAX_CANDIDATES: usize = 16;
const MAX_DEPTH: usize = 24;

/// From an object to a reference that it holds. Offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Member(i64),
    /// At this offset within any item.
    Item(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaf {
    /// At the end of a path, its data's address is `data` bytes after its owner, and its other fields follow that at
    /// a distance of `spacing`.
    Array { ty: ArrayTy, data: i64, spacing: i64 },
    /// An object, or the address of a generator.
    Word,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub root: Value,
    pub path: SmallVec<[Step; 2]>,
    pub leaf: Leaf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Elements,
    /// A list's length and capacity, and the address of its items.
    Header,
    Items,
    Generator,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Referent {
    Place(Place),
    /// Some array or object that no path describes.
    Unknown,
    /// Every part of whatever has these origins.
    Region,
    Anything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscript {
    At(Value),
    /// `start + step * k`, for each `k` below the extent.
    Sweep {
        start: Value,
        step: Value,
        extent: Value,
    },
    /// From the first up to the second: a field of a record.
    Bytes(i64, i64),
    Any,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub op: OpId,
    pub referent: Referent,
    pub part: Part,
    /// The array or object as the operation names it, but never a view.
    pub via: Value,
    pub origins: Origins,
    pub subscripts: SmallVec<[Subscript; 3]>,
    pub is_write: bool,
}

impl Place {
    /// Whether it stands for several arrays or objects.
    pub fn is_many(&self) -> bool {
        self.path.iter().any(|step| matches!(step, Step::Item(_)))
    }
}

impl Access {
    pub fn place(&self) -> Option<&Place> {
        if let Referent::Place(place) = &self.referent { Some(place) } else { None }
    }
}

impl Subscript {
    pub fn map(self, rename: impl Fn(Value) -> Value) -> Subscript {
        match self {
            Subscript::At(position) => Subscript::At(rename(position)),
            Subscript::Sweep { start, step, extent } => {
                Subscript::Sweep { start: rename(start), step: rename(step), extent: rename(extent) }
            }
            Subscript::Bytes(..) | Subscript::Any => self,
        }
    }

    pub fn values(self) -> Values {
        match self {
            Subscript::At(position) => smallvec![position],
            Subscript::Sweep { start, step, extent } => smallvec![start, step, extent],
            Subscript::Bytes(..) | Subscript::Any => Values::new(),
        }
    }
}

/// One thing that a reference may be.
#[derive(Clone)]
struct Candidate {
    place: Place,
    subscripts: SmallVec<[Subscript; 3]>,
}

struct Finder<'a> {
    func: &'a Func,
    provenance: &'a Provenance<'a>,
    id: OpId,
    inside: &'a EntitySet<Value>,
    found: Vec<Access>,
}

/// `inside` has the values that the loop defines.
pub fn accesses_in(
    func: &Func,
    provenance: &Provenance,
    summaries: &Summaries,
    id: OpId,
    inside: &EntitySet<Value>,
) -> Vec<Access> {
    let mut finder = Finder { func, provenance, id, inside, found: Vec::new() };
    func.walk(func.ops[id].body(), &mut |id, op| {
        // An atomic update is meant to be shared.
        if !matches!(op.kind, OpKind::Atomic(_)) {
            summaries.touches(func, op, &mut |touch, is_write| finder.touch(id, touch, is_write));
        }
    });
    finder.found
}

impl Finder<'_> {
    fn is_private(&self, origins: &[Origin]) -> bool {
        let is_own = |made| self.provenance.around(made).any(|outer| outer == self.id);
        origins.iter().all(|&origin| matches!(origin, Origin::Made(made) if is_own(made)))
    }

    fn touch(&mut self, id: OpId, touch: Touch, is_write: bool) {
        let func = self.func;
        let op = &self.func.ops[id];
        let (referent, via, origins) = match touch {
            Touch::One(array) if matches!(op.kind, OpKind::Load | OpKind::Store) => {
                let index = func.element_index(op).iter().map(|&position| Subscript::At(position)).collect();
                return self.add(id, array, Part::Elements, Some(index), is_write);
            }
            Touch::Whole(array) if func.ty(array).as_array().is_some() => {
                return self.add(id, array, Part::Elements, None, is_write);
            }
            Touch::Whole(list) if func.ty(list) == Ty::OBJECT => {
                self.add(id, list, Part::Header, Some(smallvec![]), is_write);
                return self.add(id, list, Part::Items, Some(smallvec![Subscript::Any]), is_write);
            }
            Touch::One(address) if let Some(list) = object_of(func, address) => {
                return self.add(id, list, Part::Header, Some(smallvec![]), is_write);
            }
            Touch::One(address) if let Some((list, at)) = self.item(op, address) => {
                return self.add(id, list, Part::Items, Some(smallvec![at]), is_write);
            }
            Touch::Generator(address) => return self.add(id, address, Part::Generator, Some(smallvec![]), is_write),
            Touch::One(address) | Touch::Whole(address) => {
                (Referent::Region, address, self.provenance.origins(address))
            }
            Touch::Reachable(value) => (Referent::Region, value, self.provenance.reach(self.provenance.origins(value))),
            Touch::Outside => (Referent::Region, self.index(), smallvec![Origin::Outside]),
            Touch::Anything => (Referent::Anything, self.index(), smallvec![Origin::Anywhere]),
        };
        if !self.is_private(&origins) {
            let subscripts = SmallVec::new();
            self.found.push(Access { op: id, referent, part: Part::Elements, via, origins, subscripts, is_write });
        }
    }

    fn index(&self) -> Value {
        self.func.indices(&self.func.ops[self.id])[0]
    }

    /// The list and the byte offset of the word that an operation reads, writes or replaces.
    fn item(&self, op: &Op, address: Value) -> Option<(Value, Subscript)> {
        let is_direct = matches!(op.kind, OpKind::Read | OpKind::Write);
        let slot = if is_direct { Some(op) } else { self.func.def_op(address).filter(|op| op.kind == OpKind::Offset) };
        let Some(slot) = slot else { return Some((items_of(self.func, address)?, Subscript::Bytes(0, 1))) };
        let constant = self.func.as_int(slot.offset()).map(|offset| Subscript::Bytes(offset, offset + 1));
        Some((items_of(self.func, slot.base())?, constant.unwrap_or(Subscript::At(slot.offset()))))
    }

    /// With no subscripts, it is the whole of an array.
    fn add(&mut self, op: OpId, value: Value, part: Part, own: Option<SmallVec<[Subscript; 3]>>, is_write: bool) {
        let origins = match part {
            Part::Generator => smallvec![Origin::Outside],
            _ => self.provenance.origins(value),
        };
        if self.is_private(&origins) {
            return;
        }
        let mut via = value;
        while let Some(view) = self.func.def_op(via).filter(|op| self.is_followed_view(op)) {
            via = view.array();
        }
        let mut access =
            Access { op, referent: Referent::Unknown, part, via, origins, subscripts: smallvec![], is_write };
        let Some(candidates) = self.resolve(value, own, &mut Vec::new()) else { return self.found.push(access) };
        for candidate in candidates {
            (access.referent, access.subscripts) = (Referent::Place(candidate.place), candidate.subscripts);
            self.found.push(access.clone());
        }
    }

    fn is_followed_view(&self, op: &Op) -> bool {
        matches!(op.kind, OpKind::View(_)) || (op.kind == OpKind::Restride && self.inside.contains(op.result()))
    }

    /// All that a reference may be, but for private memory. `open` has the joins that are being followed, and marks
    /// the reads that were passed on the way.
    fn resolve(
        &self,
        value: Value,
        own: Option<SmallVec<[Subscript; 3]>>,
        open: &mut Vec<Value>,
    ) -> Option<Vec<Candidate>> {
        let func = self.func;
        let array = func.ty(value).as_array();
        let is_number = array.is_none() && func.ty(value) != Ty::OBJECT;
        if !is_number && self.is_private(&self.provenance.origins(value)) {
            return Some(Vec::new());
        }
        if let Some(at) = open.iter().position(|&earlier| earlier == value) {
            // A path that comes back to where it was, as along a linked list, has no end.
            let is_read = |&step: &Value| func.def_op(step).is_some_and(|op| op.kind == OpKind::Read);
            return (!open[at..].iter().any(is_read)).then(Vec::new);
        }
        if open.len() >= MAX_DEPTH {
            return None;
        }
        let subscripts =
            || own.clone().unwrap_or_else(|| smallvec![Subscript::Any; array.map_or(0, |ty| ty.ndim.into())]);
        open.push(value);
        let candidates = match func.def_op(value) {
            Some(view) if self.is_followed_view(view) => {
                let (parent, covered) = self.covered_by(view)?;
                self.resolve(parent, covered, open)
            }
            _ if !self.inside.contains(value) => {
                let leaf = array.map_or(Leaf::Word, |ty| Leaf::Array { ty, data: 0, spacing: 0 });
                Some(vec![Candidate {
                    place: Place { root: value, path: smallvec![], leaf },
                    subscripts: subscripts(),
                }])
            }
            Some(op) if op.kind == OpKind::Assemble => {
                let (owner, leaf) = self.stored_array(op)?;
                self.follow(owner, leaf, &subscripts(), open)
            }
            Some(op) if op.kind == OpKind::Read => self.follow(op, Leaf::Word, &subscripts(), open),
            Some(op) if op.kind == OpKind::Select => self.any_of(op.arms().into_iter(), &own, open),
            Some(op) if op.kind == OpKind::Scope => self.any_of(arrivals(func, op, value), &own, open),
            _ => self.carried(value, open),
        };
        open.pop();
        candidates
    }

    fn any_of(
        &self,
        values: impl Iterator<Item = Value>,
        own: &Option<SmallVec<[Subscript; 3]>>,
        open: &mut Vec<Value>,
    ) -> Option<Vec<Candidate>> {
        let mut all = Vec::new();
        for value in values {
            all.extend(self.resolve(value, own.clone(), open)?);
            if all.len() > MAX_CANDIDATES {
                return None;
            }
        }
        Some(all)
    }

    /// For what an inner loop carries. A subscript that was computed in that loop may be an earlier iteration's.
    fn carried(&self, value: Value, open: &mut Vec<Value>) -> Option<Vec<Candidate>> {
        let (id, values) = incoming(self.func, &self.provenance.owners, value).filter(|found| found.0 != self.id)?;
        let body = self.func.ops[id].body();
        let is_stale = |&value: &Value| self.func.home(value).is_some_and(|home| home >= body);
        let mut candidates = self.any_of(values.into_iter(), &None, open)?;
        for subscript in candidates.iter_mut().flat_map(|candidate| &mut candidate.subscripts) {
            if subscript.values().iter().any(is_stale) {
                *subscript = Subscript::Any;
            }
        }
        // An object's own subscripts were not handed down.
        (self.func.ty(value).as_array().is_some() || candidates.is_empty()).then_some(candidates)
    }

    /// Extends the paths to the list that a word is read from.
    fn follow(&self, read: &Op, leaf: Leaf, own: &[Subscript], open: &mut Vec<Value>) -> Option<Vec<Candidate>> {
        let list = items_of(self.func, read.base())?;
        // What an iteration keeps in a list of its own is not shown by any path.
        let is_made_inside = |&origin: &Origin| self.is_private(&[origin]);
        if self.provenance.origins(list).iter().all(is_made_inside) {
            return None;
        }
        open.push(read.result());
        let candidates = self.resolve(list, Some(smallvec![]), open);
        open.pop();
        let mut candidates = candidates?;
        for candidate in &mut candidates {
            match split_offset(self.func, read.offset()) {
                (None, offset) => candidate.place.path.push(Step::Member(offset)),
                (Some(item), within) => {
                    candidate.place.path.push(Step::Item(within));
                    candidate.subscripts.push(Subscript::At(item));
                }
            }
            candidate.place.leaf = leaf;
            candidate.subscripts.extend_from_slice(own);
        }
        Some(candidates)
    }

    /// For an array whose fields are all read from one item: the read of its owner, and where the others are.
    fn stored_array(&self, assemble: &Op) -> Option<(&Op, Leaf)> {
        let func = self.func;
        let made_by = |value, kind: OpKind| func.def_op(value).filter(|op| op.kind == kind);
        let [owner, data] = assemble.memory();
        let owner = made_by(owner, OpKind::Read)?;
        // The data is reached through the owner, as `owner + (data - owner)`.
        let (_, address, _) = func.as_binary(made_by(data, OpKind::Offset)?.offset())?;
        let data = made_by(address, OpKind::Cast(Cast::Bits))?.operand();
        let (item, first) = split_offset(func, owner.offset());
        let distance = |field: &Value| {
            let read = made_by(*field, OpKind::Read)
                .filter(|read| items_of(func, read.base()) == items_of(func, owner.base()))?;
            let (same, offset) = split_offset(func, read.offset());
            (same == item).then_some(offset - first)
        };
        let distances = [data].iter().chain(assemble.geometry()).map(distance).collect::<Option<Vec<_>>>()?;
        let spacing = distances.get(1).map_or(0, |second| second - distances[0]);
        let is_even = distances.windows(2).all(|pair| pair[1] - pair[0] == spacing);
        is_even.then_some((owner, Leaf::Array { ty: func.array_ty(assemble.result()), data: distances[0], spacing }))
    }

    /// The array that a view is of, and the subscripts that it covers there. A `Restride` that starts at a constant
    /// offset is another way to look at its parent, and stays within it.
    fn covered_by(&self, view: &Op) -> Option<(Value, Option<SmallVec<[Subscript; 3]>>)> {
        let func = self.func;
        let OpKind::View(axes) = &view.kind else {
            func.as_int(view.offset())?;
            return Some(self.record_field(view).unwrap_or((view.array(), None)));
        };
        let extents = view.geometry();
        let subscript = |(axis, &[start, step]): (&Option<u8>, &[Value; 2])| match axis {
            None => Subscript::At(start),
            Some(axis) => Subscript::Sweep { start, step, extent: extents[usize::from(*axis)] },
        };
        Some((view.array(), Some(axes.iter().zip(view.starts_and_steps()).map(subscript).collect())))
    }

    /// A record is the last axis of an array of bytes, and a field is a small `Restride` of that.
    fn record_field(&self, field: &Op) -> Option<(Value, Option<SmallVec<[Subscript; 3]>>)> {
        let func = self.func;
        let ty = func.array_ty(field.result());
        let (extents, strides) = field.geometry().split_at(ty.ndim.into());
        let small = |value| func.as_int(value).filter(|known| (0..1 << 20).contains(known));
        let mut size = ty.element.bytes();
        for (&extent, &stride) in extents.iter().zip(strides) {
            size += (small(extent)? - 1).max(0) * small(stride)?;
        }
        let mut start = 0;
        let mut parent = field;
        while parent.kind == OpKind::Restride {
            start += small(parent.offset())?;
            parent = func.def_op(parent.array())?;
        }
        let row = func.ty(parent.results.first().copied()?).as_array()?;
        if !matches!(parent.kind, OpKind::View(_)) || row.ndim != 1 || row.element.bytes() != 1 {
            return None;
        }
        let (array, Some(mut subscripts)) = self.covered_by(parent)? else { return None };
        let last = subscripts.last_mut()?;
        let is_whole =
            matches!(*last, Subscript::Sweep { start, step, .. } if (small(start), small(step)) == (Some(0), Some(1)));
        if !is_whole {
            return None;
        }
        *last = Subscript::Bytes(start, start + size);
        Some((array, Some(subscripts)))
    }
}

/// The offset of a word in a list, as the start of an item, unless that is constant, plus a constant.
fn split_offset(func: &Func, offset: Value) -> (Option<Value>, i64) {
    match (func.as_int(offset), func.as_binary(offset)) {
        (Some(known), _) => (None, known),
        (_, Some((Binary::Add, item, within))) if let Some(within) = func.as_int(within) => (Some(item), within),
        _ => (Some(offset), 0),
    }
}
