//! Copies instances of plain classes in and out. A shared one has a mirror, as a list does.
//!
//! Instances can form chains longer than the stack is deep, and cycles. So a shared one is made first, and its fields
//! are copied from a queue.

use super::boxing::{Boxer, Holder};
use super::instances::{Instance, is_unreadable};
use super::layout::{gathered, held_variant, object_at, release, width};
use super::lending::{Loan, assign, misfit, no_memory, write_union};
use super::mirror::{Contents, Mirror};
use super::words::Words;
use oxjit_front::Type;
use oxjit_front::instance::word_in_row;
use oxjit_ir::Ty;
use oxjit_runtime::{List, oxjit_object_new, oxjit_release, oxjit_retain};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rustc_hash::FxHashMap;
use std::ptr::with_exposed_provenance_mut;
use std::rc::Rc;

/// Up to this depth an instance is whole before what holds it is made, which a set or a dict needs to hash it.
const MAX_NESTED: usize = 32;

/// The shared instances whose storage is still to be filled, while an outer one's is.
#[derive(Default)]
pub struct Unfilled(Option<Vec<(Rc<Mirror>, Type)>>);

impl<'py> Loan<'_, 'py> {
    pub(super) fn write_instance(&mut self, ty: &Type, instance: Instance<'py>, words: &mut Words) -> PyResult<()> {
        let object = &instance.object;
        let (Type::Group(group, types), Some((class, _))) = (ty, ty.as_instance()) else {
            return Err(misfit(ty, object));
        };
        let layout = self.objects.layout_of(ty).map(|(layout, _)| layout);
        if !object.get_type().is(self.objects.get(self.py, class.handle)) {
            return Err(misfit(ty, object));
        }
        let names = class.keys.as_deref().or(layout.is_none().then(|| group.field_names()));
        let fields = if names.is_some() { instance.fields()? } else { Default::default() };
        if names.is_some_and(|names| {
            names.len() != fields.len() || names.iter().zip(&fields).any(|(name, field)| field.0 != **name)
        }) {
            return Err(PyTypeError::new_err(format!("this is {ty} with other fields than the code was compiled for")));
        }
        let Some(layout) = layout else {
            words.push(instance.identity());
            types[1..].iter().zip(fields).try_for_each(|(ty, field)| self.write(ty, &field.1, words))?;
            self.mirrors.values.push(instance.object.unbind());
            return Ok(());
        };
        if let Some((mirror, _)) = self.mirrors.find(object).or_else(|| self.globals.as_ref()?.find(object)) {
            words.push(mirror.words[0]);
            return Ok(());
        }
        let storage = oxjit_object_new(layout.rows_before(layout.fields.len()).count());
        if storage.is_null() {
            return Err(no_memory());
        }
        words.push(storage.expose_provenance() as u64);
        // SAFETY: the storage is new, and the mirror takes the place of our reference.
        let mirror = unsafe {
            let mirror = Mirror::new(object, PyTuple::empty(self.py).into_any(), &[storage.expose_provenance() as u64]);
            if self.objects.has_cycles {
                oxjit_runtime::track(storage);
            }
            oxjit_release(storage);
            mirror
        };
        self.mirrors.add(mirror.clone(), ty.clone());
        self.fill(mirror, ty)
    }

    /// Copies a shared instance's fields to its storage.
    pub(super) fn fill(&mut self, mirror: Rc<Mirror>, ty: &Type) -> PyResult<()> {
        if let Some(pending) = &mut self.unfilled.0 {
            pending.push((mirror, ty.clone()));
            return Ok(());
        }
        self.unfilled.0 = Some(Vec::new());
        let mut outcome = self.fill_one(&mirror, ty);
        while let (Ok(()), Some((mirror, ty))) = (&outcome, self.unfilled.0.as_mut().and_then(Vec::pop)) {
            outcome = self.fill_one(&mirror, &ty);
        }
        self.unfilled.0 = None;
        outcome
    }

    fn fill_one(&mut self, mirror: &Mirror, ty: &Type) -> PyResult<()> {
        let instance = Instance::of(mirror.object.bind(self.py));
        let (layout, places) = self.objects.layout_of(ty).ok_or_else(|| misfit(ty, &instance.object))?;
        let fields = instance.fields()?;
        let mut rows = vec![0; 2 * mirror.native(0).length];
        rows[word_in_row(0, Ty::I64)] = instance.identity();
        for (at, ((name, ty), places)) in layout.fields.iter().zip(places).enumerate() {
            let mut words = Words::default();
            let in_place = fields.get(at).filter(|field| field.0 == **name);
            match (in_place.or_else(|| fields.iter().find(|field| field.0 == **name)), ty) {
                (Some((_, value)), _) => self.write(ty, value, &mut words)?,
                (None, Type::Union(variants))
                    if let Some(held) = variants.iter().position(|ty| *ty == Type::Unbound) =>
                {
                    write_union(variants, held, &[], &mut words);
                }
                _ => return Err(PyTypeError::new_err(format!("this instance lacks the field `{name}`"))),
            }
            places.iter().zip(&*words).for_each(|(&place, &word)| rows[place] = word);
        }
        // SAFETY: these are the storage's rows, and the loan keeps what they refer to alive.
        let contents = unsafe { Contents::new(mirror.native(0), rows) };
        // SAFETY: as above.
        unsafe { assign(mirror.native(0), &contents) }?;
        let flat: Vec<_> = fields.into_iter().flat_map(|(name, value)| [name.into_any(), value]).collect();
        mirror.agree(PyTuple::new(self.py, flat)?.into_any());
        Ok(())
    }
}

