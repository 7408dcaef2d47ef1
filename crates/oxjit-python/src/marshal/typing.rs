//! The types of Python values, and the constants that they make.

use super::instances::{Instance, unreadable};
use super::numbers::plain_number;
use super::objects::{Objects, names, text};
use super::register::ThreadRegister;
use super::value::{Fields, Value, classify, classify_field};
use crate::kept::intern;
use oxjit_front::instance::{Form, IDENTITY};
use oxjit_front::{Constant, Group, Static, Type};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PyList, PySet, PyTuple};
use rustc_hash::FxHashSet;

/// What is known while the instances inside a value are typed.
#[derive(Default)]
struct Walk<'py> {
    /// The addresses of the classes of the instances around the current value.
    enclosing: Vec<usize>,
    /// Those of the classes whose instances contain others, which are typed by name.
    linked: Vec<usize>,
    /// Their instances that have been met, and those whose fields have not been looked at.
    seen: FxHashSet<u64>,
    pending: Vec<Instance<'py>>,
}

impl Objects {
    fn fields<'py>(&mut self, fields: &Bound<'py, Fields>) -> PyResult<(Group, Bound<'py, PyTuple>)> {
        let py = fields.py();
        let Fields { class, values, .. } = fields.get();
        let group = class.as_ref().map_or(Ok(Group::Text), |class| self.struct_group(class.bind(py)))?;
        Ok((group, values.bind(py).clone()))
    }

    /// The type that holds every item of a Python list.
    fn item_type<'py>(&mut self, list: &Bound<'py, PyList>, depth: u32, walk: &mut Walk<'py>) -> PyResult<Type> {
        let mut joined = Type::undecided(0);
        let mut latest = None;
        for item in list {
            let ty = match plain_number(&item) {
                Some((dtype, _)) => Type::Scalar { dtype, weak: true },
                None => self.type_within(classify(&item, depth + 1)?, depth + 1, walk)?,
            };
            if ty != joined && latest.as_ref() != Some(&ty) {
                joined = joined.join(&ty.stored());
                latest = Some(ty);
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
        self.type_at(object, 0)
    }

    /// `depth` counts the tuples and lists around it.
    pub fn type_at(&mut self, object: &Bound<'_, PyAny>, depth: u32) -> PyResult<Type> {
        let mut walk = Walk::default();
        loop {
            let linked = walk.linked.len();
            let root = self.type_within(classify(object, depth)?, depth, &mut walk)?;
            let mut shapes = Vec::<Type>::new();
            while let Some(instance) = walk.pending.pop().filter(|_| walk.linked.len() == linked) {
                let shape = self.value_type(&instance, 1, &mut walk)?;
                if !shapes.contains(&shape) {
                    shapes.push(shape);
                }
            }
            match walk.linked.len() {
                0 => return Ok(root),
                count if count == linked => {
                    // The same code should serve whatever order the instances are met in.
                    shapes.sort_by_cached_key(|shape| format!("{shape:?}"));
                    return Ok(Type::graph(root, shapes));
                }
                _ => walk = Walk { linked: walk.linked, ..Walk::default() },
            }
        }
    }

    fn instance_type<'py>(&mut self, instance: Instance<'py>, depth: u32, walk: &mut Walk<'py>) -> PyResult<Type> {
        let class = instance.object.get_type_ptr().addr();
        if instance.class.is_some() && walk.enclosing.contains(&class) && !walk.linked.contains(&class) {
            walk.linked.push(class);
        }
        if !walk.linked.contains(&class) {
            return self.value_type(&instance, depth, walk);
        }
        let ty = self.plain_class(&instance.object.get_type(), &[])?.shared_type();
        if walk.seen.insert(instance.identity()) {
            walk.pending.push(instance);
        }
        Ok(ty)
    }

    fn value_type<'py>(&mut self, instance: &Instance<'py>, depth: u32, walk: &mut Walk<'py>) -> PyResult<Type> {
        let fields = instance.fields()?;
        let names = fields.iter().map(|field| text(&field.0)).collect::<PyResult<Vec<_>>>()?;
        let class = self.plain_class(&instance.object.get_type(), &names)?;
        walk.enclosing.push(instance.object.get_type_ptr().addr());
        let mut members = vec![IDENTITY];
        for (_, value) in fields {
            let ty = self.type_within(classify_field(&value, depth + 1)?, depth + 1, walk);
            members.push(ty.or_else(|error| self.type_of(&unreadable(&value, error)?))?);
        }
        walk.enclosing.pop();
        Ok(Type::Group(class.group(Form::Value, names), members))
    }

    fn type_within<'py>(&mut self, value: Value<'py>, depth: u32, walk: &mut Walk<'py>) -> PyResult<Type> {
        let (group, members) = match value {
            Value::Instance(instance) => return self.instance_type(instance, depth, walk),
            Value::Scalar { dtype, weak, .. } => return Ok(Type::Scalar { dtype, weak }),
            Value::Array(ty, _) => return Ok(Type::Array(ty)),
            Value::None => return Ok(Type::NONE),
            Value::Ellipsis => return Ok(Type::Static(Static::Ellipsis)),
            Value::Str(string) => return Ok(Type::Static(Static::Str(text(&string)?))),
            Value::DType(dtype) => return Ok(Type::Static(Static::DType(dtype))),
            Value::Object(object) => return Ok(Type::Static(Static::Object(self.handle(&object)))),
            Value::List(list) => return Ok(Type::List(Box::new(self.item_type(&list, depth, walk)?))),
            Value::Shared(list) => return Ok(Type::List(Box::new(self.decode(list.get().item.code.bind(list.py()))?))),
            Value::Struct(fields) => self.fields(&fields)?,
            Value::Tuple(members) => (self.tuple_group(&members)?, members),
            Value::Slice(members) => (Group::Slice, members),
            Value::Range(members) => (Group::Range { parallel: false }, members),
        };
        let members = members.iter().map(|member| self.type_within(classify(&member, depth + 1)?, depth + 1, walk));
        Ok(Type::Group(group, members.collect::<PyResult<_>>()?))
    }

    /// An object that has no type stays an object, which is an error only if the code goes on to use it.
    pub fn constant(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Constant> {
        self.constant_within(object, 0)
    }

    /// As [`Objects::constant`] for a variable of the user's, whose containers and instances the code can then read.
    pub fn variable(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Constant> {
        if object.is_instance_of::<ThreadRegister>() || object.is_instance_of::<PyFrozenSet>() {
            return self.constant(object);
        }
        let ty = match self.type_of(object) {
            Err(error) if crate::errors::is_typing_error(object.py(), &error) => return self.constant(object),
            other => other?,
        };
        if !ty.has_instance() && !can_change(object)? {
            return self.constant(object);
        }
        let is_mutable =
            |ty: &Type| matches!(ty, Type::List(_)) || ty.as_instance().is_some_and(|(class, _)| !class.is_frozen);
        let frozen = (!ty.contains(&is_mutable)).then(|| self.frozen(object).map(Box::new)).transpose()?;
        Ok(Constant::Held { object: self.handle(object), ty, frozen })
    }

    /// A value in which nothing can change.
    fn frozen(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Constant> {
        let (group, mut members, values) = match classify(object, 1).unwrap_or(Value::None) {
            Value::Instance(instance) => {
                let (names, values): (Vec<_>, Vec<_>) = instance.fields()?.into_iter().unzip();
                let names = names.iter().map(|name| text(name)).collect::<PyResult<Vec<_>>>()?;
                let group = self.plain_class(&object.get_type(), &names)?.group(Form::Value, names);
                self.handle(object);
                (group, vec![Constant::Identity(instance.identity() as usize)], values)
            }
            Value::Tuple(items) => (self.tuple_group(&items)?, Vec::new(), items.iter().collect()),
            Value::Struct(fields) => {
                let (group, values) = self.fields(&fields)?;
                (group, Vec::new(), values.iter().collect())
            }
            _ => return self.constant(object),
        };
        for value in values {
            members.push(self.frozen(&value)?);
        }
        Ok(Constant::Group(group, members))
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
            Value::Instance(Instance { object, .. }) => {
                return Ok(Constant::Static(Static::Object(self.handle(&object))));
            }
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

/// Whether a value has a container of Python's own.
fn can_change(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let members = match classify(object, 1)? {
        Value::List(_) => return Ok(true),
        Value::Struct(fields) if fields.get().mirrored.is_some() => return Ok(true),
        Value::Struct(fields) => fields.get().values.bind(object.py()).clone(),
        Value::Tuple(members) => members,
        _ => return Ok(false),
    };
    members.iter().try_fold(false, |any, member| Ok(any || can_change(&member)?))
}
