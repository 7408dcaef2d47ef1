//! The types of Python values, and the constants that they make.

use super::numbers::plain_number;
use super::objects::{Objects, names, text};
use super::register::ThreadRegister;
use super::value::{Fields, Value, classify};
use crate::kept::intern;
use oxjit_front::{Constant, Group, Static, Type};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PyList, PySet, PyTuple};

impl Objects {
    fn fields<'py>(&mut self, fields: &Bound<'py, Fields>) -> PyResult<(Group, Bound<'py, PyTuple>)> {
        let py = fields.py();
        let Fields { class, values, .. } = fields.get();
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
        if let Ok(register) = object.cast_exact::<ThreadRegister>() {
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
}
