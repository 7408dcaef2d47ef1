//! The Python objects that types and compiled code refer to.

use super::ndarray::{Array, numpy_dtype};
use super::owners::CountedOwner;
use crate::hooks::Hook;
use crate::kept::intern;
use oxjit_front::instance::{Class, Form, Layout, reaches};
use oxjit_front::{Constant, Group, Handle, Static, StructClass, Type};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyString};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// Gives objects their handles and keeps them alive. Each compilation has its own, which its code then keeps.
#[derive(Default)]
pub struct Objects {
    objects: Vec<Py<PyAny>>,
    handles: FxHashMap<usize, Handle>,
    /// From a global array to the read-only view that the code uses.
    views: FxHashMap<Handle, Handle>,
    /// The counted owners of those views, in code that has them.
    owners: Vec<CountedOwner>,
    /// The classes of structs that are copies of Python objects, as a set is.
    mirrored: FxHashSet<Handle>,
    /// Those that may be such copies, as a dict may.
    sometimes_mirrored: FxHashSet<Handle>,
    /// Those whose copies have views.
    viewed: FxHashSet<Handle>,
    /// By the address of a plain class, the class as types have it.
    classes: FxHashMap<usize, Class>,
    /// Those of the classes that the code shares, each with the places of its fields' words.
    pub layouts: Vec<Layout>,
    pub places: Vec<Vec<Vec<usize>>>,
    /// Whether instances of plain classes may form a cycle.
    pub has_cycles: bool,
    /// Whether the code makes objects that may form one, and that stay in native memory between calls.
    pub has_lasting_cycles: bool,
    /// The code's calls back into Python.
    pub callbacks: Vec<Handle>,
    /// Whether the code can call a C function, which may take the GIL.
    pub calls_c: bool,
    /// The item types of the lists that the code may change, other than those that it is seen to make.
    pub changed_items: FxHashSet<Type>,
    /// Whether it may change a container or an instance that is a global.
    pub changes_globals: bool,
    /// Whether the code names a list that outlasts its calls.
    pub has_shared_list: bool,
}

pub fn names(sequence: &Bound<'_, PyAny>) -> PyResult<Vec<Arc<str>>> {
    sequence.try_iter()?.map(|name| text(&name?)).collect()
}

pub fn text(string: &Bound<'_, PyAny>) -> PyResult<Arc<str>> {
    Ok(string.cast::<PyString>()?.to_string_lossy().into())
}

impl Objects {
    pub fn handle(&mut self, object: &Bound<'_, PyAny>) -> Handle {
        *self.handles.entry(object.as_ptr().addr()).or_insert_with(|| {
            self.objects.push(object.clone().unbind());
            Handle(self.objects.len() as u32 - 1)
        })
    }

