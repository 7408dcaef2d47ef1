//! Puts Python values into native lists, and keeps the two sides of their mirrors in step.

use super::boxing::{Boxer, CopiedArray, Holder};
use super::instance_mirrors::Unfilled;
use super::instances::{Instance, is_unreadable};
use super::layout::width;
use super::mirror::{Contents, Mirror, Mirrors, changed_on_both_sides, frozen};
use super::numbers::{Number, plain_number, scalar};
use super::objects::Objects;
use super::owners::CountedOwner;
use super::shared_list::{SharedList, shared_item};
use super::type_codes::Described;
use super::value::{Fields, Value, classify, is_numpy_number};
use super::words::Words;
use crate::hooks::Hook;
use oxjit_front::{Group, Static, Type};
use oxjit_ir::{Kind, Layout};
use oxjit_runtime::{List, Object, oxjit_release};
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use std::ptr::with_exposed_provenance_mut;
use std::rc::Rc;

pub fn no_memory() -> PyErr {
    PyMemoryError::new_err("out of memory for a list")
}

/// The native objects made for some Python values. Dropping it releases its own references to them.
pub struct Loan<'a, 'py> {
    pub(super) py: Python<'py>,
    pub(super) objects: &'a Objects,
    owners: Vec<CountedOwner>,
    kept: Vec<Bound<'py, PyAny>>,
    pub mirrors: Mirrors,
    /// Those of the code's globals, which an argument may be too.
    pub globals: Option<Rc<Mirrors>>,
    pub(super) unfilled: Unfilled,
}

impl<'a, 'py> Loan<'a, 'py> {
    pub fn new(py: Python<'py>, objects: &'a Objects) -> Self {
        Loan::resume(py, objects, Mirrors::default())
    }

    /// Goes on with the mirrors of an earlier loan that had the same objects.
    pub fn resume(py: Python<'py>, objects: &'a Objects, mirrors: Mirrors) -> Self {
        Loan {
            py,
            objects,
            owners: Vec::new(),
            kept: Vec::new(),
            mirrors,
            globals: None,
            unfilled: Unfilled::default(),
        }
    }

    pub fn into_mirrors(self) -> Mirrors {
        self.mirrors
    }

