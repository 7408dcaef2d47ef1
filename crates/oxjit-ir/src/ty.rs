//! Machine types. Signedness belongs to operations, as in LLVM.

use oxjit_abi::{Returns, Routine};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    Ptr,
    /// A pointer to a reference-counted runtime object.
    Object,
}

impl Lane {
    /// The bits that mark unwritten memory when debugging: a NaN, or an unlikely integer. Narrow lanes have none to
    /// spare.
    pub fn unwritten(self) -> Option<u64> {
        (self.bits() >= 32).then(|| 0x7ffa_5a5b_7ffa_5a5b & self.mask())
    }

    /// Size in memory, where a bool takes a byte.
    pub fn bytes(self) -> u32 {
        match self {
            Lane::Bool | Lane::I8 => 1,
            Lane::I16 => 2,
            Lane::I32 | Lane::F32 => 4,
            Lane::I64 | Lane::F64 | Lane::Ptr | Lane::Object => 8,
        }
    }

    pub fn bits(self) -> u32 {
        if self == Lane::Bool { 1 } else { self.bytes() * 8 }
    }

    pub fn is_float(self) -> bool {
        match self {
            Lane::F32 | Lane::F64 => true,
            Lane::Bool | Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 | Lane::Ptr | Lane::Object => false,
        }
    }

    pub fn is_pointer(self) -> bool {
        match self {
            Lane::Ptr | Lane::Object => true,
            Lane::Bool | Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 | Lane::F32 | Lane::F64 => false,
        }
    }

    /// The lane's bits set in a `u64`. Constants keep the others clear.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        ((bits << unused) as i64) >> unused
    }
}

/// One array element: `parts` consecutive lanes. A complex number has two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub lane: Lane,
    pub parts: u16,
}

impl Element {
    pub fn bytes(self) -> i64 {
        i64::from(self.lane.bytes()) * i64::from(self.parts)
    }
}

/// What is known about an array's strides. A contiguous array of fewer than two dimensions is always `C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    C,
    F,
    Any,
}

impl Layout {
    /// The canonical spelling of this layout for `ndim` dimensions.
    pub fn for_rank(self, ndim: usize) -> Layout {
        if ndim == 0 || (ndim == 1 && self == Layout::F) { Layout::C } else { self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayTy {
    pub element: Element,
    pub ndim: u8,
    pub layout: Layout,
}

impl ArrayTy {
    /// The machine values that stand for an array across calls and joins: owner, data, extents, byte strides.
    pub fn fields(self) -> impl Iterator<Item = Ty> {
        [Ty::OBJECT, Ty::PTR].into_iter().chain(std::iter::repeat_n(Ty::I64, 2 * usize::from(self.ndim)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Scalar(Lane),
    Vector(Lane, u8),
    Array(ArrayTy),
}

impl Ty {
    pub const BOOL: Ty = Ty::Scalar(Lane::Bool);
    pub const I32: Ty = Ty::Scalar(Lane::I32);
    pub const I64: Ty = Ty::Scalar(Lane::I64);
    pub const F64: Ty = Ty::Scalar(Lane::F64);
    pub const PTR: Ty = Ty::Scalar(Lane::Ptr);
    pub const OBJECT: Ty = Ty::Scalar(Lane::Object);

    pub fn returned_by(routine: &Routine) -> Option<Ty> {
        match routine.returns {
            Returns::Nothing => None,
            Returns::Int => Some(Ty::I64),
            Returns::Int32 => Some(Ty::I32),
            Returns::Float => Some(Ty::F64),
            Returns::NewObject => Some(Ty::OBJECT),
        }
    }

    pub fn lane(self) -> Lane {
        match self {
            Ty::Scalar(lane) | Ty::Vector(lane, _) => lane,
            Ty::Array(array) => array.element.lane,
        }
    }

    /// The same number of lanes, of another kind.
    pub fn with_lane(self, lane: Lane) -> Ty {
        match self {
            Ty::Vector(_, lanes) => Ty::Vector(lane, lanes),
            _ => Ty::Scalar(lane),
        }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Ty::Vector(..))
    }

    pub fn as_array(self) -> Option<ArrayTy> {
        match self {
            Ty::Array(array) => Some(array),
            _ => None,
        }
    }
}