    pub fn get<'py>(&self, py: Python<'py>, handle: Handle) -> Bound<'py, PyAny> {
        self.objects[handle.0 as usize].bind(py).clone()
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.objects.iter().try_for_each(|object| visit.call(object))
    }

    pub fn calls_python(&self) -> bool {
        !self.callbacks.is_empty()
    }

    /// Whether Python gets such a struct as an object of its own, and not as a view of its lists.
    pub fn is_copied(&self, ty: &Type) -> bool {
        let Type::Group(Group::Struct(class, _), _) = ty else { return false };
        self.mirrored.contains(class) || (self.sometimes_mirrored.contains(class) && self.cannot_stay_native(ty))
    }

    pub fn may_be_mirrored(&self, ty: &Type) -> bool {
        matches!(ty, Type::Group(Group::Struct(class, _), _) if self.sometimes_mirrored.contains(class))
    }

    /// Whether such a value has no view through which Python could use it in place.
    pub fn cannot_stay_native(&self, ty: &Type) -> bool {
        ty.contains(&|ty| match ty {
            Type::Group(Group::Struct(class, details), _) => {
                details.instance.is_some() || (self.mirrored.contains(class) && !self.viewed.contains(class))
            }
            _ => false,
        })
    }

    /// Whether such a value can have a list, a set or a shared instance, outside any typed container or jitclass.
    pub fn has_containers(&self, ty: &Type) -> bool {
        match ty {
            Type::List(_) => true,
            Type::Group(Group::Struct(_, class), _) if class.instance.is_none() => self.may_be_mirrored(ty),
            _ => ty.parts().iter().any(|part| self.has_containers(part)),
        }
    }

    pub fn reaches(&self, ty: &Type, test: impl Fn(&Type) -> bool) -> bool {
        reaches(ty, &self.layouts, &test)
    }

    pub fn set_layouts(&mut self, layouts: Vec<Layout>) {
        self.places = layouts.iter().map(super::instances::places).collect();
        self.has_cycles = layouts.iter().any(|layout| layout.is_recursive(&layouts));
        self.layouts = layouts;
    }

    /// The layout of a shared instance, and the places of its fields' words.
    pub fn layout_of(&self, ty: &Type) -> Option<(&Layout, &[Vec<usize>])> {
        let (class, Form::Shared) = ty.as_instance()? else { return None };
        let at = self.layouts.iter().position(|layout| layout.class == *class)?;
        Some((&self.layouts[at], &self.places[at]))
    }

    /// `keys` matter only for a dict.
    pub fn plain_class(&mut self, class: &Bound<'_, PyAny>, keys: &[Arc<str>]) -> PyResult<Class> {
        let py = class.py();
        let handle = self.handle(class);
        if class.is(py.get_type::<PyDict>()) {
            return Ok(Class { handle, keys: Some(keys.into()), noun: "a dict".into(), is_frozen: false });
        }
        if let Some(known) = self.classes.get(&class.as_ptr().addr()) {
            return Ok(known.clone());
        }
        let (noun, is_frozen) = Hook::DescribeClass.call(py, (class,))?.extract()?;
        let described = Class { handle, keys: None, noun: text(&noun)?, is_frozen };
        Ok(self.classes.entry(class.as_ptr().addr()).or_insert(described).clone())
    }

    /// Gives the constant arrays among the symbols counted owners, for code that may put them where they outlast it.
    pub fn count_owners(&mut self, py: Python<'_>, symbols: &mut [(String, usize)]) -> PyResult<()> {
        for view in self.views.values().filter_map(|view| Array::of(self.objects[view.0 as usize].bind(py))) {
            if let Some(symbol) = symbols.iter_mut().find(|symbol| symbol.1 == view.owner()) {
                let owner = CountedOwner::new(view.object().clone(), true)?;
                symbol.1 = owner.address();
                self.owners.push(owner);
            }
        }
        Ok(())
    }

    /// The global and captured arrays that the code reads.
    pub fn constant_arrays<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyAny>> {
        self.views.keys().map(|&original| self.get(py, original)).collect()
    }

    pub fn struct_class(&mut self, class: &Bound<'_, PyAny>) -> PyResult<Arc<StructClass>> {
        let py = class.py();
        let fields = names(&class.getattr(intern!(py, "_fields"))?)?;
        let noun = text(&class.getattr(intern!(py, "_noun"))?)?;
        let has = |name| PyResult::Ok(class.getattr(name)?.is(PyBool::new(py, true)));
        let mirroring = class.getattr(intern!(py, "_mirroring"))?;
        if !mirroring.is_none() {
            let handle = self.handle(class);
            self.sometimes_mirrored.insert(handle);
            self.mirrored.extend(mirroring.eq("always")?.then_some(handle));
            self.viewed.extend(class.hasattr(intern!(py, "_view"))?.then_some(handle));
        }
        self.calls_c |= has(intern!(py, "_calls_c"))?;
        Ok(Arc::new(StructClass { fields, noun, unwraps: has(intern!(py, "_unwraps"))?, instance: None }))
    }

    pub fn struct_group(&mut self, class: &Bound<'_, PyAny>) -> PyResult<Group> {
        Ok(Group::Struct(self.handle(class), self.struct_class(class)?))
    }

    pub fn constant_array(&mut self, array: &Array<'_>) -> PyResult<Constant> {
        let py = array.object().py();
        let original = self.handle(array.object());
        if !self.views.contains_key(&original) {
            let view = Hook::ReadOnlyView.call(py, (array.object(),))?;
            let view = self.handle(&view);
            self.views.insert(original, view);
        }
        let view = Array::of(&self.get(py, self.views[&original])).and_then(|view| Some((view.ty()?, view)));
        let (ty, view) = view.ok_or_else(|| PyTypeError::new_err("the view of a global array is of another type"))?;
        let widen = |values: &[isize]| values.iter().map(|&value| value as i64).collect();
        let shape = widen(view.shape());
        let strides = widen(view.strides());
        Ok(Constant::Array { ty, owner: view.owner(), data: view.data(), shape, strides })
    }

    pub fn static_value<'py>(&self, py: Python<'py>, value: &Static) -> PyResult<Bound<'py, PyAny>> {
        match value {
            Static::None => Ok(py.None().into_bound(py)),
            Static::Ellipsis => Ok(py.Ellipsis().into_bound(py)),
            Static::Str(text) => Ok(PyString::new(py, text).into_any()),
            Static::DType(dtype) => numpy_dtype(py, *dtype),
            Static::Object(handle) => Ok(self.get(py, *handle)),
        }
    }
}
