//! Makes Python objects from the words that compiled code returns.

use crate::conversion::Number;
use crate::kept::intern;
use crate::lending::python_owner;
use crate::lists::{SharedList, shared_item};
use crate::objects::{Described, Objects};
use crate::value::{Array, ndarray_class, type_number};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use oxjit_front::{ArrayType, Group, Handle, Type};
use oxjit_ir::DType;
use oxjit_runtime::{List, Object, oxjit_release, oxjit_retain};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyRange, PySlice, PyTuple};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ffi::c_int;
use std::ptr::{null_mut, with_exposed_provenance_mut};

/// One reference to memory that compiled code allocated. It is the base of the arrays that view that memory.
#[pyclass(frozen, module = "oxjit._native")]
struct Buffer(usize);

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: a buffer owns one reference.
        unsafe { oxjit_release(with_exposed_provenance_mut(self.0)) }
    }
}

#[pymethods]
impl Buffer {
    /// NumPy lets an array be made writable again only if its base exports writable memory.
    unsafe fn __getbuffer__(slf: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let object = with_exposed_provenance_mut::<Object>(slf.get().0);
        // SAFETY: the buffer keeps the object alive, and the view keeps the buffer.
        let status = unsafe {
            let length = (*object).capacity() as isize;
            ffi::PyBuffer_FillInfo(view, slf.as_ptr(), Object::data(object).cast(), length, 0, flags)
        };
        if status == 0 { Ok(()) } else { Err(PyErr::fetch(slf.py())) }
    }
}

pub fn numpy_dtype(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: this returns a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_DescrFromType(py, type_number(dtype)).cast()) }
}

#[inline]
pub fn scalar<'py>(py: Python<'py>, dtype: DType, words: &[u64]) -> Bound<'py, PyAny> {
    match Number::read(dtype, words) {
        Number::Bool(value) => PyBool::new(py, value).to_owned().into_any(),
        Number::Signed(value) => PyInt::new(py, value).into_any(),
        Number::Unsigned(value) => PyInt::new(py, value).into_any(),
        Number::Float(value) => PyFloat::new(py, value).into_any(),
        Number::Complex(real, imaginary) => PyComplex::from_doubles(py, real, imaginary).into_any(),
    }
}

/// How many words a value of this type takes.
pub fn width(ty: &Type) -> usize {
    match ty {
        Type::Unbound | Type::Static(_) => 0,
        Type::Scalar { dtype, .. } => dtype.element().parts.into(),
        Type::Array(array) => 2 + 2 * usize::from(array.ndim),
        Type::Group(_, members) => members.iter().map(width).sum(),
        Type::List(_) => 1,
        Type::Union(variants) => 1 + variants.iter().map(width).sum::<usize>(),
    }
}

/// Finds the places, among the words, of the owners of the arrays that are flagged.
/// `flags` has one for each array, and one for each other word.
pub fn find_owners(types: &[Type], mut start: usize, flags: &mut dyn Iterator<Item = bool>, owners: &mut Vec<usize>) {
    for ty in types {
        match ty {
            Type::Array(_) => owners.extend(flags.next().unwrap_or(true).then_some(start)),
            Type::Group(_, members) => find_owners(members, start, flags, owners),
            Type::Union(variants) => {
                flags.next();
                find_owners(variants, start + 1, flags, owners);
            }
            _ => flags.take(width(ty)).for_each(drop),
        }
        start += width(ty);
    }
}

/// The part of this type, if any, that has no Python form.
pub fn unboxable(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Group(Group::Inner(_), _) if ty.as_undecided().is_none() => Some(ty),
        _ => ty.parts().iter().find_map(unboxable),
    }
}

/// # Safety
/// `words` must begin with a value of type `ty` that compiled code returned. This takes over its references.
pub unsafe fn value<'py>(py: Python<'py>, objects: &Objects, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the caller vouches for the words.
    unsafe { Boxer::new(py, objects).value(ty, words, false) }
}

