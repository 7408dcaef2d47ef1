//! The types of Python values in compiled code, and how each is laid out as machine values.

use crate::instance::{Class, Form};
use crate::{Handle, Inner};
use oxjit_ir::{ArrayTy, DType, Kind, Layout, Ty};
use std::fmt;
use std::sync::Arc;

/// A value that is wholly known at compile time, and so takes no room at run time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Static {
    None,
    Ellipsis,
    Str(Arc<str>),
    /// A NumPy dtype or scalar class, or one of oxjit's scalar types. Calling it casts.
    DType(DType),
    /// Any other Python object: a function, a module, a class.
    Object(Handle),
}

/// A subclass of `oxjit._frontend.structs.Struct`, or a plain class.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct StructClass {
    pub fields: Vec<Arc<str>>,
    /// What an instance is, to follow "is".
    pub noun: Arc<str>,
    /// An instance stands for its first field in the library's functions, as a typed list does, and if that is a
    /// number wherever one is needed, as a member of an `IntEnum` does.
    pub unwraps: bool,
    /// For an instance of a plain class, which is then the struct's class.
    pub instance: Option<(Class, Form)>,
}

/// Up to this many constant strings stay constants where paths join. More become one run-time string.
const MAX_STRING_VARIANTS: usize = 4;

/// What a fixed group of values stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Tuple,
    /// An instance of this namedtuple class, with its field names.
    Named(Handle, Arc<[Arc<str>]>),
    /// An instance of this class, whose methods and operators are Python functions.
    Struct(Handle, Arc<StructClass>),
    /// A string made at run time: a contiguous, read-only array of its code points.
    Text,
    /// Start, stop and step, each an integer or `None`.
    Slice,
    /// Start, stop and step. `parallel` marks a `prange`.
    Range {
        parallel: bool,
    },
    /// Something that exists only inside compiled code.
    Inner(Inner),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    pub dtype: DType,
    pub ndim: u8,
    pub layout: Layout,
    pub writable: bool,
}

/// At the boundary with the host, a value is a run of 64-bit words:
///
/// | Type | Words |
/// |---|---|
/// | `Unbound`, `Static` | none |
/// | `Scalar` | its bits in the low end of one word, the rest unspecified; two words if complex |
/// | `Array` | owner, data, the extents, the byte strides |
/// | `Group` | its members' words in order |
/// | `List` | the list object |
/// | `Union` | the index of the variant that it holds, then the words of every variant, zero where not held |
///
/// An owner that is null or has its low bit set is borrowed from the host. Any other owner or list among the results
/// is a reference that the host must release.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A variable with no value.
    Unbound,
    Static(Static),
    /// `weak` marks a Python number, which gives way to an array's dtype as in NumPy 2.
    Scalar {
        dtype: DType,
        weak: bool,
    },
    Array(ArrayType),
    Group(Group, Vec<Type>),
    List(Box<Type>),
    /// One of several types that have no common one, such as an array or `None`. Never nested.
    Union(Vec<Type>),
}

impl ArrayType {
    /// The bytes that such an array covers, around its first element.
    pub fn bytes_covered(self, shape: &[i64], strides: &[i64]) -> std::ops::Range<isize> {
        let reaches = || shape.iter().zip(strides).map(|(extent, stride)| ((extent - 1) * stride) as isize);
        let end = reaches().map(|reach| reach.max(0)).sum::<isize>() + self.dtype.itemsize() as isize;
        if shape.contains(&0) { 0..0 } else { reaches().map(|reach| reach.min(0)).sum()..end }
    }

    pub fn machine(self) -> ArrayTy {
        ArrayTy { element: self.dtype.element(), ndim: self.ndim, layout: self.layout }
    }
}

impl Type {
    pub const NONE: Type = Type::Static(Static::None);

    pub const CODE_POINTS: ArrayType = ArrayType { dtype: DType::UInt32, ndim: 1, layout: Layout::C, writable: false };

    pub fn text() -> Type {
        Type::Group(Group::Text, vec![Type::Array(Type::CODE_POINTS)])
    }

    /// The item type of the lists made at an origin, until something is put in one.
    pub fn undecided(origin: u64) -> Type {
        Type::Group(Group::Inner(Inner::Undecided(origin)), Vec::new())
    }

