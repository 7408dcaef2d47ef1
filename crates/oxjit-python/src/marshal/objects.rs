//! The Python objects that types refer to, and the codes in which types cross to and from Python.

use crate::boxing;
use crate::hooks::Hook;
use crate::kept::{Kept, intern};
use crate::owners::CountedOwner;
use crate::value::{Array, Fields, Value, classify, plain_number};
use oxjit_front::{ArrayType, Constant, Group, Handle, Known, Static, StructClass, Type};
use oxjit_ir::{DType, Layout};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFrozenSet, PyList, PySet, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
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
    /// The code's calls back into Python.
    pub callbacks: Vec<Handle>,
    /// Whether the code can call a C function, which may take the GIL.
    pub calls_c: bool,
    /// The item types of the lists that the code may change, other than those that it is seen to make.
    pub changed_items: FxHashSet<Type>,
    /// Whether the code names a list that outlasts its calls.
    pub has_shared_list: bool,
}

/// A type apart from any compilation. There is one for each code, and it lasts as long as the process.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Described {
    pub objects: Objects,
    pub ty: Type,
    pub code: Py<PyAny>,
}

impl Described {
    pub fn of(py: Python<'_>, objects: &Objects, ty: &Type) -> PyResult<&'static Described> {
        Described::coded(&objects.encode(py, ty)?)
    }

    pub fn coded(code: &Bound<'_, PyAny>) -> PyResult<&'static Described> {
        static ALL: Kept<Py<PyDict>> = Kept::new();
        let (py, mut objects) = (code.py(), Objects::default());
        let all = ALL.get_or_make(py, || PyDict::new(py).unbind()).bind(py);
        let described = match all.get_item(code)? {
            Some(described) => described,
            None => {
                let new = Described { ty: objects.decode(code)?, objects, code: code.clone().unbind() };
                all.call_method1(intern!(py, "setdefault"), (code, new))?
            }
        };
        // SAFETY: nothing is ever removed from the dict, which keeps the object alive.
        Ok(unsafe { &*std::ptr::from_ref(described.cast::<Described>()?.get()) })
    }
}

pub fn names(sequence: &Bound<'_, PyAny>) -> PyResult<Vec<Arc<str>>> {
    sequence.try_iter()?.map(|name| text(&name?)).collect()
}

pub fn text(string: &Bound<'_, PyAny>) -> PyResult<Arc<str>> {
    Ok(string.cast::<PyString>()?.to_string_lossy().into())
}

pub fn dtype_named(name: &str) -> PyResult<DType> {
    DType::from_name(name).ok_or_else(|| PyTypeError::new_err(format!("compiled code has no dtype {name}")))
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

    pub fn is_mirrored(&self, class: Handle) -> bool {
        self.mirrored.contains(&class)
    }

    /// Whether such a value can have a list or a set, outside any typed container or jitclass.
    pub fn has_containers(&self, ty: &Type) -> bool {
        match ty {
            Type::List(_) => true,
            Type::Group(Group::Struct(class, _), _) => self.is_mirrored(*class),
            _ => ty.parts().iter().any(|part| self.has_containers(part)),
        }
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
        if has(intern!(py, "_is_mirrored"))? {
            let handle = self.handle(class);
            self.mirrored.insert(handle);
        }
        self.calls_c |= has(intern!(py, "_calls_c"))?;
        Ok(Arc::new(StructClass { fields, noun, unwraps: has(intern!(py, "_unwraps"))? }))
    }

    fn struct_group(&mut self, class: &Bound<'_, PyAny>) -> PyResult<Group> {
        Ok(Group::Struct(self.handle(class), self.struct_class(class)?))
    }

    fn fields<'py>(&mut self, fields: &Bound<'py, Fields>) -> PyResult<(Group, Bound<'py, PyTuple>)> {
        let (py, Fields { class, values, .. }) = (fields.py(), fields.get());
        let group = class.as_ref().map_or(Ok(Group::Text), |class| self.struct_group(class.bind(py)))?;
        Ok((group, values.bind(py).clone()))
    }

    /// The type that holds every item of a Python list.
    pub fn item_type(&mut self, list: &Bound<'_, PyList>, depth: u32) -> PyResult<Type> {
        let mut joined = Type::undecided(0);
        for item in list {
            let ty = match plain_number(&item) {
                Some((dtype, _)) => Type::Scalar { dtype, weak: true },
                None => self.type_within(&item, depth + 1)?.stored(),
            };
            if ty != joined {
                joined = joined.join(&ty);
            }
        }
        Ok(joined)
    }

    fn tuple_group(&mut self, tuple: &Bound<'_, PyTuple>) -> PyResult<Group> {
        if tuple.is_exact_instance_of::<PyTuple>() {
            return Ok(Group::Tuple);
        }
        let class = tuple.get_type();
        let fields = class.getattr(intern!(tuple.py(), "_fields")).and_then(|fields| names(&fields));
        Ok(match fields {
            Ok(fields) if fields.len() == tuple.len() => Group::Named(self.handle(&class), fields.into()),
            _ => Group::Tuple,
        })
    }

    pub fn type_of(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Type> {
        self.type_within(object, 0)
    }

    fn type_within(&mut self, object: &Bound<'_, PyAny>, depth: u32) -> PyResult<Type> {
        let (group, members) = match classify(object, depth)? {
            Value::Scalar { dtype, weak, .. } => return Ok(Type::Scalar { dtype, weak }),
            Value::Array(ty, _) => return Ok(Type::Array(ty)),
            Value::None => return Ok(Type::NONE),
            Value::Ellipsis => return Ok(Type::Static(Static::Ellipsis)),
            Value::Str(string) => return Ok(Type::Static(Static::Str(text(&string)?))),
            Value::DType(dtype) => return Ok(Type::Static(Static::DType(dtype))),
            Value::Object(object) => return Ok(Type::Static(Static::Object(self.handle(&object)))),
            Value::List(list) => return Ok(Type::List(Box::new(self.item_type(&list, depth)?))),
            Value::Shared(list) => return Ok(Type::List(Box::new(self.decode(list.get().item.code.bind(list.py()))?))),
            Value::Struct(fields) => self.fields(&fields)?,
            Value::Tuple(members) => (self.tuple_group(&members)?, members),
            Value::Slice(members) => (Group::Slice, members),
            Value::Range(members) => (Group::Range { parallel: false }, members),
        };
        let members = members.iter().map(|member| self.type_within(&member, depth + 1));
        Ok(Type::Group(group, members.collect::<PyResult<_>>()?))
    }

    /// An object that has no type stays an object, which is an error only if the code goes on to use it.
    pub fn constant(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Constant> {
        self.constant_within(object, 0)
    }

    fn constant_within(&mut self, object: &Bound<'_, PyAny>, depth: u32) -> PyResult<Constant> {
        if let Ok(register) = object.cast_exact::<crate::kernel::ThreadRegister>() {
            return Ok(Constant::Register(register.get().0));
        }
        let is_container = object.is_instance_of::<PyFrozenSet>()
            || object.is_instance_of::<PySet>()
            || object.is_instance_of::<PyDict>();
        let value = match if is_container { Ok(Value::Object(object.clone())) } else { classify(object, depth) } {
            Err(error) if crate::errors::is_typing_error(object.py(), &error) => Value::Object(object.clone()),
            other => other?,
        };
        let (group, members) = match value {
            Value::Scalar { dtype, weak, bits } => return Ok(Constant::Scalar { dtype, weak, bits }),
            Value::Array(_, array) => return self.constant_array(&array),
            Value::None => return Ok(Constant::Static(Static::None)),
            Value::Ellipsis => return Ok(Constant::Static(Static::Ellipsis)),
            Value::Str(string) => return Ok(Constant::Static(Static::Str(text(&string)?))),
            Value::DType(dtype) => return Ok(Constant::Static(Static::DType(dtype))),
            Value::Object(object) if object.is_instance_of::<PyFrozenSet>() => {
                (Group::Tuple, PyTuple::new(object.py(), object.try_iter()?.collect::<PyResult<Vec<_>>>()?)?)
            }
            Value::Object(object) => return Ok(Constant::Static(Static::Object(self.handle(&object)))),
            Value::List(list) => return Ok(Constant::Static(Static::Object(self.handle(&list)))),
            Value::Shared(list) => {
                self.handle(&list);
                self.has_shared_list = true;
                return Ok(Constant::List(self.decode(list.get().item.code.bind(list.py()))?, list.get().address()));
            }
            Value::Struct(fields) => self.fields(&fields)?,
            Value::Tuple(members) => (self.tuple_group(&members)?, members),
            Value::Slice(members) => (Group::Slice, members),
            Value::Range(members) => (Group::Range { parallel: false }, members),
        };
        let members = members.iter().map(|member| self.constant_within(&member, depth + 1));
        Ok(Constant::Group(group, members.collect::<PyResult<_>>()?))
    }

    fn constant_array(&mut self, array: &Array<'_>) -> PyResult<Constant> {
        let (py, original) = (array.object().py(), self.handle(array.object()));
        if !self.views.contains_key(&original) {
            let view = Hook::ReadOnlyView.call(py, (array.object(),))?;
            let view = self.handle(&view);
            self.views.insert(original, view);
        }
        let view = Array::of(&self.get(py, self.views[&original])).and_then(|view| Some((view.ty()?, view)));
        let (ty, view) = view.ok_or_else(|| PyTypeError::new_err("the view of a global array is of another type"))?;
        let widen = |values: &[isize]| values.iter().map(|&value| value as i64).collect();
        let (shape, strides) = (widen(view.shape()), widen(view.strides()));
        Ok(Constant::Array { ty, owner: view.owner(), data: view.data(), shape, strides })
    }

    pub fn static_value<'py>(&self, py: Python<'py>, value: &Static) -> PyResult<Bound<'py, PyAny>> {
        match value {
            Static::None => Ok(py.None().into_bound(py)),
            Static::Ellipsis => Ok(py.Ellipsis().into_bound(py)),
            Static::Str(text) => Ok(PyString::new(py, text).into_any()),
            Static::DType(dtype) => boxing::numpy_dtype(py, *dtype),
            Static::Object(handle) => Ok(self.get(py, *handle)),
        }
    }

    pub fn encode<'py>(&self, py: Python<'py>, ty: &Type) -> PyResult<Bound<'py, PyAny>> {
        let all = |types: &[Type]| types.iter().map(|ty| self.encode(py, ty)).collect::<PyResult<Vec<_>>>();
        match ty {
            Type::Unbound => ("unbound",).into_bound_py_any(py),
            Type::Static(Static::None) => ("none",).into_bound_py_any(py),
            Type::Static(Static::Ellipsis) => ("ellipsis",).into_bound_py_any(py),
            Type::Static(Static::Str(text)) => ("str", &**text).into_bound_py_any(py),
            Type::Static(Static::DType(dtype)) => ("dtype", dtype.name()).into_bound_py_any(py),
            Type::Static(Static::Object(handle)) => ("object", self.get(py, *handle)).into_bound_py_any(py),
            Type::Scalar { dtype, weak } => ("scalar", dtype.name(), *weak).into_bound_py_any(py),
            Type::Array(array) => {
                let layout = match array.layout {
                    Layout::C => "C",
                    Layout::F => "F",
                    Layout::Any => "A",
                };
                ("array", array.dtype.name(), array.ndim, layout, array.writable).into_bound_py_any(py)
            }
            Type::Group(group, members) => self.encode_group(py, group, all(members)?),
            Type::List(item) => ("list", self.encode(py, item)?).into_bound_py_any(py),
            Type::Union(variants) => ("union", PyTuple::new(py, all(variants)?)?).into_bound_py_any(py),
        }
    }

    pub fn encode_known<'py>(&self, py: Python<'py>, known: &Known) -> PyResult<Bound<'py, PyAny>> {
        match known {
            Known::Type(ty) => self.encode(py, ty),
            Known::Scalar { dtype, weak, bits } => {
                ("literal", dtype.name(), *weak, boxing::scalar(py, *dtype, &[*bits, 0])).into_bound_py_any(py)
            }
            Known::Group(group, members) => {
                let members = members.iter().map(|member| self.encode_known(py, member));
                self.encode_group(py, group, members.collect::<PyResult<_>>()?)
            }
        }
    }

    fn encode_group<'py>(
        &self,
        py: Python<'py>,
        group: &Group,
        members: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let members = PyTuple::new(py, members)?;
        let tag = match group {
            Group::Named(class, _) => return ("named", members, self.get(py, *class)).into_bound_py_any(py),
            Group::Struct(class, _) => return ("struct", members, self.get(py, *class)).into_bound_py_any(py),
            Group::Text => return ("unicode",).into_bound_py_any(py),
            Group::Tuple => "tuple",
            Group::Slice => "slice",
            Group::Range { parallel: false } => "range",
            Group::Range { parallel: true } => "prange",
            Group::Inner(inner) => inner.name(),
        };
        (tag, members).into_bound_py_any(py)
    }

    pub fn decode_all(&mut self, codes: &Bound<'_, PyAny>) -> PyResult<Vec<Type>> {
        codes.try_iter()?.map(|code| self.decode(&code?)).collect()
    }

    pub fn decode(&mut self, code: &Bound<'_, PyAny>) -> PyResult<Type> {
        let field = |index: usize| code.get_item(index);
        let dtype = || dtype_named(&text(&field(1)?)?);
        Ok(match &*text(&field(0)?)? {
            "none" => Type::NONE,
            "ellipsis" => Type::Static(Static::Ellipsis),
            "str" => Type::Static(Static::Str(text(&field(1)?)?)),
            "dtype" => Type::Static(Static::DType(dtype()?)),
            "object" => Type::Static(Static::Object(self.handle(&field(1)?))),
            "scalar" => Type::Scalar { dtype: dtype()?, weak: field(2)?.extract()? },
            "array" => {
                let layout = match &*text(&field(3)?)? {
                    "C" => Layout::C,
                    "F" => Layout::F,
                    _ => Layout::Any,
                };
                let (ndim, writable) = (field(2)?.extract()?, field(4)?.extract()?);
                Type::Array(ArrayType { dtype: dtype()?, ndim, layout, writable })
            }
            "tuple" => Type::Group(Group::Tuple, self.decode_all(&field(1)?)?),
            "slice" => Type::Group(Group::Slice, self.decode_all(&field(1)?)?),
            tag @ ("range" | "prange") => {
                Type::Group(Group::Range { parallel: tag == "prange" }, self.decode_all(&field(1)?)?)
            }
            "named" => {
                let class = field(2)?;
                let group = Group::Named(self.handle(&class), names(&class.getattr("_fields")?)?.into());
                Type::Group(group, self.decode_all(&field(1)?)?)
            }
            "struct" => Type::Group(self.struct_group(&field(2)?)?, self.decode_all(&field(1)?)?),
            "unicode" => Type::text(),
            "undecided" => Type::undecided(0),
            "unbound" => Type::Unbound,
            "list" => Type::List(Box::new(self.decode(&field(1)?)?)),
            "union" => Type::Union(self.decode_all(&field(1)?)?),
            _ => return Err(PyTypeError::new_err(format!("{} cannot be declared here", code.get_item(-1)?))),
        })
    }
}