/// Makes an array from its words, and takes over its reference.
type ArrayMaker<'a, 'py> = &'a dyn Fn(ArrayType, &[u64]) -> PyResult<Bound<'py, PyAny>>;

pub struct Boxer<'a, 'py> {
    py: Python<'py>,
    objects: &'a Objects,
    /// The lists made so far, so that one that appears twice is one list in Python too.
    lists: FxHashMap<usize, Bound<'py, PyAny>>,
    /// Whether a list that came from Python is copied too, because the call that may have changed it goes on.
    copies_lent: bool,
    /// For arrays that are not in the host's memory.
    arrays: Option<ArrayMaker<'a, 'py>>,
}

impl<'a, 'py> Boxer<'a, 'py> {
    pub fn new(py: Python<'py>, objects: &'a Objects) -> Self {
        Boxer { py, objects, lists: FxHashMap::default(), copies_lent: false, arrays: None }
    }

    pub fn with_arrays(py: Python<'py>, objects: &'a Objects, arrays: ArrayMaker<'a, 'py>) -> Self {
        Boxer { arrays: Some(arrays), ..Boxer::new(py, objects) }
    }

    pub fn copying(py: Python<'py>, objects: &'a Objects) -> Self {
        Boxer { copies_lent: true, ..Boxer::new(py, objects) }
    }

    /// # Safety
    /// `words` must be those of a live value of type `ty`.
    pub unsafe fn borrowed(&mut self, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: the caller vouches for the words, and `value` takes over the references that are added.
        unsafe {
            retain(ty, words);
            self.value(ty, words, false)
        }
    }

