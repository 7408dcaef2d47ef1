//! The areas of memory that a run knows, and the check that an access lies in a live one.
//!
//! No area's memory is reused while the run lasts, so an address always means the same area.

use crate::conflicts::{Conflicts, Time, Use};
use crate::frame::Word;
use crate::objects::Counted;
use crate::stop::{FaultKind, Outcome, fault, unsupported};
use std::collections::BTreeMap;
use std::ops::Range;

/// What unwritten bytes hold. As a number of any width it is huge.
pub const FILLER: u8 = 0x7b;
/// Larger buffers are taken to be written, since filling them would cost time and memory that the program does not.
const MAX_TRACKED_BYTES: usize = 64 << 20;
const MAX_HELD_BYTES: usize = 2 << 30;
/// No memory is mapped below this.
const NULL_PAGE: usize = 4096;

pub type AreaId = u32;
/// Stands for all the memory that the run knows nothing of.
pub const UNKNOWN: AreaId = 0;

/// What a pointer was derived from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub area: AreaId,
    /// Which run of a `Stack` operation gave it.
    generation: u16,
    /// An array's data is reached from its owner, but need not lie in it.
    pub may_leave: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unknown,
    Argument,
    Stack,
    Slots,
    Buffer,
    List,
    /// The buffer that holds a list's items.
    Items,
}

pub struct Area {
    pub kind: Kind,
    /// What may be accessed.
    pub bytes: Range<usize>,
    /// The end of the memory that is its alone. An access between there and `bytes` has missed it.
    pub claimed_end: usize,
    pub is_dead: bool,
    pub counted: Option<Counted>,
    /// A flag for each byte, or none if all count as written.
    pub written: Vec<bool>,
    /// [`Memory::routine_calls`] when it was last wholly unwritten.
    pub routine_calls: u64,
    pub born: Time,
    generation: u16,
    /// The memory of an area in a frame.
    _storage: Vec<u128>,
}

impl Area {
    pub fn new(kind: Kind, bytes: Range<usize>) -> Area {
        Area {
            kind,
            claimed_end: bytes.end,
            bytes,
            is_dead: false,
            counted: None,
            written: Vec::new(),
            routine_calls: 0,
            born: 0,
            generation: 0,
            _storage: Vec::new(),
        }
    }

    #[inline]
    pub fn is_alive(&self) -> bool {
        !self.is_dead && self.counted.as_ref().is_none_or(|counted| counted.references() > 0)
    }

    #[inline]
    fn covers(&self, bytes: &Range<usize>) -> bool {
        self.bytes.start <= bytes.start && bytes.end <= self.bytes.end
    }

    pub fn describe(&self) -> String {
        let noun = match self.kind {
            Kind::Unknown => return "unmapped memory".to_owned(),
            Kind::List => return "a list".to_owned(),
            Kind::Argument => "an argument",
            Kind::Stack => "a stack area",
            Kind::Slots => "a frame's slots",
            Kind::Buffer => "a buffer",
            Kind::Items => "a list's storage",
        };
        format!("{noun} of {} bytes", self.bytes.len())
    }
}

pub struct Memory {
    pub areas: Vec<Area>,
    /// By where their memory starts, which for an object is its header. Arguments may overlap, and so are not here.
    pub by_address: BTreeMap<usize, AreaId>,
    /// The objects whose counts may yet change, and the lists among them.
    pub objects: Vec<AreaId>,
    pub lists: Vec<AreaId>,
    /// The live objects that routines have made to hold something of their own.
    pub handles: Vec<AreaId>,
    /// Whether every object that the program has had stays alive, since it does not count references yet.
    pub keeps_objects: bool,
    pub conflicts: Conflicts,
    /// How many calls there have been of code that may write memory unseen.
    pub routine_calls: u64,
    held_bytes: usize,
}

impl Memory {
    pub fn new(keeps_objects: bool) -> Memory {
        Memory {
            areas: vec![Area::new(Kind::Unknown, NULL_PAGE..isize::MAX as usize)],
            by_address: BTreeMap::new(),
            objects: Vec::new(),
            lists: Vec::new(),
            handles: Vec::new(),
            keeps_objects,
            conflicts: Conflicts::default(),
            routine_calls: 0,
            held_bytes: 0,
        }
    }

    #[inline]
    pub fn area(&self, id: AreaId) -> &Area {
        &self.areas[id as usize]
    }

    #[inline]
    pub fn area_mut(&mut self, id: AreaId) -> &mut Area {
        &mut self.areas[id as usize]
    }

    pub fn add(&mut self, area: Area) -> AreaId {
        self.held_bytes += size_of::<Area>();
        self.areas.push(area);
        self.areas.len() as AreaId - 1
    }

