//! Reference-counted objects.
//!
//! The run *pins* each object that it meets with references of its own, so the runtime never frees one. An object whose
//! count is down to the pins is dead: its memory is still there, and any use of it faults. When the run ends, every
//! reference to an object must be a list's, a result, or one that the host holds.

use crate::frame::Word;
use crate::memory::{Area, AreaId, Kind, Memory};
use crate::stop::{FaultKind, Outcome, fault};
use oxjit_ir::Lane;
use oxjit_runtime::{List, Object, oxjit_allocate, oxjit_release, oxjit_retain};
use std::ptr::with_exposed_provenance_mut;

/// Several, so that an object outlasts a few releases too many by the runtime.
const PINS: isize = 4;

pub struct Counted {
    object: *mut Object,
    /// Whether the interpreter holds a reference on the program's behalf.
    is_kept: bool,
    /// The references that the host holds.
    outside: isize,
    /// The references that are not a list's, as of the last [`Memory::tally`].
    direct: isize,
}

impl Counted {
    #[inline]
    pub fn references(&self) -> isize {
        // SAFETY: the object is pinned.
        unsafe { (*self.object).reference_count() as isize - PINS }
    }
}

/// Null, and an object that is borrowed from the host, have no count.
fn is_counted(bits: u64) -> bool {
    bits != 0 && bits & 1 == 0
}

pub fn as_object(bits: u64) -> *mut Object {
    with_exposed_provenance_mut(bits as usize)
}

impl Memory {
    fn known(&self, bits: u64) -> Option<AreaId> {
        self.by_address.get(&(bits as usize)).copied()
    }

    fn counted(&mut self, id: AreaId) -> &mut Counted {
        self.area_mut(id).counted.as_mut().expect("the area of an object")
    }

    fn list<'a>(&mut self, id: AreaId) -> &'a mut List {
        // SAFETY: the callers pass a pinned list, and are done with it before other code runs.
        unsafe { List::of(self.counted(id).object) }
    }

    fn pin(&mut self, bits: u64, kind: Kind) -> AreaId {
        let object = as_object(bits);
        // SAFETY: whoever gave the object keeps it alive until now.
        let header = unsafe {
            (0..PINS).for_each(|_| oxjit_retain(object));
            &*object
        };
        let start = Object::data(object).expose_provenance();
        let claimed_end = start + header.capacity();
        let is_list = List::is_list(header);
        let area = if is_list {
            // SAFETY: the object is a pinned list.
            let list = unsafe { List::of(object) };
            let members = if list.members.is_null() { 0 } else { size_of_val(list.all_words()) };
            Area::new(Kind::List, start..start + size_of::<List>() + members)
        } else {
            Area::new(kind, start..claimed_end)
        };
        let counted = Some(Counted { object, is_kept: false, outside: 0, direct: 0 });
        let id = self.add(area);
        self.area_mut(id).claimed_end = claimed_end;
        self.area_mut(id).counted = counted;
        self.by_address.insert(bits as usize, id);
        if kind != Kind::Items {
            self.objects.push(id);
        }
        if is_list {
            self.lists.push(id);
        }
        id
    }

    /// Pins an object that the run may not have met yet.
    pub fn meet(&mut self, bits: u64) {
        if is_counted(bits) && self.known(bits).is_none() {
            self.pin(bits, Kind::Buffer);
        }
    }

    /// The word for a reference that the program has come by.
    pub fn object(&mut self, bits: u64) -> Word {
        if !is_counted(bits) {
            return Word::new(bits);
        }
        let id = self.known(bits).unwrap_or_else(|| self.as_host(|memory| memory.pin(bits, Kind::Buffer)));
        if self.keeps_objects && self.area(id).is_alive() && !std::mem::replace(&mut self.counted(id).is_kept, true) {
            // SAFETY: the object is pinned.
            unsafe { oxjit_retain(as_object(bits)) };
        }
        self.pointer(id, bits as usize)
    }