    /// Replaces the Python lists among an argument's words by native ones, and mirrors its sets. If the call can put
    /// arrays in a list that outlasts it, they are `counted` instead of borrowed.
    ///
    /// # Safety
    /// The words must begin with what `Flattened` gave for a live value, converted to `ty`, and `mirrored` be its own.
    pub unsafe fn adopt(
        &mut self,
        ty: &Type,
        words: &mut [u64],
        counted: bool,
        mirrored: &[(u64, Bound<'py, PyAny>)],
    ) -> PyResult<()> {
        match ty {
            Type::Array(_) | Type::List(_) if words[0] & 1 == 1 => {
                // SAFETY: such a word is a Python object that the caller keeps alive.
                let object =
                    unsafe { Bound::from_borrowed_ptr(self.py, with_exposed_provenance_mut(words[0] as usize - 1)) };
                match ty {
                    Type::List(item) => words[0] = self.lend(item, object.cast()?)?,
                    _ if counted => words[0] = self.counted(object)?,
                    _ => {}
                }
            }
            Type::Group(_, members) | Type::Union(members) => {
                let mut start = usize::from(matches!(ty, Type::Union(_)));
                for member in members {
                    // SAFETY: these are the member's words, which are zero for a variant that is not held.
                    unsafe { self.adopt(member, &mut words[start..], counted, mirrored) }?;
                    start += width(member);
                }
                if self.objects.may_be_mirrored(ty)
                    && let Some((_, object)) = mirrored.iter().find(|(first, _)| *first == words[0])
                {
                    // SAFETY: these are the words of a new copy of the object.
                    unsafe { self.mirror_struct(ty, object, &mut words[..start]) }?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn counted(&mut self, object: Bound<'py, PyAny>) -> PyResult<u64> {
        let owner = CountedOwner::new(object, false)?;
        let address = owner.address();
        self.owners.push(owner);
        Ok(address as u64)
    }

    /// The words of the object's mirror, if it has one of this type.
    pub(super) fn mirrored(&self, ty: &Type, object: &Bound<'py, PyAny>) -> PyResult<Option<&[u64]>> {
        match self.mirrors.find(object).or_else(|| self.globals.as_ref()?.find(object)) {
            Some((mirror, known)) if known.strong() == ty.strong() => Ok(Some(&mirror.words)),
            Some(_) if !object.is_empty()? => {
                Err(PyTypeError::new_err("one container cannot be passed as holding items of two types"))
            }
            _ => Ok(None),
        }
    }

    /// Makes a struct's words those of its object's mirror. `mirrored` is its [`Fields::mirrored`].
    ///
    /// # Safety
    /// The words must be those of a new copy of the object, as `ty`.
    unsafe fn mirror_struct(&mut self, ty: &Type, mirrored: &Bound<'py, PyAny>, words: &mut [u64]) -> PyResult<()> {
        let (object, items): (Bound<PyAny>, Bound<PyAny>) = mirrored.extract()?;
        match self.mirrored(ty, &object)? {
            Some(known) => words.copy_from_slice(known),
            // SAFETY: the caller vouches for the words.
            None => self.mirrors.add(unsafe { Mirror::new(&object, items, words) }, ty.clone()),
        }
        Ok(())
    }

    fn lend(&mut self, item: &Type, list: &Bound<'py, PyList>) -> PyResult<u64> {
        let ty = Type::List(Box::new(item.clone()));
        if let Some(known) = self.mirrored(&ty, list)? {
            return Ok(known[0]);
        }
        let items = list.to_tuple();
        let native = self.new_list(item, &items.iter().collect::<Vec<_>>())?;
        let word = native.expose_provenance() as u64;
        // SAFETY: the list is new, and the mirror takes the place of our reference.
        unsafe {
            self.mirrors.add(Mirror::new(list, items.into_any(), &[word]), ty);
            oxjit_release(native);
        }
        Ok(word)
    }

    /// A native list of these values. The caller owns the reference.
    pub fn new_list(&mut self, item: &Type, values: &[Bound<'py, PyAny>]) -> PyResult<*mut Object> {
        let references =
            item.reference_mask().ok_or_else(|| PyTypeError::new_err(format!("a list cannot hold {item}")))?;
        let native = List::create(width(item), references);
        if native.is_null() {
            return Err(no_memory());
        }
        // SAFETY: the list is new and has this item type. On failure, ours is the only reference.
        unsafe { self.insert(native, 0, item, values).inspect_err(|_| oxjit_release(native)) }.map(|()| native)
    }

    /// Inserts all the values, or none.
    ///
    /// # Safety
    /// `native` must be a list of this item type that no other thread is using.
    pub unsafe fn insert(
        &mut self,
        native: *mut Object,
        at: usize,
        item: &Type,
        values: &[Bound<'py, PyAny>],
    ) -> PyResult<()> {
        let mut words = Words::default();
        values.iter().try_for_each(|value| self.write(item, value, &mut words))?;
        // SAFETY: the caller vouches for the list, and we keep what the words refer to alive.
        unsafe {
            let list = List::of(native);
            let at = at.min(list.length);
            let width = list.words;
            if !list.shift(at, values.len() as isize) {
                return Err(no_memory());
            }
            (0..values.len()).for_each(|place| list.set(at + place, &words[place * width..][..width]));
        }
        Ok(())
    }

    /// Appends the words of a value as `ty`. What they refer to lives as long as the loan.
    pub fn write(&mut self, ty: &Type, value: &Bound<'py, PyAny>, words: &mut Words) -> PyResult<()> {
        let py = self.py;
        let given = match (ty, plain_number(value)) {
            (Type::Scalar { dtype, .. }, Some((given, bits))) if *dtype == given => {
                words.push(bits);
                return Ok(());
            }
            (Type::Union(variants), _) => return self.write_variant(ty, variants, value, words),
            (Type::Group(Group::Text, _), _) if value.is_instance_of::<PyString>() => {
                Value::Struct(Fields::of_text(value)?)
            }
            (Type::Static(Static::Object(marker)), _) if is_unreadable(&self.objects.get(py, *marker))? => {
                return Ok(());
            }
            // Each dict takes the form that the code has for it.
            _ if value.is_exact_instance_of::<PyDict>() && ty.as_instance().is_some() => {
                Value::Instance(Instance::of(value))
            }
            _ if value.is_exact_instance_of::<PyDict>() => classify(&Hook::Simplify.call(py, (value,))?, 1)?,
            _ => classify(value, 1)?,
        };
        match (ty, given) {
            (_, Value::Instance(instance)) => self.write_instance(ty, instance, words)?,
            (Type::Scalar { dtype, .. }, Value::Scalar { dtype: given, bits, weak }) => {
                match Number::read(given, &bits) {
                    Number::Complex(..) if dtype.kind() != Kind::Complex => return Err(misfit(ty, value)),
                    Number::Float(x) if dtype.is_integral() && x.fract() != 0.0 => return Err(misfit(ty, value)),
                    number => {
                        if weak {
                            number.check_fits(*dtype)?;
                        }
                        number.write(*dtype, words);
                    }
                }
            }
            (Type::Scalar { .. }, Value::Struct(fields)) if value.is_instance_of::<pyo3::types::PyInt>() => {
                self.write(ty, &fields.get().values.bind(py).get_item(0)?, words)?;
            }
            (Type::Array(_), Value::Struct(fields))
                if pyo3::types::PyMemoryView::from(value).is_ok() && !value.hasattr("dtype")? =>
            {
                self.write(ty, &fields.get().values.bind(py).get_item(0)?, words)?;
            }
            (Type::Array(wanted), Value::Array(given, array))
                if (wanted.dtype, wanted.ndim) == (given.dtype, given.ndim)
                    && [Layout::Any, given.layout].contains(&wanted.layout)
                    && given.writable >= wanted.writable =>
            {
                words.extend([self.counted(array.object().clone())?, array.data() as u64]);
                words.extend(array.shape().iter().chain(array.strides()).map(|&field| field as u64));
            }
            (Type::List(item), Value::List(list)) => words.push(self.lend(item, &list)?),
            (Type::List(item), Value::Shared(list))
                if std::ptr::eq(list.get().item, Described::of(py, self.objects, &shared_item(item))?) =>
            {
                words.push(list.get().address() as u64);
                self.kept.push(list.into_any());
            }
            // A typed list is stored as itself.
            (Type::List(_), Value::Struct(fields))
                if let Ok((items,)) = fields.get().values.bind(py).extract::<(Bound<SharedList>,)>() =>
            {
                self.write(ty, &items, words)?;
            }
            (Type::Group(Group::Struct(class, _), types), Value::Struct(ref fields))
                if let Some(mirrored) = &fields.get().mirrored
                    && fields.get().class.as_ref().is_some_and(|given| self.objects.get(py, *class).is(given)) =>
            {
                let start = words.len();
                self.write_columns(types, fields, words)?;
                // SAFETY: these words have just been made.
                unsafe { self.mirror_struct(ty, mirrored.bind(py), &mut words[start..]) }?;
            }
            (Type::Group(Group::Tuple | Group::Named(..), types), Value::Tuple(members))
            | (Type::Group(Group::Slice, types), Value::Slice(members))
            | (Type::Group(Group::Range { .. }, types), Value::Range(members))
                if types.len() == members.len() =>
            {
                types.iter().zip(members).try_for_each(|(ty, member)| self.write(ty, &member, words))?;
            }
            (Type::Group(group, types), Value::Struct(fields))
                if match (group, &fields.get().class) {
                    (Group::Struct(handle, _), Some(class)) => self.objects.get(py, *handle).is(class),
                    (group, class) => *group == Group::Text && class.is_none(),
                } =>
            {
                types
                    .iter()
                    .zip(fields.get().values.bind(py))
                    .try_for_each(|(ty, field)| self.write(ty, &field, words))?;
            }
            (Type::Group(Group::Struct(class, _), types), _)
                if let Some(adopt) = self.objects.get(py, *class).getattr_opt("_fields_adopted")? =>
            {
                let fields = adopt.call1((value,))?.cast_into::<PyTuple>()?;
                types.iter().zip(fields).try_for_each(|(ty, field)| self.write(ty, &field, words))?;
            }
            (
                Type::Static(wanted),
                Value::None | Value::Ellipsis | Value::Str(_) | Value::DType(_) | Value::Object(_),
            ) if self.objects.static_value(py, wanted)?.eq(value)? => {}
            _ => return Err(misfit(ty, value)),
        }
        Ok(())
    }

    fn write_variant(
        &mut self,
        ty: &Type,
        variants: &[Type],
        value: &Bound<'py, PyAny>,
        words: &mut Words,
    ) -> PyResult<()> {
        // A number goes to the variant of its own kind if there is one, and anything may pass for an unreadable value.
        let is_number =
            value.is_instance_of::<pyo3::types::PyInt>() || plain_number(value).is_some() || is_numpy_number(value);
        let kind = match is_number.then(|| classify(value, 1)) {
            Some(Ok(Value::Scalar { dtype, .. })) => Some(dtype.kind()),
            _ => None,
        };
        let mut order: smallvec::SmallVec<[_; 8]> = variants.iter().enumerate().collect();
        order.sort_by_key(|(_, variant)| match variant {
            Type::Scalar { dtype, .. } if Some(dtype.kind()) == kind => 0,
            Type::Static(Static::Object(marker))
                if is_unreadable(&self.objects.get(self.py, *marker)).unwrap_or(false) =>
            {
                2
            }
            _ => 1,
        });
        for (held, variant) in order {
            let mut own = Words::default();
            match self.write(variant, value, &mut own) {
                Err(error)
                    if error.is_instance_of::<PyTypeError>(self.py)
                        || crate::errors::is_typing_error(self.py, &error) =>
                {
                    continue;
                }
                outcome => outcome?,
            }
            write_union(variants, held, &own, words);
            return Ok(());
        }
        Err(misfit(ty, value))
    }

    /// Appends the words of a mirrored struct's fields. A list of narrower items is converted.
    fn write_columns(&mut self, types: &[Type], fields: &Bound<'py, Fields>, words: &mut Words) -> PyResult<()> {
        for (ty, field) in types.iter().zip(fields.get().values.bind(self.py)) {
            if self.write(ty, &field, words).is_err() {
                self.write(ty, &self.py.get_type::<PyList>().call1((field,))?, words)?;
            }
        }
        Ok(())
    }

    /// Copies what Python has changed in the mirrors to their native side.
    pub fn update_native(&mut self) -> PyResult<()> {
        for at in 0..self.mirrors.all.len() {
            if !self.mirrors.all[at].0.python_has_changed(self.py)? {
                continue;
            }
            let (mirror, ty) = self.mirrors.all[at].clone();
            if mirror.native_has_changed() {
                return Err(changed_on_both_sides());
            }
            if self.objects.layout_of(&ty).is_some() {
                self.fill(mirror, &ty)?;
                continue;
            }
            let object = mirror.object.bind(self.py);
            let items = frozen(object)?;
            let columns = match &ty {
                Type::List(item) => vec![(&**item, items.clone())],
                _ => {
                    let fields = Hook::Simplify.call(self.py, (object,))?.cast_into::<Fields>()?;
                    let columns = ty.parts().iter().zip(fields.get().values.bind(self.py));
                    columns.filter_map(|(ty, field)| Some((ty.parts().first()?, field))).collect()
                }
            };
            for (column, (item, values)) in columns.into_iter().enumerate() {
                let new = self.new_list(item, &values.try_iter()?.collect::<PyResult<Vec<_>>>()?)?;
                // SAFETY: the list is new, and has the column's item type.
                unsafe {
                    let assigned = assign(mirror.native(column), &Contents::of(List::of(new)));
                    oxjit_release(new);
                    assigned?;
                }
            }
            mirror.agree(items);
        }
        Ok(())
    }

    /// Copies what compiled code has changed in the mirrors to their Python side.
    pub fn update_python(&mut self) -> PyResult<()> {
        self.boxing(true, Loan::update_with)
    }

    /// Runs `work` with a boxer. If the compiled code `goes_on`, the loan takes the mirrors that it makes.
    fn boxing<T>(&mut self, goes_on: bool, work: impl FnOnce(&Self, &mut Boxer<'_, 'py>) -> T) -> T {
        let mut boxer = Boxer::new(self.py, self.objects);
        boxer.mirrors = goes_on.then(Vec::new);
        let outcome = work(self, &mut boxer);
        boxer.mirrors.into_iter().flatten().for_each(|(mirror, ty)| self.mirrors.add(mirror, ty));
        outcome
    }

    fn update_with(&self, boxer: &mut Boxer<'_, 'py>) -> PyResult<()> {
        let globals = self.globals.iter().filter(|_| self.objects.changes_globals).flat_map(|globals| &globals.all);
        // SAFETY: each mirror is kept with its type.
        self.mirrors.all.iter().chain(globals).try_for_each(|(mirror, ty)| unsafe { boxer.update_python(mirror, ty) })
    }

    /// The Python form of a callback's arguments, and the arrays among them that had to be copied.
    ///
    /// # Safety
    /// `words` must be those of a live value of type `ty`.
    pub unsafe fn show(&mut self, ty: &Type, words: &[u64]) -> PyResult<(Bound<'py, PyAny>, Vec<CopiedArray<'py>>)> {
        self.boxing(true, |loan, boxer| {
            boxer.copied_arrays = Some(Vec::new());
            loan.update_with(boxer)?;
            // SAFETY: the caller vouches for the words.
            let value = unsafe { boxer.borrowed(ty, words, Holder::Caller) }?;
            Ok((value, boxer.copied_arrays.take().unwrap_or_default()))
        })
    }

    /// Updates the mirrors after a call, however it ended, and gives its result. A generator `goes_on`.
    ///
    /// # Safety
    /// The words must be those of a value of type `ty` that compiled code returned. This takes over its references.
    pub unsafe fn finish(&mut self, ty: &Type, results: PyResult<Words>, goes_on: bool) -> PyResult<Bound<'py, PyAny>> {
        if let (Type::Scalar { dtype, .. }, true) = (ty, self.mirrors.all.is_empty() && !self.objects.changes_globals) {
            return results.map(|words| scalar(self.py, *dtype, &words));
        }
        // SAFETY: the caller vouches for the words, and each mirror is kept with its type.
        self.boxing(goes_on, |loan, boxer| unsafe {
            if !goes_on {
                results.iter().for_each(|words| boxer.census.count(ty, words));
                for (mirror, ty) in &loan.mirrors.all {
                    match ty {
                        Type::List(item) => boxer.census.count_items(item, mirror.native(0)),
                        _ if loan.objects.layout_of(ty).is_some() => boxer.census.count_fields(ty, mirror.words[0]),
                        _ => {}
                    }
                }
            }
            let updated = loan.update_with(boxer);
            let result = results.and_then(|words| boxer.value(ty, &words, Holder::Caller));
            updated.and(result)
        })
    }
}

/// # Safety
/// The contents must have the list's item type.
pub unsafe fn assign(list: &mut List, contents: &Contents) -> PyResult<()> {
    // Freeing an item may run Python code, so that waits until the list is whole again.
    let _earlier = Contents::of(list);
    if !list.resize(contents.length) {
        return Err(no_memory());
    }
    // SAFETY: the caller vouches for the items, which the contents keep alive.
    (0..contents.length).for_each(|at| unsafe { list.set(at, contents.item(at)) });
    Ok(())
}

/// Appends the words of a union that holds these of one variant.
pub fn write_union(variants: &[Type], held: usize, own: &[u64], words: &mut Words) {
    let zeros = |others: &[Type]| std::iter::repeat_n(0, others.iter().map(width).sum());
    words.push(held as u64);
    words.extend(zeros(&variants[..held]).chain(own.iter().copied()).chain(zeros(&variants[held + 1..])));
}

pub fn misfit(ty: &Type, value: &Bound<'_, PyAny>) -> PyErr {
    if ty.as_undecided().is_some() {
        return PyTypeError::new_err(
            "compiled code puts nothing in this list or set, so it has no item type and cannot be filled from Python; \
             start it with an item, or use `typed.List.empty_list(item_type)`",
        );
    }
    let given = Objects::default().type_of(value).map(|given| given.to_string());
    given.map_or_else(|error| error, |given| PyTypeError::new_err(format!("{ty} is needed here, but this is {given}")))
}