    pub fn pointer(&self, area: AreaId, address: usize) -> Word {
        let origin = Origin { area, generation: self.area(area).generation, may_leave: false };
        Word { origin, ..Word::new(address as u64) }
    }

    /// Notes that the run holds this much more memory until it ends.
    pub fn hold(&mut self, bytes: usize) -> Outcome {
        self.held_bytes += bytes;
        if self.held_bytes > MAX_HELD_BYTES {
            return unsupported(format!("the run allocates more than {MAX_HELD_BYTES} bytes in all"));
        }
        Ok(())
    }

    /// Zeroed memory for a frame.
    pub fn frame_area(&mut self, kind: Kind, bytes: usize) -> Outcome<Word> {
        self.hold(bytes)?;
        let mut storage = vec![0u128; bytes / size_of::<u128>() + 1];
        let start = storage.as_mut_ptr().expose_provenance();
        let claimed_end = start + size_of_val(&*storage);
        let id = self.add(Area { claimed_end, _storage: storage, ..Area::new(kind, start..start + bytes) });
        self.by_address.insert(start, id);
        Ok(self.pointer(id, start))
    }

    /// Makes a stack area new again, as its operation does each time that it runs.
    pub fn renew(&mut self, id: AreaId) -> Word {
        let born = self.conflicts.tick();
        let area = self.area_mut(id);
        area.generation = area.generation.wrapping_add(1);
        area.born = born;
        self.mark_unwritten(id);
        self.pointer(id, self.area(id).bytes.start)
    }

    pub fn mark_unwritten(&mut self, id: AreaId) {
        let area = &mut self.areas[id as usize];
        if area.bytes.len() > MAX_TRACKED_BYTES {
            return;
        }
        area.written.clear();
        area.written.resize(area.bytes.len(), false);
        area.routine_calls = self.routine_calls;
        // SAFETY: the run has just allocated this memory.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(area.bytes.start).write_bytes(FILLER, area.bytes.len()) };
    }

    pub fn area_at(&self, address: usize) -> AreaId {
        let below = self.by_address.range(..=address).next_back().map(|(_, &id)| id);
        below.filter(|&id| address < self.area(id).claimed_end).unwrap_or(UNKNOWN)
    }

    /// Faults if what a pointer was derived from is gone.
    #[inline]
    pub fn check_alive(&self, pointer: Word) -> Outcome {
        let area = self.area(pointer.origin.area);
        if area.is_alive() && area.generation == pointer.origin.generation {
            return Ok(());
        }
        gone(area)
    }

    /// Checks an access, and gives the area that it lies in.
    #[inline]
    pub fn locate(&mut self, pointer: Word, length: usize, is_write: bool) -> Outcome<AreaId> {
        self.locate_for(pointer, length, |_| if is_write { Use::Write } else { Use::Read })
    }

    /// `classify` is given the address, which is then known to be valid.
    #[inline]
    pub fn locate_for(&mut self, pointer: Word, length: usize, classify: impl FnOnce(usize) -> Use) -> Outcome<AreaId> {
        let start = pointer.defined("an address")?.bits as usize;
        let bytes = start..start.saturating_add(length);
        self.check_alive(pointer)?;
        let mut id = pointer.origin.area;
        if id == UNKNOWN || (pointer.origin.may_leave && !self.area(id).covers(&bytes)) {
            id = self.area_at(start);
            self.check_alive(self.pointer(id, start))?;
        }
        let area = &self.areas[id as usize];
        if !area.covers(&bytes) {
            return out_of_range(area, bytes);
        }
        // Each iteration of a loop uses the frame's slots in turn.
        if area.kind != Kind::Slots && self.conflicts.is_checking() {
            self.conflicts.access(bytes, area.born, classify(start))?;
        }
        Ok(id)
    }
}

#[cold]
fn gone(area: &Area) -> Outcome {
    let event = match area.kind {
        Kind::Stack | Kind::Slots if area.is_dead => "its function returned",
        Kind::Stack => "its operation ran again",
        _ => "its last reference was released",
    };
    fault(FaultKind::UseAfterFree, format!("{} is used after {event}", area.describe()))
}

#[cold]
fn out_of_range<T>(area: &Area, bytes: Range<usize>) -> Outcome<T> {
    let start = if area.kind == Kind::Unknown { 0 } else { area.bytes.start };
    let offset = bytes.start.wrapping_sub(start) as isize;
    fault(
        FaultKind::OutOfRange,
        format!("{} bytes are accessed at offset {offset} of {}", bytes.len(), area.describe()),
    )
}
