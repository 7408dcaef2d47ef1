//! Makes Python objects from the words that compiled code returns.

use super::buffer::array;
use super::census::Census;
use super::instance_mirrors::Instances;
use super::layout::{held_variant, retain, width};
use super::mirror::{Contents, Mirror, changed_on_both_sides, frozen, merge};
use super::numbers::scalar;
use super::objects::Objects;
use super::shared_list::{SharedList, shared_item};
use super::type_codes::Described;
use crate::hooks::Hook;
use crate::kept::intern;
use oxjit_front::{ArrayType, Group, Handle, Type};
use oxjit_runtime::{List, oxjit_release};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyRange, PySlice, PyTuple};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ptr::with_exposed_provenance_mut;
use std::rc::Rc;

/// # Safety
/// `words` must begin with a value of type `ty` that compiled code returned. This takes over its references.
pub unsafe fn value<'py>(py: Python<'py>, objects: &Objects, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the caller vouches for the words.
    unsafe { Boxer::new(py, objects).value(ty, words, Holder::Caller) }
}

/// Makes an array from its words, and takes over its reference.
type ArrayMaker<'a, 'py> = &'a dyn Fn(ArrayType, &[u64]) -> PyResult<Bound<'py, PyAny>>;

/// What has a value, which decides how its lists reach Python.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    /// A list becomes a Python list, unless something else holds it too.
    Caller,
    /// A list becomes a [`SharedList`], for the struct's class to wrap.
    Struct,
    /// The value stays in a typed container, so a list or a set becomes a view.
    Container,
}

/// An array in memory that no object owns, and the copy that Python was given.
pub type CopiedArray<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>);

pub struct Boxer<'a, 'py> {
    pub py: Python<'py>,
    pub(super) objects: &'a Objects,
    /// The containers and shared instances made so far, so that one that appears twice is one in Python too.
    pub(super) made: FxHashMap<u64, Bound<'py, PyAny>>,
    pub(super) instances: Instances<'py>,
    pub census: Census<'a>,
    /// If the compiled code is to go on, each list or set gets a mirror. These are all that have been met.
    pub mirrors: Option<Vec<(Rc<Mirror>, Type)>>,
    /// If they are wanted, the arrays that had to be copied: a view of each, its copy, and another to compare with.
    pub copied_arrays: Option<Vec<CopiedArray<'py>>>,
    /// For arrays that are not in the host's memory.
    arrays: Option<ArrayMaker<'a, 'py>>,
}

impl<'a, 'py> Boxer<'a, 'py> {
    pub fn new(py: Python<'py>, objects: &'a Objects) -> Self {
        let census = Census::new(objects);
        Boxer {
            py,
            objects,
            made: FxHashMap::default(),
            instances: Instances::default(),
            census,
            mirrors: None,
            copied_arrays: None,
            arrays: None,
        }
    }

    pub fn with_arrays(py: Python<'py>, objects: &'a Objects, arrays: ArrayMaker<'a, 'py>) -> Self {
        Boxer { arrays: Some(arrays), ..Boxer::new(py, objects) }
    }

