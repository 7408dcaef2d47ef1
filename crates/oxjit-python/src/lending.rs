//! Puts Python values into native lists, and copies back what compiled code has changed in them.

use crate::boxing::{Boxer, width};
use crate::conversion::Number;
use crate::objects::{Described, Objects};
use crate::value::{Fields, Value, classify, plain_number};
use crate::words::Words;
use oxjit_front::{Group, Type};
use oxjit_ir::{Kind, Layout};
use oxjit_runtime::{List, Object, oxjit_allocate, oxjit_release};
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use rustc_hash::FxHashMap;
use std::ptr::{null_mut, with_exposed_provenance_mut};

fn no_memory() -> PyErr {
    PyMemoryError::new_err("out of memory for a list")
}

/// Drops the Python object in the data of a counted owner. Without the GIL, PyO3 does so later.
#[inline(never)]
unsafe extern "C" fn drop_python_object(object: *mut Object) {
    // SAFETY: only `Loan::counted` sets this destructor, having written such a reference.
    unsafe { Object::data(object).cast::<Py<PyAny>>().drop_in_place() }
}

/// The Python object that an array's owner stands for, if it does.
///
/// # Safety
/// `owner` must be the owner word of a live array.
pub unsafe fn python_owner(py: Python<'_>, owner: usize) -> Option<Bound<'_, PyAny>> {
    let object = with_exposed_provenance_mut::<Object>(owner);
    // SAFETY: a borrowed owner is an argument or a snapshot, and both outlive the call. A counted one is alive.
    unsafe {
        if owner & 1 == 1 {
            return Some(Bound::from_borrowed_ptr(py, with_exposed_provenance_mut(owner - 1)));
        }
        (owner != 0 && (*object).has_destructor(drop_python_object))
            .then(|| (*Object::data(object).cast::<Py<PyAny>>()).bind(py).clone())
    }
}

/// A Python list, and the native one that stands for it.
struct Lent<'a, 'py> {
    list: Bound<'py, PyList>,
    native: *mut Object,
    item: &'a Type,
    /// The items and their words as they were lent.
    items: Bound<'py, PyTuple>,
    words: Vec<u64>,
}

/// The native objects made for some Python values. Dropping it releases its own references to them.
pub struct Loan<'a, 'py> {
    py: Python<'py>,
    objects: &'a Objects,
    owned: Vec<*mut Object>,
    kept: Vec<Bound<'py, PyAny>>,
    lent: Vec<Lent<'a, 'py>>,
    /// By the address of the Python list, the places in `lent`.
    places: FxHashMap<usize, usize>,
}

impl Drop for Loan<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: we own one reference to each object, and those that are lent are lists.
        unsafe {
            self.lent.iter().for_each(|lent| List::of(lent.native).host = 0);
            self.owned.iter().for_each(|&object| oxjit_release(object));
        }
    }
}

impl<'a, 'py> Loan<'a, 'py> {
    pub fn new(py: Python<'py>, objects: &'a Objects) -> Self {
        Loan { py, objects, owned: Vec::new(), kept: Vec::new(), lent: Vec::new(), places: FxHashMap::default() }
    }