/// What a boxer keeps for instances.
#[derive(Default)]
pub struct Instances<'py> {
    /// By their identities, the values that have been made.
    values: FxHashMap<u64, Bound<'py, PyAny>>,
    depth: usize,
    /// The shared ones whose fields are still to be copied, each with a reference to its storage.
    pending: Vec<(Bound<'py, PyAny>, Type, u64)>,
}

impl<'py> Boxer<'_, 'py> {
    /// # Safety
    /// As for [`Boxer::value`].
    pub(super) unsafe fn instance(&mut self, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the caller vouches for the words, and gives us its references.
        unsafe {
            let made =
                if self.objects.layout_of(ty).is_some() { self.shared(ty, words[0]) } else { self.unshared(ty, words) };
            release(ty, words);
            made
        }
    }

    fn blank(&self, ty: &Type) -> PyResult<Instance<'py>> {
        let class = ty.as_instance().ok_or_else(|| PyTypeError::new_err(format!("{ty} has no fields")))?.0;
        Instance::blank(&self.objects.get(self.py, class.handle))
    }

    /// # Safety
    /// The words must be those of a live value of type `ty`.
    unsafe fn unshared(&mut self, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
        let identity = words[0];
        if identity & 1 == 1 {
            // SAFETY: what lent the instance keeps it alive for as long as the code can return it.
            return Ok(unsafe {
                Bound::from_borrowed_ptr(self.py, with_exposed_provenance_mut(identity as usize - 1))
            });
        }
        if let Some(made) = self.instances.values.get(&identity).filter(|_| identity != 0) {
            return Ok(made.clone());
        }
        let made = self.blank(ty)?;
        let names = if let Type::Group(group, _) = ty { group.field_names() } else { &[] };
        let mut start = 1;
        for (name, ty) in names.iter().zip(&ty.parts()[1..]) {
            // SAFETY: these are the field's words.
            unsafe { self.copy_field(&made, name, ty, &words[start..]) }?;
            start += width(ty);
        }
        self.instances.values.insert(identity, made.object.clone());
        Ok(made.object)
    }

    /// # Safety
    /// The words must be those of a live value of type `ty`.
    unsafe fn copy_field(&mut self, owner: &Instance<'py>, name: &str, ty: &Type, words: &[u64]) -> PyResult<()> {
        let held = if let Type::Union(variants) = ty { held_variant(variants, words).0 } else { ty };
        if *held == Type::Unbound {
            return Ok(());
        }
        // SAFETY: the caller vouches for the words.
        let value = unsafe { self.borrowed(ty, words, Holder::Caller) }?;
        if is_unreadable(&value)? {
            return Err(PyTypeError::new_err(format!(
                "the field `{name}` would be {value}, which compiled code cannot hold"
            )));
        }
        owner.set_field(name, &value)
    }

    /// # Safety
    /// The word must be the live storage of an instance of this type.
    unsafe fn shared(&mut self, ty: &Type, storage: u64) -> PyResult<Bound<'py, PyAny>> {
        if let Some(made) = self.made.get(&storage) {
            return Ok(made.clone());
        }
        // SAFETY: the caller vouches for the storage.
        let mirror = unsafe { Mirror::of(storage) };
        let object = mirror
            .as_ref()
            .map_or_else(|| self.blank(ty).map(|made| made.object), |m| Ok(m.object.bind(self.py).clone()))?;
        self.made.insert(storage, object.clone());
        // SAFETY: as above. The queue holds a reference until the instance's turn.
        unsafe {
            oxjit_retain(object_at(storage));
            self.instances.pending.push((object.clone(), ty.clone(), storage));
            let is_outermost = self.instances.depth == 0;
            let mut outcome = Ok(());
            while self.instances.depth < MAX_NESTED
                && let Some((object, ty, storage)) = self.instances.pending.pop()
            {
                self.instances.depth += 1;
                outcome = outcome.and_then(|()| self.copy_fields(&object, &ty, storage));
                self.instances.depth -= 1;
                oxjit_release(object_at(storage));
                if !is_outermost {
                    break;
                }
            }
            outcome.map(|()| object)
        }
    }

    /// # Safety
    /// As for [`Boxer::shared`].
    unsafe fn copy_fields(&mut self, object: &Bound<'py, PyAny>, ty: &Type, storage: u64) -> PyResult<()> {
        let Some((layout, places)) = self.objects.layout_of(ty) else { return Ok(()) };
        let instance = Instance::of(object);
        // SAFETY: the caller vouches for the storage, and `now` keeps its fields alive.
        unsafe {
            let now = Contents::of(List::of(object_at(storage)));
            let known = Mirror::of(storage);
            if let Some(mirror) = &known {
                self.update_python(mirror, ty)?;
            }
            for ((name, ty), places) in layout.fields.iter().zip(places) {
                let words = gathered(&now.words, places);
                let held = if let Type::Union(variants) = ty { held_variant(variants, &words).0 } else { ty };
                if known.is_none() {
                    self.copy_field(&instance, name, ty, &words)?;
                } else if self.mirrors.is_some() && self.objects.has_containers(held) {
                    // Python can reach the containers inside too.
                    self.borrowed(ty, &words, Holder::Caller)?;
                }
            }
            if let Some(mirrors) = &mut self.mirrors {
                let items = instance.snapshot()?.into_any();
                mirrors.push((known.unwrap_or_else(|| Mirror::new(object, items, &[storage])), ty.clone()));
            }
        }
        Ok(())
    }

    /// Copies the fields that compiled code has changed.
    ///
    /// # Safety
    /// `ty` must be the type of the mirror's native value.
    pub(super) unsafe fn update_instance(&mut self, mirror: &Mirror, ty: &Type) -> PyResult<()> {
        let Some((layout, places)) = self.objects.layout_of(ty) else { return Ok(()) };
        let instance = Instance::of(mirror.object.bind(self.py));
        let before = mirror.agreed();
        // A field may lead back to this instance, which must then be seen to be up to date.
        mirror.agree(before.python.bind(self.py).clone());
        let now = mirror.agreed();
        for ((name, ty), places) in layout.fields.iter().zip(places) {
            let words = gathered(&now.native[0].words, places);
            if words != gathered(&before.native[0].words, places) {
                // SAFETY: these are the field's words, which `now` keeps alive.
                unsafe { self.copy_field(&instance, name, ty, &words) }?;
            }
        }
        mirror.agree(instance.snapshot()?.into_any());
        Ok(())
    }
}