    /// A list among a struct's fields is `shared` with Python, and any other is copied.
    ///
    /// # Safety
    /// As for [`value`].
    pub unsafe fn value(&mut self, ty: &Type, words: &[u64], shared: bool) -> PyResult<Bound<'py, PyAny>> {
        let (py, objects) = (self.py, self.objects);
        match ty {
            Type::Scalar { dtype, .. } => Ok(scalar(py, *dtype, words)),
            Type::Static(known) => objects.static_value(py, known),
            Type::Array(ty) if let Some(make) = self.arrays => make(*ty, words),
            // SAFETY: the caller vouches for the words.
            Type::Array(ty) => unsafe { array(py, *ty, words) },
            // SAFETY: as above.
            Type::Group(Group::Text, _) => unsafe { text(py, words) },
            // SAFETY: as above.
            Type::List(item) => unsafe {
                let list = self.list(item, words[0] as usize, shared);
                oxjit_release(with_exposed_provenance_mut(words[0] as usize));
                list
            },
            Type::Union(variants) => {
                let held = words[0] as usize;
                let start = 1 + variants[..held].iter().map(width).sum::<usize>();
                // SAFETY: these are the words of the variant that is held.
                unsafe { self.value(&variants[held], &words[start..], shared) }
            }
            Type::Group(group, types) => {
                // Every member is boxed even after one fails, so that each reference is released.
                let (mut start, mut members) = (0, SmallVec::<[_; 8]>::new());
                for member in types {
                    // SAFETY: these are the member's words.
                    members.push(unsafe {
                        self.value(member, &words[start..], shared || matches!(group, Group::Struct(..)))
                    });
                    start += width(member);
                }
                let members = PyTuple::new(py, members.into_iter().collect::<PyResult<SmallVec<[_; 8]>>>()?)?;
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
    /// `address` must be a live list of such items.
    unsafe fn list(&mut self, item: &Type, address: usize, shared: bool) -> PyResult<Bound<'py, PyAny>> {
        let (py, object) = (self.py, with_exposed_provenance_mut(address));
        // SAFETY: the caller vouches for the list. The loan that set `host` keeps that object alive.
        unsafe {
            if shared {
                let item = Described::of(py, self.objects, &shared_item(item))?;
                oxjit_retain(object);
                return Ok(Bound::new(py, SharedList::adopt(address, item))?.into_any());
            }
            let native = List::of(object);
            if native.host != 0 && !self.copies_lent {
                return Ok(Bound::from_borrowed_ptr(py, with_exposed_provenance_mut(native.host)));
            } else if let Some(made) = self.lists.get(&address) {
                return Ok(made.clone());
            }
            let items = (0..native.length).map(|at| self.borrowed(item, native.item(at)));
            let made = PyList::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_any();
            self.lists.insert(address, made.clone());
            Ok(made)
        }
    }
}

/// Adds a reference to everything that boxing the value would take one from.
///
/// # Safety
/// `words` must begin with a live value of type `ty`.
unsafe fn retain(ty: &Type, words: &[u64]) {
    // SAFETY: the caller vouches for the words.
    unsafe {
        match ty {
            Type::Array(_) | Type::List(_) => oxjit_retain(with_exposed_provenance_mut(words[0] as usize)),
            Type::Union(variants) => {
                let held = words[0] as usize;
                retain(&variants[held], &words[1 + variants[..held].iter().map(width).sum::<usize>()..]);
            }
            Type::Group(_, members) => {
                members.iter().fold(0, |start, member| {
                    retain(member, &words[start..]);
                    start + width(member)
                });
            }
            _ => {}
        }
    }
}

/// # Safety
/// As for [`value`].
unsafe fn text<'py>(py: Python<'py>, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    let (data, bytes) = (with_exposed_provenance_mut(words[1] as usize), 4 * words[2] as isize);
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

/// # Safety
/// As for [`value`].
unsafe fn array<'py>(py: Python<'py>, ty: ArrayType, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    let (owner, data, ndim) = (words[0] as usize, words[1] as usize, usize::from(ty.ndim));
    let (shape, strides) = words[2..2 + 2 * ndim].split_at(ndim);
    // SAFETY: the caller vouches for the owner.
    let given = unsafe { python_owner(py, owner) };
    let base = match &given {
        Some(given) => {
            // SAFETY: we own this reference, unless it is not counted.
            unsafe { oxjit_release(with_exposed_provenance_mut(owner)) };
            Some(given.clone())
        }
        None if owner == 0 => None,
        None => Some(Bound::new(py, Buffer(owner))?.into_any()),
    };
    if let Some(given) = given.as_ref().and_then(Array::of) {
        let same = |ours: &[u64], theirs: &[isize]| ours.iter().map(|&word| word as isize).eq(theirs.iter().copied());
        let unchanged = given.data() == data && same(shape, given.shape()) && same(strides, given.strides());
        if unchanged && given.ty().is_some_and(|given| given.dtype == ty.dtype && given.writable <= ty.writable) {
            return Ok(given.object().clone());
        }
    }
    let descr = numpy_dtype(py, ty.dtype)?.into_ptr().cast();
    let flags = if ty.writable { NPY_ARRAY_WRITEABLE } else { 0 };
    let (shape, strides) = (shape.as_ptr().cast_mut().cast(), strides.as_ptr().cast_mut().cast());
    // SAFETY: the words describe memory that the base keeps alive. NumPy copies the shape and strides, and takes over
    // the references to the dtype and the base.
    unsafe {
        let (class, data) = (ndarray_class(), with_exposed_provenance_mut(data));
        let made =
            PY_ARRAY_API.PyArray_NewFromDescr(py, class, descr, ndim as _, shape, strides, data, flags, null_mut());
        let made = Bound::from_owned_ptr_or_err(py, made)?;
        let Some(base) = base else { return made.call_method1(intern!(py, "copy"), ("K",)) };
        match PY_ARRAY_API.PyArray_SetBaseObject(py, made.as_ptr().cast(), base.into_ptr()) {
            0 => Ok(made),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
