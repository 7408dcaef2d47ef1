//! Type codes: the tuples in which types cross to and from Python.

use super::numbers::scalar;
use super::objects::{Objects, names, text};
use crate::kept::{Kept, intern};
use oxjit_front::instance::{Form, Layout as ClassLayout};
use oxjit_front::{ArrayType, Group, Inner, Known, Static, Type};
use oxjit_ir::{DType, Layout};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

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
        let py = code.py();
        let mut objects = Objects::default();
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

pub fn dtype_named(name: &str) -> PyResult<DType> {
    DType::from_name(name).ok_or_else(|| PyTypeError::new_err(format!("compiled code has no dtype {name}")))
}

impl Objects {
    pub fn encode<'py>(&self, py: Python<'py>, ty: &Type) -> PyResult<Bound<'py, PyAny>> {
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
            Type::Group(group, members) => self.encode_group(py, group, self.encode_all(py, members)?),
            Type::List(item) => ("list", self.encode(py, item)?).into_bound_py_any(py),
            Type::Union(variants) => ("union", self.encode_all(py, variants)?).into_bound_py_any(py),
        }
    }

    /// A type of another set of objects, as one of these.
    pub fn adopt(&mut self, py: Python<'_>, other: &Objects, ty: &Type) -> PyResult<Type> {
        self.decode(&other.encode(py, ty)?)
    }

    pub fn adopt_layout(&mut self, py: Python<'_>, other: &Objects, layout: &ClassLayout) -> PyResult<ClassLayout> {
        let class =
            self.plain_class(&other.get(py, layout.class.handle), layout.class.keys.as_deref().unwrap_or(&[]))?;
        let fields = layout.fields.iter().map(|(name, ty)| Ok((name.clone(), self.adopt(py, other, ty)?)));
        Ok(ClassLayout { class, fields: fields.collect::<PyResult<_>>()? })
    }

    pub fn encode_all<'py>(&self, py: Python<'py>, types: &[Type]) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, types.iter().map(|ty| self.encode(py, ty)).collect::<PyResult<Vec<_>>>()?)
    }

    pub fn encode_known<'py>(&self, py: Python<'py>, known: &Known) -> PyResult<Bound<'py, PyAny>> {
        match known {
            Known::Type(ty) => self.encode(py, ty),
            Known::Scalar { dtype, weak, bits } => {
                ("literal", dtype.name(), *weak, scalar(py, *dtype, &[*bits, 0])).into_bound_py_any(py)
            }
            Known::Group(group, members) => {
                let members = members.iter().map(|member| self.encode_known(py, member));
                self.encode_group(py, group, PyTuple::new(py, members.collect::<PyResult<Vec<_>>>()?)?)
            }
        }
    }

    fn encode_group<'py>(
        &self,
        py: Python<'py>,
        group: &Group,
        members: Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let tag = match group {
            Group::Named(class, _) => return ("named", members, self.get(py, *class)).into_bound_py_any(py),
            _ if let Some((class, form)) = group.as_instance() => {
                let names = class.keys.as_deref().unwrap_or(group.field_names()).iter().map(|name| &**name);
                let names = PyTuple::new(py, names)?;
                return ("instance", members, self.get(py, class.handle), names, form == Form::Value)
                    .into_bound_py_any(py);
            }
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
                let ndim = field(2)?.extract()?;
                let writable = field(4)?.extract()?;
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
            "instance" => {
                let names = names(&field(3)?)?;
                let class = self.plain_class(&field(2)?, &names)?;
                let is_value = field(4)?.is_truthy()?;
                if is_value {
                    Type::Group(class.group(Form::Value, names), self.decode_all(&field(1)?)?)
                } else {
                    class.shared_type()
                }
            }
            "graph" => Type::Group(Group::Inner(Inner::Graph), self.decode_all(&field(1)?)?),
            "unicode" => Type::text(),
            "undecided" => Type::undecided(0),
            "unbound" => Type::Unbound,
            "list" => Type::List(Box::new(self.decode(&field(1)?)?)),
            "union" => Type::Union(self.decode_all(&field(1)?)?),
            _ => return Err(PyTypeError::new_err(format!("{} cannot be declared here", code.get_item(-1)?))),
        })
    }
}
