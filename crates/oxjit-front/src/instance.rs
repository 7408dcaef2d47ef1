//! Instances of the user's own, undecorated classes.
//!
//! An instance is a *value*, whose fields live in registers as a tuple's items do, unless the program could tell: it
//! assigns a field after `__init__`, or an instance can contain another of its class. Then every instance of that class
//! is *shared*: a reference to storage, with one [`Layout`] for the class.
//!
//! Either way it has an identity, which is one word. An odd one is the address of a Python object, plus one.
//!
//! A small dict with strings for keys is an instance too, whose fields are its entries.

use crate::{Group, Handle, Inner, StructClass, Type};
use oxjit_ir::{DType, Ty};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    pub handle: Handle,
    /// For a dict, its keys. Dicts with other keys are of another class.
    pub keys: Option<Arc<[Arc<str>]>>,
    /// What an instance is, to follow "is".
    pub noun: Arc<str>,
    /// Python does not let its fields be assigned.
    pub is_frozen: bool,
}

/// The members of each are given in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// \[its identity, its fields\]
    Value,
    /// \[its storage\]
    Shared,
    /// `__init__` is running, and the fields so far are in this cell \[its identity\].
    Unfinished(usize),
}

pub const IDENTITY: Type = Type::Scalar { dtype: DType::Int64, weak: true };

impl Class {
    /// `names` are the fields of a value.
    pub fn group(&self, form: Form, names: impl IntoIterator<Item = Arc<str>>) -> Group {
        let fields = ["".into()].into_iter().chain(names).collect();
        let instance = Some((self.clone(), form));
        Group::Struct(self.handle, Arc::new(StructClass { fields, noun: self.noun.clone(), unwraps: false, instance }))
    }

    pub fn shared_type(&self) -> Type {
        Type::Group(self.group(Form::Shared, []), vec![Type::List(Box::new(storage_item().strong()))])
    }
}

impl Group {
    pub fn as_instance(&self) -> Option<(&Class, Form)> {
        let Group::Struct(_, class) = self else { return None };
        class.instance.as_ref().map(|(class, form)| (class, *form))
    }

    /// Those of an instance that is a value.
    pub fn field_names(&self) -> &[Arc<str>] {
        match self {
            Group::Struct(_, class) if class.instance.is_some() => &class.fields[1..],
            _ => &[],
        }
    }
}

impl Type {
    pub fn as_instance(&self) -> Option<(&Class, Form)> {
        if let Type::Group(group, _) = self { group.as_instance() } else { None }
    }

    pub fn has_instance(&self) -> bool {
        self.contains(&|ty| ty.as_instance().is_some())
    }

    /// The type of a Python value in which instances refer to others of their class. Those are shared in `root`, and
    /// `shapes` has the type that each of them would have as a value.
    pub fn graph(root: Type, shapes: Vec<Type>) -> Type {
        Type::Group(Group::Inner(Inner::Graph), [vec![root], shapes].concat())
    }

    pub fn is_graph(&self) -> bool {
        matches!(self, Type::Group(Group::Inner(Inner::Graph), _))
    }
}

/// An object's storage is a list of these rows, each with room for a reference and for any other word.
pub fn storage_item() -> Type {
    let word = Type::Scalar { dtype: DType::Int64, weak: true };
    Type::Group(Group::Tuple, vec![Type::List(Box::new(word.clone())), word])
}

/// References and other words fill their halves of the rows apart, so that a small object's lie in one cache line.
#[derive(Default)]
pub struct Rows {
    references: usize,
    others: usize,
}

impl Rows {
    pub fn after<'a>(members: impl IntoIterator<Item = &'a Type>) -> Rows {
        let mut rows = Rows::default();
        members.into_iter().flat_map(Type::words).for_each(|ty| _ = rows.take(ty));
        rows
    }

    /// The row of the next word.
    pub fn take(&mut self, ty: Ty) -> usize {
        let taken = if ty == Ty::OBJECT { &mut self.references } else { &mut self.others };
        *taken += 1;
        *taken - 1
    }

    pub fn count(&self) -> usize {
        self.references.max(self.others)
    }
}

/// Where a word of this type in this row is, among all of the storage's.
pub fn word_in_row(row: usize, ty: Ty) -> usize {
    2 * row + usize::from(ty != Ty::OBJECT)
}

/// What the storage of a shared instance holds: its identity, and then these fields. One that may not have been
/// assigned is a union with [`Type::Unbound`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub class: Class,
    pub fields: Vec<(Arc<str>, Type)>,
}

impl Layout {
    /// The rows that the identity and the first `count` fields take.
    pub fn rows_before(&self, count: usize) -> Rows {
        Rows::after([&IDENTITY].into_iter().chain(self.fields[..count].iter().map(|field| &field.1)))
    }

    /// Whether an instance can reach another of its class, and so perhaps itself.
    pub fn is_recursive(&self, all: &[Layout]) -> bool {
        self.fields.iter().any(|field| reaches(&field.1, all, &|ty| *ty == self.class.shared_type()))
    }
}

/// Whether this type, one inside it, or that of a field of a shared instance in it passes the test.
pub fn reaches(ty: &Type, layouts: &[Layout], test: &impl Fn(&Type) -> bool) -> bool {
    let mut pending = vec![ty];
    let mut seen = vec![false; layouts.len()];
    while let Some(ty) = pending.pop() {
        if test(ty) {
            return true;
        }
        let Some((class, Form::Shared)) = ty.as_instance() else {
            pending.extend(ty.parts());
            continue;
        };
        let at = layouts.iter().position(|layout| layout.class == *class);
        if let Some(at) = at.filter(|&at| !std::mem::replace(&mut seen[at], true)) {
            pending.extend(layouts[at].fields.iter().map(|field| &field.1));
        }
    }
    false
}