    pub fn as_undecided(&self) -> Option<u64> {
        match self {
            Type::Group(Group::Inner(Inner::Undecided(origin)), _) => Some(*origin),
            _ => None,
        }
    }

    /// The types directly inside this one.
    pub fn parts(&self) -> &[Type] {
        match self {
            Type::Group(_, parts) | Type::Union(parts) => parts,
            Type::List(item) => std::slice::from_ref(item),
            _ => &[],
        }
    }

    /// Whether this or any type inside it passes the test.
    pub fn contains(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.contains(test))
    }

    pub fn has_list(&self) -> bool {
        self.contains(&|ty| matches!(ty, Type::List(_)))
    }

    /// A copy in which `change` has replaced the outermost types that it has an answer for.
    pub fn replaced(&self, change: &mut impl FnMut(&Type) -> Option<Type>) -> Type {
        change(self).unwrap_or_else(|| {
            let mut parts: Vec<_> = self.parts().iter().map(|part| part.replaced(change)).collect();
            match self {
                Type::Group(group, _) => Type::Group(group.clone(), parts),
                Type::Union(_) => Type::Union(parts),
                Type::List(_) => Type::List(Box::new(parts.remove(0))),
                other => other.clone(),
            }
        })
    }

    /// With Python's numbers as NumPy's, which are stored alike.
    pub fn strong(&self) -> Type {
        self.replaced(&mut |ty| match *ty {
            Type::Scalar { dtype, .. } => Some(Type::Scalar { dtype, weak: false }),
            _ => None,
        })
    }

    /// The type that a list keeps such a value as: its strings are not constants.
    pub fn stored(&self) -> Type {
        self.replaced(&mut |ty| match ty {
            Type::Static(Static::Str(_)) => Some(Type::text()),
            Type::Union(variants) => variants.iter().map(Type::stored).reduce(|a, b| a.join_apart(&b)),
            _ => None,
        })
    }

    /// The bit for each word that is a reference; none if there are more words than bits.
    pub fn reference_mask(&self) -> Option<u64> {
        let words = self.words();
        (words.len() <= 64).then(|| words.iter().rev().fold(0, |mask, &word| mask << 1 | u64::from(word == Ty::OBJECT)))
    }

    /// The IR values that hold a value of this type. An array is one.
    pub fn leaves(&self) -> Vec<Ty> {
        match self {
            Type::Unbound | Type::Static(_) => Vec::new(),
            Type::Scalar { dtype, .. } => vec![Ty::Scalar(dtype.lane()); usize::from(dtype.element().parts)],
            Type::Array(array) => vec![Ty::Array(array.machine())],
            Type::Group(_, members) => members.iter().flat_map(Type::leaves).collect(),
            Type::List(_) => vec![Ty::OBJECT],
            Type::Union(variants) => [Ty::I64].into_iter().chain(variants.iter().flat_map(Type::leaves)).collect(),
        }
    }

    /// The machine type of each word at the boundary with the host.
    pub fn words(&self) -> Vec<Ty> {
        let fields = |leaf: Ty| leaf.as_array().map_or_else(|| vec![leaf], |array| array.fields().collect());
        self.leaves().into_iter().flat_map(fields).collect()
    }

    pub(crate) fn variants(&self) -> &[Type] {
        match self {
            Type::Union(variants) => variants,
            single => std::slice::from_ref(single),
        }
    }

    /// Which of Python's classes of number a scalar belongs to.
    fn number_class(&self) -> Option<Kind> {
        let Type::Scalar { dtype, .. } = self else { return None };
        Some(if dtype.kind() == Kind::Unsigned { Kind::Signed } else { dtype.kind() })
    }

    /// Whether it is a union of numbers of several classes, such as an int or a float.
    pub(crate) fn has_numbers_apart(&self) -> bool {
        let mut classes = self.variants().iter().filter_map(Type::number_class);
        classes.next().is_some_and(|first| classes.any(|class| class != first))
    }

    /// The type that holds a value of either. An int and a float give a float, unless they are already kept apart.
    pub fn join(&self, other: &Type) -> Type {
        self.join_as(other, self.has_numbers_apart() || other.has_numbers_apart())
    }

    /// The same, but bools, ints, floats and complex numbers are told apart at run time.
    pub(crate) fn join_apart(&self, other: &Type) -> Type {
        self.join_as(other, true)
    }

    fn join_as(&self, other: &Type, apart: bool) -> Type {
        if self == other {
            return self.clone();
        }
        let mut variants = self.variants().to_vec();
        for new in other.variants() {
            match variants.iter().enumerate().find_map(|(at, old)| Some((at, old.merge_as(new, apart)?))) {
                Some((at, merged)) => variants[at] = merged,
                None => variants.push(new.clone()),
            }
        }
        let is_constant = |ty: &&Type| matches!(ty, Type::Static(Static::Str(_)));
        let constants = variants.iter().filter(is_constant).count();
        if constants > MAX_STRING_VARIANTS || (constants > 0 && variants.contains(&Type::text())) {
            variants.retain(|ty| !is_constant(&ty) && *ty != Type::text());
            variants.push(Type::text());
        }
        if variants.len() == 1 { variants.remove(0) } else { Type::Union(variants) }
    }

    /// The variant that a value of this type becomes in a union that [`Type::join`] gave.
    pub(crate) fn variant_in(&self, variants: &[Type]) -> Option<usize> {
        let holds = |apart| variants.iter().position(|ty| ty.merge_as(self, apart).as_ref() == Some(ty));
        holds(true).or_else(|| holds(false)).or_else(|| variants.iter().position(|ty| ty.merge(self).is_some()))
    }

    /// The common type of two that differ only in detail.
    pub(crate) fn merge(&self, other: &Type) -> Option<Type> {
        self.merge_as(other, false)
    }

    fn merge_as(&self, other: &Type, apart: bool) -> Option<Type> {
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Type::Scalar { .. }, Type::Scalar { .. }) if apart && self.number_class() != other.number_class() => None,
            // No integer type holds both a uint64 and a negative number.
            (Type::Scalar { dtype: a, .. }, Type::Scalar { dtype: b, .. }) if a.join(*b) != a.promote(*b) => None,
            _ if let (Some(a), Some(b)) = (self.as_undecided(), other.as_undecided()) => {
                Some(Type::undecided(a.min(b)))
            }
            (Type::Static(Static::Str(_)), Type::Group(Group::Text, _))
            | (Type::Group(Group::Text, _), Type::Static(Static::Str(_))) => Some(Type::text()),
            (Type::Group(Group::Struct(_, class), fields), number @ Type::Scalar { .. })
            | (number @ Type::Scalar { .. }, Type::Group(Group::Struct(_, class), fields))
                if class.unwraps =>
            {
                fields[0].merge_as(number, apart)
            }
            (Type::Group(Group::Inner(Inner::Undecided(_)), _), decided)
            | (decided, Type::Group(Group::Inner(Inner::Undecided(_)), _)) => Some(decided.clone()),
            (Type::Scalar { dtype: a, weak: weak_a }, Type::Scalar { dtype: b, weak: weak_b }) => {
                Some(Type::Scalar { dtype: a.join(*b), weak: *weak_a && *weak_b })
            }
            (Type::Array(a), Type::Array(b)) if (a.dtype, a.ndim) == (b.dtype, b.ndim) => {
                let layout = if a.layout == b.layout { a.layout } else { Layout::Any };
                Some(Type::Array(ArrayType { layout, writable: a.writable && b.writable, ..*a }))
            }
            // Each function goes with its own receiver.
            (Type::Group(Group::Inner(Inner::Bound | Inner::Super), a), Type::Group(_, b))
                if a.iter().zip(b).any(|(a, b)| a.merge(b).is_none()) =>
            {
                None
            }
            // A variable has one box.
            (Type::Group(Group::Inner(_), a), Type::Group(_, b))
                if a.iter()
                    .zip(b)
                    .any(|(a, b)| a != b && matches!(a, Type::Group(Group::Inner(Inner::Boxed(_)), _))) =>
            {
                None
            }
            // A container's class expects each of its lists to have one type.
            (Type::Group(Group::Struct(..), a), Type::Group(_, b))
                if a.iter().zip(b).any(|pair| matches!(pair, (a @ Type::List(_), b) if a.merge(b).is_none())) =>
            {
                None
            }
            (Type::Group(group, a), Type::Group(other, b)) if group == other && a.len() == b.len() => {
                let join = if apart { Type::join_apart } else { Type::join };
                Some(Type::Group(group.clone(), a.iter().zip(b).map(|(a, b)| join(a, b)).collect()))
            }
            (Type::List(a), Type::List(b)) => a.merge(b).map(|item| Type::List(Box::new(item))),
            _ => None,
        }
    }
}

