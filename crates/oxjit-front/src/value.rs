//! What the tracer computes with: Python values whose run-time parts are IR values.

use crate::{ArrayType, Group, Handle, Known, Static, Type};
use oxjit_ir::numeric::{Array, Operand, Scalar};
use oxjit_ir::{Builder, Value, Values};
use std::rc::Rc;
use std::sync::Arc;

/// Where a variable that closures share is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// Among the cells of the state being traced.
    Traced(usize),
    /// In the closure of a Python function.
    Host(Handle, usize),
    /// Among the last members of the closure itself, which has outlived the call that made it.
    Captured,
    /// Likewise, but the variable holds this very closure. The member has its defaults, from which it is made again.
    Itself,
}

/// A value that exists only inside compiled code. Its members are given in brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Inner {
    /// The filler beside a callable.
    Null,
    Code(Handle),
    Cell(Cell),
    /// One of the tracer's closures, by number \[its defaults, the cells that it has captured\].
    Closure(usize),
    /// A call of a generator function that has not run yet, by closure number \[its arguments, and likewise\].
    Generator(usize),
    /// The state of a generator that keeps its place, by number \[its storage\].
    Resumable(usize),
    /// A shared variable that is kept in memory, with the origin that gives its type \[a list of its value\].
    Boxed(u64),
    /// \[the receiver\]
    Method(Arc<str>),
    /// \[a function, its first argument\]
    Bound,
    /// What `super` gives \[the class, the receiver\].
    Super,
    /// What [`Type::graph`] makes. No value has this type once it is in compiled code.
    Graph,
    /// The items of a sequence whose length is not known, among a call's arguments \[the sequence\].
    Spread,
    /// An instance of this class, or else of `AssertionError` \[its arguments\].
    Exception(Option<Handle>),
    /// An exception that has been caught \[which of the site's origins it came from, the bits of the site's values\].
    Raised(Arc<oxjit_ir::Site>),
    /// Keyword arguments with these names \[their values\].
    Keywords(Arc<[Arc<str>]>),
    /// A part of an f-string \[a value, its format specification\].
    Formatted(Option<crate::bytecode::Conversion>),
    /// An f-string with run-time parts \[those and the strings between\].
    Text,
    /// `[a, b]` before anything has needed it to be a real list. The number is the depth of the call that made it.
    ListLiteral(usize),
    /// The item type of the lists made at this origin, until something is put in one.
    Undecided(u64),
    /// \[an iterable, the first count\]
    Enumerate,
    /// \[iterables\]
    Zip,
    /// \[an iterable, its last position\]
    Reversed,
    /// An iterable of constant length whose loop is written out in full \[its items\].
    Unrolled,
    /// Every index of a shape \[its extents\].
    Indices {
        independent: bool,
    },
}