    /// Replaces the Python lists among an argument's words by native ones. If the call can put arrays in a list that
    /// outlasts it, they are `counted` instead of borrowed.
    ///
    /// # Safety
    /// The words must begin with what `Flattened` gave for a live value, converted to `ty`.
    pub unsafe fn adopt(&mut self, ty: &'a Type, words: &mut [u64], counted: bool) -> PyResult<()> {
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
                    unsafe { self.adopt(member, &mut words[start..], counted) }?;
                    start += width(member);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// An owner that keeps a Python object alive.
    fn counted(&mut self, object: Bound<'py, PyAny>) -> PyResult<u64> {
        let mut owner = null_mut();
        // SAFETY: the slot is ours and empty, and the new buffer has room for a reference.
        unsafe {
            if oxjit_allocate(&mut owner, size_of::<Py<PyAny>>() as i64, 0).is_null() {
                return Err(no_memory());
            }
            Object::data(owner).cast::<Py<PyAny>>().write(object.unbind());
            (*owner).set_destructor(drop_python_object);
        }
        self.owned.push(owner);
        Ok(owner.expose_provenance() as u64)
    }

    fn lend(&mut self, item: &'a Type, list: &Bound<'py, PyList>) -> PyResult<u64> {
        if let Some(lent) = self.places.get(&list.as_ptr().addr()).map(|&at| &self.lent[at]) {
            if lent.item.strong() == item.strong() {
                return Ok(lent.native.expose_provenance() as u64);
            } else if !list.is_empty() {
                return Err(PyTypeError::new_err(format!(
                    "one list cannot be passed as holding both {} and {item}",
                    lent.item
                )));
            }
        }
        let items = list.to_tuple();
        let native = self.new_list(item, &items.iter().collect::<Vec<_>>())?;
        self.owned.push(native);
        // SAFETY: the list is new.
        let made = unsafe { List::of(native) };
        made.host = list.as_ptr().expose_provenance();
        self.places.insert(made.host, self.lent.len());
        self.lent.push(Lent { list: list.clone(), native, item, items, words: made.all_words().to_vec() });
        Ok(native.expose_provenance() as u64)
    }

    /// A native list of these values. The caller owns the reference.
    pub fn new_list(&mut self, item: &'a Type, values: &[Bound<'py, PyAny>]) -> PyResult<*mut Object> {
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
        item: &'a Type,
        values: &[Bound<'py, PyAny>],
    ) -> PyResult<()> {
        let mut words = Words::default();
        values.iter().try_for_each(|value| self.write(item, value, &mut words))?;
        // SAFETY: the caller vouches for the list, and we keep what the words refer to alive.
        unsafe {
            let list = List::of(native);
            let (at, width) = (at.min(list.length), list.words);
            if !list.shift(at, values.len() as isize) {
                return Err(no_memory());
            }
            (0..values.len()).for_each(|place| list.set(at + place, &words[place * width..][..width]));
        }
        Ok(())
    }

    /// Appends the words of a value as `ty`. What they refer to lives as long as the loan.
    pub fn write(&mut self, ty: &'a Type, value: &Bound<'py, PyAny>, words: &mut Words) -> PyResult<()> {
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
            _ => classify(value, 0)?,
        };
        match (ty, given) {
            (Type::Scalar { dtype, .. }, Value::Scalar { dtype: given, bits, .. }) => {
                match Number::read(given, &bits) {
                    Number::Complex(..) if dtype.kind() != Kind::Complex => return Err(misfit(ty, value)),
                    Number::Float(x) if dtype.is_integral() && x.fract() != 0.0 => return Err(misfit(ty, value)),
                    number => number.write(*dtype, words),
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
                if std::ptr::eq(
                    list.get().item,
                    Described::of(py, self.objects, &crate::lists::shared_item(item))?,
                ) =>
            {
                words.push(list.get().address() as u64);
                self.kept.push(list.into_any());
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
        variants: &'a [Type],
        value: &Bound<'py, PyAny>,
        words: &mut Words,
    ) -> PyResult<()> {
        for (held, variant) in variants.iter().enumerate() {
            let mut own = Words::default();
            match self.write(variant, value, &mut own) {
                Err(error) if error.is_instance_of::<PyTypeError>(self.py) => continue,
                outcome => outcome?,
            }
            let zeros = |others: &[Type]| std::iter::repeat_n(0, others.iter().map(width).sum());
            words.push(held as u64);
            words.extend(zeros(&variants[..held]).chain(own.iter().copied()).chain(zeros(&variants[held + 1..])));
            return Ok(());
        }
        Err(misfit(ty, value))
    }

    /// Gives each Python list the items of its native one. An item that has not changed stays the object that it was.
    pub fn write_back(&self) -> PyResult<()> {
        let mut boxer = Boxer::new(self.py, self.objects);
        for lent in &self.lent {
            // SAFETY: we own a reference to the list, and the call has ended.
            let native = unsafe { List::of(lent.native) };
            if native.length == lent.items.len() && native.all_words() == lent.words {
                continue;
            }
            let (items, width) = (PyList::empty(self.py), native.words);
            for at in 0..native.length {
                let words = native.item(at);
                let is_unchanged = at < lent.items.len() && *words == lent.words[at * width..][..width];
                items.append(if is_unchanged {
                    lent.items.get_item(at)
                } else {
                    // SAFETY: these are the words of an item, which the list keeps alive.
                    unsafe { boxer.borrowed(lent.item, words) }
                }?)?;
            }
            lent.list.set_slice(0, lent.list.len(), &items)?;
        }
        Ok(())
    }
}

fn misfit(ty: &Type, value: &Bound<'_, PyAny>) -> PyErr {
    let given = Objects::default().type_of(value).map(|given| given.to_string());
    given.map_or_else(|error| error, |given| PyTypeError::new_err(format!("{ty} is needed here, but this is {given}")))
}
