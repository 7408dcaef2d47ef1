//! The containers and instances that compiled code reads from globals. Each has a native copy that lasts from call to
//! call, and is made again when Python has changed it.

use super::layout::width;
use super::lending::{Loan, assign, no_memory};
use super::mirror::{Contents, Mirrors, frozen, has_changed};
use super::objects::Objects;
use oxjit_front::{Held, Type};
use oxjit_runtime::{List, Object, oxjit_release};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

#[derive(Default)]
pub struct Globals {
    /// Each with the list in which the code finds it.
    held: Vec<(Held, *mut Object)>,
    mirrors: RefCell<Rc<Mirrors>>,
    /// What was in each instance that was copied as a value.
    snapshots: RefCell<Rc<[Py<PyAny>]>>,
    /// Compiled code may have put in them what only its call's own loan kept in step.
    is_stale: Cell<bool>,
}

// SAFETY: all of it is used and dropped only with the GIL held.
unsafe impl Send for Globals {}
// SAFETY: as above.
unsafe impl Sync for Globals {}

impl Drop for Globals {
    fn drop(&mut self) {
        // SAFETY: we own these references.
        self.held.iter().for_each(|&(_, holder)| unsafe { oxjit_release(holder) });
    }
}

impl Globals {
    /// Gives the symbols their addresses.
    pub fn new(
        py: Python<'_>,
        objects: &mut Objects,
        held: Vec<Held>,
        symbols: &mut [(String, usize)],
    ) -> PyResult<Globals> {
        let is_changed = |ty: &Type| {
            let list = if objects.layout_of(ty).is_some() { &ty.parts()[0] } else { ty };
            matches!(list, Type::List(item) if objects.changed_items.contains(&item.strong()))
        };
        objects.changes_globals = held.iter().any(|held| objects.reaches(&held.ty, is_changed));
        objects.has_shared_list |= objects.changes_globals;
        let mut globals = Globals::default();
        for held in held {
            let holder = List::create(width(&held.ty), held.ty.reference_mask().unwrap_or(0));
            if holder.is_null() {
                return Err(no_memory());
            }
            symbols
                .iter_mut()
                .filter(|symbol| symbol.0 == held.symbol)
                .for_each(|symbol| symbol.1 = holder.expose_provenance());
            globals.held.push((held, holder));
        }
        globals.copy(py, objects).map(|()| globals)
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// For a call to hold while it runs.
    pub fn mirrors(&self) -> Rc<Mirrors> {
        self.mirrors.borrow().clone()
    }

    fn copy(&self, py: Python<'_>, objects: &Objects) -> PyResult<()> {
        let mut loan = Loan::new(py, objects);
        let mut copies = Vec::new();
        for (held, _) in &self.held {
            let list = loan.new_list(&held.ty, &[objects.get(py, held.object)])?;
            // SAFETY: the list is new, and the contents keep its item alive.
            unsafe {
                copies.push(Contents::of(List::of(list)));
                oxjit_release(list);
            }
        }
        let mirrors = loan.into_mirrors();
        let snapshots =
            mirrors.values.iter().map(|value| frozen(value.bind(py)).map(Bound::unbind)).collect::<PyResult<_>>()?;
        for ((_, holder), copy) in self.held.iter().zip(&copies) {
            // SAFETY: both have the global's type, and no call is reading the holder.
            unsafe { assign(List::of(*holder), copy) }?;
        }
        self.is_stale.set(false);
        drop((self.snapshots.replace(snapshots), self.mirrors.replace(Rc::new(mirrors))));
        Ok(())
    }

    /// Has the copies made again before the next call, unless their items are all that they hold.
    pub fn note_call(&self, objects: &Objects) {
        let has_nested = |ty: &Type| ty.parts().iter().any(|part| part.has_instance() || objects.has_containers(part));
        let is_deep = |ty: &Type| ty.has_instance() || ty.contains(&|ty| matches!(ty, Type::List(_)) && has_nested(ty));
        self.is_stale.set(objects.changes_globals && self.held.iter().any(|(held, _)| is_deep(&held.ty)));
    }

    /// Follows what Python has changed. False if that needs other code: the types differ, or a call is using the copies.
    pub fn refresh(&self, py: Python<'_>, objects: &Objects) -> PyResult<bool> {
        let mirrors = self.mirrors();
        let snapshots = self.snapshots.borrow().clone();
        // Besides this function and the field, each call that is running holds them.
        let is_in_use = Rc::strong_count(&mirrors) > 2;
        let mut is_current = !self.is_stale.get() || is_in_use;
        for (mirror, _) in &mirrors.all {
            is_current = is_current && !mirror.python_has_changed(py)?;
        }
        for (value, snapshot) in mirrors.values.iter().zip(&*snapshots) {
            is_current = is_current && !has_changed(value.bind(py), snapshot.bind(py))?;
        }
        Ok(is_current || (!is_in_use && self.has_same_types(py, objects)? && self.copy(py, objects).is_ok()))
    }

    /// Copying would convert numbers, where the code should see their new types. An empty list fits any.
    fn has_same_types(&self, py: Python<'_>, objects: &Objects) -> PyResult<bool> {
        fn fits(now: &Type, given: &Type) -> bool {
            let is_alike = matches!((now, given), (Type::List(_), Type::List(_)))
                || matches!((now, given), (Type::Group(a, x), Type::Group(b, y)) if a == b && x.len() == y.len());
            now == given
                || now.as_undecided().is_some()
                || (is_alike && now.parts().iter().zip(given.parts()).all(|(now, given)| fits(now, given)))
        }
        let mut own = Objects::default();
        for (held, _) in &self.held {
            let given = own.adopt(py, objects, &held.given)?;
            if !own.type_of(&objects.get(py, held.object)).is_ok_and(|now| fits(&now, &given)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.mirrors.try_borrow().map_or(Ok(()), |mirrors| mirrors.traverse(visit))
    }
}