/// In the words that a NumPy user would use, to follow "is".
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let article = |name: &str| if name.starts_with('i') { "an" } else { "a" };
        match self {
            Type::Unbound => f.write_str("unassigned"),
            Type::Static(Static::None) => f.write_str("None"),
            Type::Static(Static::Ellipsis) => f.write_str("`...`"),
            Type::Static(Static::Str(_)) | Type::Group(Group::Text, _) => f.write_str("a string"),
            Type::Group(Group::Struct(_, class), _) => f.write_str(&class.noun),
            Type::Static(Static::DType(dtype)) => write!(f, "the dtype {dtype}"),
            Type::Static(Static::Object(_)) => f.write_str("a Python object"),
            Type::Scalar { dtype, weak: true } => f.write_str(match dtype.kind() {
                Kind::Bool => "a bool",
                Kind::Signed | Kind::Unsigned => "an int",
                Kind::Float => "a float",
                Kind::Complex => "a complex number",
            }),
            Type::Scalar { dtype, .. } => write!(f, "{} {dtype} scalar", article(dtype.name())),
            Type::Array(array) => {
                let access = if array.writable { "" } else { "read-only " };
                write!(f, "a {access}{}-dimensional {} array", array.ndim, array.dtype)
            }
            Type::Group(Group::Tuple | Group::Named(..), members) => write!(f, "a tuple of {}", members.len()),
            Type::Group(Group::Slice, _) => f.write_str("a slice"),
            Type::Group(Group::Range { .. }, _) => f.write_str("a range"),
            Type::Group(Group::Inner(Inner::Graph), members) => members[0].fmt(f),
            Type::Group(Group::Inner(inner), _) => f.write_str(inner.describe()),
            Type::List(_) => f.write_str("a list"),
            Type::Union(variants) => {
                f.write_str(&variants.iter().map(Type::to_string).collect::<Vec<_>>().join(" or "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use DType::*;

    fn scalar(dtype: DType) -> Type {
        Type::Scalar { dtype, weak: false }
    }

    fn union(dtypes: &[DType]) -> Type {
        Type::Union(dtypes.iter().copied().map(scalar).collect())
    }

    #[test]
    fn numbers_join_in_a_type_that_holds_both() {
        assert_eq!(scalar(Int8).join(&scalar(UInt8)), scalar(Int16));
        assert_eq!(scalar(Int64).join(&scalar(Float32)), scalar(Float64));
        assert_eq!(scalar(Int8).join(&scalar(UInt64)), union(&[Int8, UInt64]));
    }

    #[test]
    fn numbers_that_are_apart_stay_apart() {
        let either = scalar(Int32).join_apart(&scalar(Float64));
        assert_eq!(either.join(&scalar(Int64)), union(&[Int64, Float64]));
        assert_eq!(scalar(Float64).join(&either), union(&[Float64, Int32]));
        assert_eq!(either.stored(), either);
    }

    #[test]
    fn each_integer_finds_a_variant_that_holds_it() {
        let integers = [Bool, Int8, Int32, Int64, UInt8, UInt32, UInt64];
        for dtypes in integers.iter().flat_map(|&a| integers.iter().flat_map(move |&b| integers.map(|c| [a, b, c]))) {
            let joined = scalar(dtypes[0]).join(&scalar(dtypes[1]).join(&scalar(dtypes[2])));
            for dtype in dtypes {
                let variant = &joined.variants()[scalar(dtype).variant_in(joined.variants()).unwrap()];
                assert!(matches!(variant, Type::Scalar { dtype: held, .. } if held.promote(dtype) == *held));
            }
        }
    }

    #[test]
    fn many_constant_strings_become_one_run_time_string() {
        let joined =
            |count| (0..count).map(|n| Type::Static(Static::Str(format!("{n}").into()))).reduce(|a, b| a.join(&b));
        assert_eq!(joined(MAX_STRING_VARIANTS).unwrap().variants().len(), MAX_STRING_VARIANTS);
        assert_eq!(joined(MAX_STRING_VARIANTS + 1), Some(Type::text()));
    }
}