    /// As [`Memory::object`], for a reference that a call has given the program to own.
    pub fn new_reference(&mut self, bits: u64) -> Word {
        self.meet(bits);
        let word = self.object(bits);
        if self.keeps_objects {
            // SAFETY: the reference is the program's, which has no operation to release it.
            unsafe { oxjit_release(as_object(bits)) };
        }
        word
    }

    /// Notes that a routine has made an object, which may have something to do when it dies.
    pub fn note_made_by_routine(&mut self, object: Word) {
        if is_counted(object.bits) && self.area(object.origin.area).kind != Kind::List {
            self.handles.push(object.origin.area);
        }
    }

    /// Calls code that is the host's. If its result is a reference, it hands that to the program.
    pub fn call_foreign(&mut self, call: impl FnOnce() -> u64, result: Option<Lane>) -> u64 {
        if result != Some(Lane::Object) {
            return self.as_host(|_| call());
        }
        let bits = self.as_host(|memory| {
            let bits = call();
            memory.meet(bits);
            bits
        });
        if let Some(id) = self.known(bits) {
            self.counted(id).outside -= 1;
        }
        bits
    }

    /// A pointer that was read from a list, which is tied to the list's present storage if it leads to the items.
    pub fn items_of(&mut self, id: AreaId, bits: u64) -> Word {
        let list = self.list(id);
        if !list.members.is_null() && list.members.addr() == bits as usize {
            return self.pointer(id, bits as usize);
        }
        if list.items.addr() != bits as usize || list.capacity == 0 {
            return Word::new(bits);
        }
        let storage = bits - Object::DATA_OFFSET as u64;
        let id = self.known(storage).unwrap_or_else(|| self.pin(storage, Kind::Items));
        self.area_mut(id).bytes.end = bits as usize + list.capacity * list.words * size_of::<u64>();
        self.pointer(id, bits as usize)
    }

    /// The owner and the data of a new buffer, whose one reference is the caller's; none if there is no memory.
    pub fn allocate(&mut self, bytes: i64, zeroed: bool) -> Outcome<Option<[Word; 2]>> {
        let mut object = std::ptr::null_mut();
        // SAFETY: the slot is ours and empty.
        if unsafe { oxjit_allocate(&mut object, bytes, zeroed.into()) }.is_null() {
            return Ok(None);
        }
        let bits = object.expose_provenance() as u64;
        let id = self.pin(bits, Kind::Buffer);
        let owner = self.new_reference(bits);
        let start = self.area(id).bytes.start;
        self.area_mut(id).bytes.end = start + bytes as usize;
        if let Err(stop) = self.hold(bytes as usize) {
            if !self.keeps_objects {
                self.release(owner)?;
            }
            return Err(stop);
        }
        if !zeroed {
            self.mark_unwritten(id);
        }
        Ok(Some([owner, self.pointer(id, start)]))
    }

    pub fn retain(&mut self, object: Word) -> Outcome {
        self.check_alive(object)?;
        // SAFETY: the object is alive.
        unsafe { oxjit_retain(as_object(object.defined("a reference")?.bits)) };
        Ok(())
    }

    pub fn release(&mut self, object: Word) -> Outcome {
        let area = self.area(object.origin.area);
        if !area.is_alive() {
            return released_twice(area);
        }
        let is_list = area.kind == Kind::List;
        // SAFETY: the object is alive, and pinned.
        unsafe { oxjit_release(as_object(object.defined("a reference")?.bits)) };
        if (is_list || !self.handles.is_empty()) && !self.area(object.origin.area).is_alive() {
            self.destroy_dead_lists();
        }
        Ok(())
    }

    /// Does what the runtime would have, but for the pins.
    pub fn destroy_dead_lists(&mut self) {
        while let Some(at) = self.handles.iter().position(|&id| !self.area(id).is_alive()) {
            let id = self.handles.swap_remove(at);
            // SAFETY: the object is pinned, and the program can no longer use it.
            unsafe { Object::empty(self.counted(id).object) };
        }
        while let Some(at) = self.lists.iter().position(|&id| !self.area(id).is_alive()) {
            let id = self.lists.swap_remove(at);
            let list = self.list(id);
            list.resize(0);
            self.area_mut(id).is_dead = true;
            if let Some(storage) = self.known(list.items.addr().wrapping_sub(Object::DATA_OFFSET) as u64) {
                self.area_mut(storage).is_dead = true;
            }
        }
    }