impl Inner {
    /// What overloads see.
    pub fn name(&self) -> &'static str {
        match self {
            Inner::Closure(_) => "closure",
            Inner::Generator(_) | Inner::Resumable(_) => "generator",
            Inner::Method(_) | Inner::Bound => "method",
            Inner::Super => "super",
            Inner::Graph => "graph",
            Inner::Spread => "spread",
            Inner::Exception(_) | Inner::Raised(_) => "exception",
            Inner::Keywords(_) => "keywords",
            Inner::Text | Inner::Formatted(_) => "text",
            Inner::ListLiteral(_) => "list_literal",
            Inner::Enumerate | Inner::Zip | Inner::Reversed | Inner::Unrolled | Inner::Indices { .. } => "iterator",
            Inner::Null | Inner::Code(_) | Inner::Cell(_) | Inner::Boxed(_) | Inner::Undecided(_) => "undecided",
        }
    }

    pub(crate) fn describe(&self) -> &'static str {
        match self.name() {
            "closure" => "an inner function",
            "generator" => "a generator",
            "method" => "a method",
            "super" => "what `super` gives",
            "exception" => "an exception",
            "keywords" => "a set of keyword arguments",
            "text" => "an f-string",
            "list_literal" => "a list",
            "iterator" => "an iterator",
            _ => "of no known type",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct List {
    pub object: Value,
    pub item: Rc<Type>,
    /// Where it was made, if that is known, so that its item type can still be widened.
    pub origin: Option<u64>,
}

/// Mirrors [`Type`].
#[derive(Clone, Debug, PartialEq)]
pub enum Val {
    Unbound,
    Static(Static),
    Scalar(Scalar),
    Array(Array),
    Group(Group, Rc<[Val]>),
    List(List),
    /// Which variant it holds, and every variant.
    Union(Value, Rc<[Val]>),
}

impl Val {
    pub const NONE: Val = Val::Static(Static::None);

    pub fn int(value: Value) -> Val {
        Val::Scalar(Scalar::int(value))
    }

    pub fn bool(value: Value) -> Val {
        Val::Scalar(Scalar::bool(value))
    }

    pub fn tuple(items: impl IntoIterator<Item = Val>) -> Val {
        Val::Group(Group::Tuple, items.into_iter().collect())
    }

    pub fn ints(values: &[Value]) -> Val {
        Val::tuple(values.iter().copied().map(Val::int))
    }

    pub fn inner(inner: Inner, members: impl IntoIterator<Item = Val>) -> Val {
        Val::Group(Group::Inner(inner), members.into_iter().collect())
    }

    /// The items of a tuple, a namedtuple or a list literal.
    pub fn items(&self) -> Option<&Rc<[Val]>> {
        match self {
            Val::Group(Group::Tuple | Group::Named(..) | Group::Inner(Inner::ListLiteral(_)), items) => Some(items),
            _ => None,
        }
    }

    pub fn is_struct(&self) -> bool {
        matches!(self, Val::Group(Group::Struct(..), _))
    }

    /// Whether what it does is up to the methods of a class in the library.
    pub fn has_class(&self) -> bool {
        matches!(self, Val::Group(Group::Struct(..) | Group::Text, _))
    }

    /// Whether it holds a list display that is not yet a real list.
    pub fn has_display(&self) -> bool {
        self.contains(&|val| matches!(val, Val::Group(Group::Inner(Inner::ListLiteral(_)), _)))
    }

    pub fn is_generator(&self) -> bool {
        matches!(self, Val::Group(Group::Inner(Inner::Generator(_)), _))
    }

    pub fn is_generator_state(&self) -> bool {
        matches!(self, Val::Group(Group::Inner(Inner::Resumable(_)), _))
    }

    /// The number that a struct stands for, or else the value itself.
    pub fn as_number(&self) -> &Val {
        match self {
            Val::Group(Group::Struct(_, class), fields) if class.unwraps && matches!(fields[0], Val::Scalar(_)) => {
                &fields[0]
            }
            other => other,
        }
    }

    /// The value as the library's functions take it.
    pub fn unwrapped(&self) -> Val {
        match self {
            Val::Group(Group::Struct(_, class), fields) if class.unwraps => fields[0].clone(),
            Val::Group(group @ (Group::Tuple | Group::Inner(Inner::ListLiteral(_))), items) => {
                Val::Group(group.clone(), items.iter().map(|item| item.as_number().clone()).collect())
            }
            other => other.clone(),
        }
    }

    /// The same value, whose lists know where they were made if those in the same places in `old` do.
    pub fn with_origins_of(self, old: &Val) -> Val {
        match (self, old) {
            (Val::List(new), Val::List(old)) => Val::List(List { origin: old.origin, ..new }),
            (Val::Group(group, new), Val::Group(_, members))
                if new.len() == members.len() && old.contains(&|val| matches!(val, Val::List(_))) =>
            {
                Val::Group(
                    group,
                    new.iter().zip(&**members).map(|(new, old)| new.clone().with_origins_of(old)).collect(),
                )
            }
            (new, _) => new,
        }
    }

    pub fn as_str(&self) -> Option<&Arc<str>> {
        match self {
            Val::Static(Static::Str(text)) => Some(text),
            _ => None,
        }
    }

    pub fn as_operand(&self) -> Option<Operand> {
        match *self {
            Val::Array(array) => Some(Operand::Array(array)),
            Val::Scalar(scalar) => Some(Operand::Scalar(scalar)),
            _ => None,
        }
    }

    /// Whether this or any value inside it passes the test.
    pub fn contains(&self, test: &impl Fn(&Val) -> bool) -> bool {
        test(self)
            || matches!(self, Val::Group(_, inner) | Val::Union(_, inner) if inner.iter().any(|v| v.contains(test)))
    }

    /// Whether it may refer to the variables of a function that is being traced.
    pub fn has_cells(&self) -> bool {
        self.contains(&|val| {
            matches!(val, Val::Group(Group::Inner(Inner::Closure(_) | Inner::Generator(_)), _)) || val.is_unfinished()
        })
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.as_instance(), Some((_, crate::instance::Form::Unfinished(_))))
    }

    pub fn ty(&self) -> Type {
        match self {
            Val::Unbound => Type::Unbound,
            Val::Static(value) => Type::Static(value.clone()),
            Val::Scalar(scalar) => Type::Scalar { dtype: scalar.dtype, weak: scalar.weak },
            &Val::Array(Array { dtype, ndim, layout, writable, .. }) => {
                Type::Array(ArrayType { dtype, ndim, layout, writable })
            }
            Val::Group(group, members) => Type::Group(group.clone(), members.iter().map(Val::ty).collect()),
            Val::List(list) => Type::List(Box::new((*list.item).clone())),
            Val::Union(_, variants) => Type::Union(variants.iter().map(Val::ty).collect()),
        }
    }

    pub fn known(&self, b: &Builder) -> Known {
        match self {
            &Val::Scalar(Scalar { dtype, weak, re, im: None }) if let Some(bits) = b.func.bits(re) => {
                Known::Scalar { dtype, weak, bits }
            }
            Val::Group(group, members) => Known::Group(group.clone(), members.iter().map(|val| val.known(b)).collect()),
            _ => Known::Type(self.ty()),
        }
    }

    /// Appends the values whose types [`Type::leaves`] gives.
    pub fn push_leaves(&self, leaves: &mut Values) {
        match self {
            Val::Unbound | Val::Static(_) => {}
            Val::Scalar(scalar) => leaves.extend(scalar.parts()),
            Val::Array(array) => leaves.push(array.value),
            Val::Group(_, members) => members.iter().for_each(|member| member.push_leaves(leaves)),
            Val::List(list) => leaves.push(list.object),
            Val::Union(tag, variants) => {
                leaves.push(*tag);
                variants.iter().for_each(|variant| variant.push_leaves(leaves));
            }
        }
    }

    pub fn leaves(&self) -> Values {
        let mut leaves = Values::new();
        self.push_leaves(&mut leaves);
        leaves
    }

    /// The inverse of [`Val::push_leaves`].
    pub fn from_leaves(ty: &Type, leaves: &mut impl Iterator<Item = Value>) -> Val {
        let mut next = || leaves.next().expect("a value for each leaf");
        match *ty {
            Type::Unbound => Val::Unbound,
            Type::Static(ref value) => Val::Static(value.clone()),
            Type::Scalar { dtype, weak } => {
                Val::Scalar(Scalar { dtype, weak, re: next(), im: (dtype.element().parts == 2).then(next) })
            }
            Type::Array(ArrayType { dtype, ndim, layout, writable }) => {
                Val::Array(Array { value: next(), dtype, ndim, layout, writable })
            }
            Type::Group(ref group, ref members) => {
                Val::Group(group.clone(), members.iter().map(|member| Val::from_leaves(member, leaves)).collect())
            }
            Type::List(ref item) => Val::List(List { object: next(), item: Rc::new((**item).clone()), origin: None }),
            Type::Union(ref variants) => {
                let tag = next();
                Val::Union(tag, variants.iter().map(|variant| Val::from_leaves(variant, leaves)).collect())
            }
        }
    }

    /// Stands in for the variants that a union does not hold.
    pub fn placeholder(ty: &Type, b: &mut Builder) -> Val {
        Val::from_leaves(ty, &mut ty.leaves().into_iter().map(|leaf| b.constant(leaf, 0)))
    }
}