    /// # Safety
    /// `words` must be those of a live value of type `ty`.
    pub unsafe fn borrowed(&mut self, ty: &Type, words: &[u64], holder: Holder) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the caller vouches for the words, and `value` takes over the references that are added.
        unsafe {
            retain(ty, words);
            self.value(ty, words, holder)
        }
    }

    /// # Safety
    /// As for [`value`].
    pub unsafe fn value(&mut self, ty: &Type, words: &[u64], holder: Holder) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py;
        let objects = self.objects;
        let is_container = match ty {
            Type::List(_) => holder != Holder::Struct,
            // SAFETY: the first word of such a struct is a list.
            _ => objects.is_copied(ty) || (objects.may_be_mirrored(ty) && unsafe { Mirror::of(words[0]) }.is_some()),
        };
        match ty {
            Type::Scalar { dtype, .. } => Ok(scalar(py, *dtype, words)),
            Type::Static(known) => objects.static_value(py, known),
            Type::Array(ty) if let Some(make) = self.arrays => make(*ty, words),
            // SAFETY: the caller vouches for the words.
            Type::Array(ty) if words[0] == 0 => self.copy_of_array(unsafe { array(py, *ty, words) }?),
            // SAFETY: as above.
            Type::Array(ty) => unsafe { array(py, *ty, words) },
            // SAFETY: as above.
            Type::Group(Group::Text, _) => unsafe { text(py, words) },
            // SAFETY: as above.
            _ if ty.as_instance().is_some() => unsafe { self.instance(ty, words) },
            // SAFETY: as above. Each word of a list or a set is a reference.
            _ if is_container => unsafe {
                let words = &words[..width(ty)];
                let container = self.container(ty, words, holder);
                words.iter().for_each(|&word| oxjit_release(with_exposed_provenance_mut(word as usize)));
                container
            },
            // SAFETY: as above.
            Type::List(item) if objects.cannot_stay_native(item) => unsafe { self.value(ty, words, Holder::Caller) },
            Type::List(item) => {
                let item = Described::of(py, objects, &shared_item(item))?;
                // SAFETY: as above.
                Ok(Bound::new(py, unsafe { SharedList::adopt(words[0] as usize, item) })?.into_any())
            }
            Type::Union(variants) => {
                let (variant, words) = held_variant(variants, words);
                // SAFETY: these are the words of the variant that is held.
                unsafe { self.value(variant, words, holder) }
            }
            Type::Group(group, types) => {
                let holder = if matches!(group, Group::Struct(..)) { Holder::Struct } else { holder };
                // SAFETY: the caller vouches for the words.
                let members = unsafe { self.members(types, words, holder) }?;
                match group {
                    Group::Named(class, _) => named_tuple(objects, *class, members),
                    Group::Struct(class, _) => objects.get(py, *class).call_method1(intern!(py, "_to_python"), members),
                    Group::Slice => py.get_type::<PySlice>().call1(members),
                    Group::Range { .. } => py.get_type::<PyRange>().call1(members),
                    _ => Ok(members.into_any()),
                }
            }
            Type::Unbound => Err(PyTypeError::new_err(format!("the result is {ty}"))),
        }
    }

    /// # Safety
    /// As for [`value`], with a value of each type in turn.
    unsafe fn members(&mut self, types: &[Type], words: &[u64], holder: Holder) -> PyResult<Bound<'py, PyTuple>> {
        // Every member is boxed even after one fails, so that each reference is released.
        let mut start = 0;
        let mut members = SmallVec::<[_; 8]>::new();
        for member in types {
            // SAFETY: these are the member's words.
            members.push(unsafe { self.value(member, &words[start..], holder) });
            start += width(member);
        }
        PyTuple::new(self.py, members.into_iter().collect::<PyResult<SmallVec<[_; 8]>>>()?)
    }

    /// Python may keep an array, so it cannot be given a view of memory that no object owns.
    fn copy_of_array(&mut self, view: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match &mut self.copied_arrays {
            None => view.call_method1(intern!(self.py, "copy"), ("K",)),
            Some(copied) => {
                let entry: CopiedArray = Hook::CopyArray.call(self.py, (view, copied.clone()))?.extract()?;
                copied.push(entry.clone());
                Ok(entry.1)
            }
        }
    }

    /// A mirrored struct's class, and a new Python object with its contents.
    ///
    /// # Safety
    /// `words` must be those of a live value of type `ty`.
    unsafe fn copy_of_struct(&mut self, ty: &Type, words: &[u64]) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let Type::Group(Group::Struct(class, _), types) = ty else {
            return Err(PyTypeError::new_err(format!("{ty} has no fields")));
        };
        let mut start = 0;
        let mut fields = Vec::new();
        for field in types {
            // SAFETY: the caller vouches for the words. The first list's mirror is that of the whole struct.
            fields.push(unsafe {
                match field {
                    Type::List(item) if start == 0 || Mirror::of(words[start]).is_none() => {
                        self.items(item, words[start])
                    }
                    _ => self.borrowed(field, &words[start..], Holder::Caller),
                }
            }?);
            start += width(field);
        }
        let class = self.objects.get(self.py, *class);
        let made = class.call_method1(intern!(self.py, "_copy_to_python"), PyTuple::new(self.py, fields)?)?;
        Ok((class, made))
    }

    /// A new Python list of a native one's items.
    ///
    /// # Safety
    /// The word must be a live list of such items.
    unsafe fn items(&mut self, item: &Type, word: u64) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the caller vouches for the list. Boxing an item can run Python code, so the length is read afresh.
        unsafe {
            let native = || List::of(with_exposed_provenance_mut(word as usize));
            let mut items = Vec::with_capacity(native().length);
            while items.len() < native().length {
                let words = SmallVec::<[u64; 8]>::from_slice(native().item(items.len()));
                items.push(self.borrowed(item, &words, Holder::Caller)?);
            }
            Ok(PyList::new(self.py, items)?.into_any())
        }
    }

    /// A list or a set.
    ///
    /// # Safety
    /// `words` must be exactly those of a live value of type `ty`.
    pub unsafe fn container(&mut self, ty: &Type, words: &[u64], holder: Holder) -> PyResult<Bound<'py, PyAny>> {
        if let Some(made) = self.made.get(&words[0]) {
            return Ok(made.clone());
        }
        // SAFETY: the caller vouches for the words.
        let made = unsafe {
            if let Some(mirror) = Mirror::of(words[0]) {
                self.through_mirror(ty, mirror)
            } else if (holder == Holder::Container || self.census.is_held_elsewhere(words[0]))
                && !self.objects.cannot_stay_native(ty)
            {
                self.view(ty, words)
            } else {
                self.copy(ty, words)
            }
        }?;
        self.made.insert(words[0], made.clone());
        Ok(made)
    }

    /// Copies what compiled code has changed to a mirror's Python object. An item that has not changed stays as it is.
    ///
    /// # Safety
    /// `ty` must be the type of the native value.
    pub unsafe fn update_python(&mut self, mirror: &Mirror, ty: &Type) -> PyResult<()> {
        if !mirror.native_has_changed() {
            return Ok(());
        }
        let py = self.py;
        if self.objects.layout_of(ty).is_some() {
            // SAFETY: the caller vouches for the type.
            return unsafe { self.update_instance(mirror, ty) };
        }
        let agreed = mirror.agreed();
        let Type::List(item) = ty else {
            // SAFETY: the caller vouches for the type.
            let (class, now) = unsafe { self.copy_of_struct(ty, &mirror.words) }?;
            let object = mirror.object.bind(py);
            let is_set = !agreed.python.bind(py).is_instance_of::<PyTuple>();
            if !is_set && mirror.python_has_changed(py)? {
                return Err(changed_on_both_sides());
            }
            class.call_method1(intern!(py, "_write_back"), (object, &agreed.python, &now))?;
            mirror.agree(frozen(if is_set { &now } else { object })?);
            return Ok(());
        };
        let before = &agreed.native[0];
        let now = Contents::of(mirror.native(0));
        let earlier = agreed.python.bind(py).cast::<PyTuple>()?;
        let items = PyList::empty(py);
        for at in 0..now.length {
            if at < before.length && now.item(at) == before.item(at) {
                items.append(earlier.get_item(at)?)?;
            } else {
                // SAFETY: these are the words of an item, which `now` keeps alive.
                items.append(unsafe { self.borrowed(item, now.item(at), Holder::Caller) }?)?;
            }
        }
        let list = mirror.object.bind(py).cast::<PyList>()?;
        if mirror.python_has_changed(py)? {
            merge(list, earlier, &items)?;
        } else {
            list.set_slice(0, list.len(), &items)?;
        }
        mirror.agree(items.to_tuple().into_any());
        Ok(())
    }

    /// # Safety
    /// `ty` must be the type of the mirror's native value.
    unsafe fn through_mirror(&mut self, ty: &Type, mirror: Rc<Mirror>) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.update_python(&mirror, ty) }?;
        if let Type::List(item) = ty
            && self.mirrors.is_some()
            && self.objects.has_containers(item)
        {
            // Python can reach the containers inside too.
            let items = Contents::of(mirror.native(0));
            for at in 0..items.length {
                // SAFETY: these are the words of an item, which `items` keeps alive.
                unsafe { self.borrowed(item, items.item(at), Holder::Caller) }?;
            }
        }
        let object = mirror.object.bind(self.py).clone();
        if let Some(mirrors) = &mut self.mirrors {
            mirrors.push((mirror, ty.clone()));
        }
        Ok(object)
    }

    /// # Safety
    /// As for [`Boxer::container`].
    unsafe fn view(&mut self, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the caller vouches for the words.
        unsafe {
            if let Type::List(_) = ty {
                let items = self.borrowed(ty, words, Holder::Struct)?;
                return Hook::ListView.call(self.py, (items,));
            }
            let Type::Group(Group::Struct(class, _), types) = ty else {
                return Err(PyTypeError::new_err(format!("{ty} has no fields")));
            };
            retain(ty, words);
            let fields = self.members(types, words, Holder::Struct)?;
            self.objects.get(self.py, *class).call_method1(intern!(self.py, "_view"), fields)
        }
    }

    /// # Safety
    /// As for [`Boxer::container`], and the value must have no mirror.
    unsafe fn copy(&mut self, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the caller vouches for the words.
        unsafe {
            let made = match ty {
                Type::List(item) => self.items(item, words[0])?,
                _ => self.copy_of_struct(ty, words)?.1,
            };
            if let Some(mirrors) = &mut self.mirrors {
                let items = frozen(&made)?;
                // Another thread may have made one meanwhile.
                let mirror = Mirror::of(words[0]).unwrap_or_else(|| Mirror::new(&made, items, words));
                let object = mirror.object.bind(self.py).clone();
                mirrors.push((mirror, ty.clone()));
                return Ok(object);
            }
            Ok(made)
        }
    }
}

/// # Safety
/// As for [`value`].
unsafe fn text<'py>(py: Python<'py>, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    let data = with_exposed_provenance_mut(words[1] as usize);
    let bytes = 4 * words[2] as isize;
    let mut order = if cfg!(target_endian = "little") { -1 } else { 1 };
    // SAFETY: the words are a contiguous array of code points, and we own a reference to its owner.
    unsafe {
        let made = ffi::PyUnicode_DecodeUTF32(data, bytes, c"surrogatepass".as_ptr(), &mut order);
        oxjit_release(with_exposed_provenance_mut(words[0] as usize));
        Bound::from_owned_ptr_or_err(py, made)
    }
}

fn named_tuple<'py>(objects: &Objects, class: Handle, members: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let py = members.py();
    py.get_type::<PyTuple>().call_method1(intern!(py, "__new__"), (objects.get(py, class), members))
}