    /// Visits what the live lists refer to, including any list that the visitor pins.
    fn each_item(&mut self, mut visit: impl FnMut(&mut Memory, u64)) {
        let mut next = 0;
        while let Some(&id) = self.lists.get(next) {
            let list = self.list(id);
            for at in 0..list.length {
                let item = self.list(id).item(at);
                let references = list.references_in(item).map(|object| object.expose_provenance() as u64);
                references.filter(|&bits| is_counted(bits)).for_each(|bits| visit(self, bits));
            }
            next += 1;
        }
    }

    fn tally(&mut self) {
        for at in 0..self.objects.len() {
            let counted = self.counted(self.objects[at]);
            counted.direct = counted.references();
        }
        self.each_item(|memory, bits| {
            if let Some(id) = memory.known(bits) {
                memory.counted(id).direct -= 1;
            }
        });
    }

    /// Does something that is not the program's doing, so that the references that it adds or drops are the host's.
    pub fn as_host<T>(&mut self, action: impl FnOnce(&mut Memory) -> T) -> T {
        let areas = &self.areas;
        let is_settled = |counted: &Counted| counted.references() == 0 && counted.outside == 0;
        self.objects.retain(|&id| !areas[id as usize].counted.as_ref().is_some_and(is_settled));
        self.credit_host(-1);
        let result = action(self);
        self.each_item(Memory::meet);
        self.destroy_dead_lists();
        self.credit_host(1);
        result
    }

    fn credit_host(&mut self, sign: isize) {
        self.tally();
        for at in 0..self.objects.len() {
            let counted = self.counted(self.objects[at]);
            counted.outside += sign * counted.direct;
        }
    }

    /// Checks the counts once the entry has ended, having given these references to its caller.
    pub fn check_balance(&mut self, results: impl Iterator<Item = u64>) -> Outcome {
        for at in 0..self.objects.len() {
            let counted = self.counted(self.objects[at]);
            if std::mem::take(&mut counted.is_kept) {
                // SAFETY: the interpreter holds this reference.
                unsafe { oxjit_release(counted.object) };
            }
        }
        self.destroy_dead_lists();
        self.tally();
        for bits in results {
            if let Some(id) = self.known(bits) {
                self.counted(id).outside += 1;
            }
        }
        for area in self.objects.iter().map(|&id| self.area(id)) {
            match area.counted.as_ref().map_or(0, |counted| counted.direct - counted.outside) {
                0 => {}
                ..0 => return released_twice(area),
                1.. => return fault(FaultKind::Leak, format!("a reference to {} is never released", area.describe())),
            }
        }
        self.check_lists_for_stack_areas()
    }

    /// An array in a stack area has no owner, so nothing else would notice that a list outlasts it.
    fn check_lists_for_stack_areas(&mut self) -> Outcome {
        for at in 0..self.lists.len() {
            let list = self.list(self.lists[at]);
            let has_references = list.references_in(&[0; u64::BITS as usize]).next().is_some();
            for &word in list.all_words().iter().filter(|_| has_references) {
                let area = self.area(self.area_at(word as usize));
                if area.kind == Kind::Stack {
                    let message = format!("a list that outlasts the call refers to {}", area.describe());
                    return fault(FaultKind::UseAfterFree, message);
                }
            }
        }
        Ok(())
    }

    /// Lets the runtime free what is dead.
    pub fn unpin(self) {
        for counted in self.areas.iter().filter_map(|area| area.counted.as_ref()) {
            // SAFETY: the pins are references that the run holds.
            (0..PINS).for_each(|_| unsafe { oxjit_release(counted.object) });
        }
    }
}

fn released_twice(area: &Area) -> Outcome {
    fault(FaultKind::DoubleRelease, format!("{} is released more often than it was retained", area.describe()))
}
