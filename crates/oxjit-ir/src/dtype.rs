//! NumPy's element types and how they promote.

use crate::{Element, Lane};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    Complex64,
    Complex128,
    Float16,
    BFloat16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
}

const TABLE: [(DType, &str, Kind, Lane); 15] = [
    (DType::Bool, "bool", Kind::Bool, Lane::Bool),
    (DType::Int8, "int8", Kind::Signed, Lane::I8),
    (DType::Int16, "int16", Kind::Signed, Lane::I16),
    (DType::Int32, "int32", Kind::Signed, Lane::I32),
    (DType::Int64, "int64", Kind::Signed, Lane::I64),
    (DType::UInt8, "uint8", Kind::Unsigned, Lane::I8),
    (DType::UInt16, "uint16", Kind::Unsigned, Lane::I16),
    (DType::UInt32, "uint32", Kind::Unsigned, Lane::I32),
    (DType::UInt64, "uint64", Kind::Unsigned, Lane::I64),
    (DType::Float32, "float32", Kind::Float, Lane::F32),
    (DType::Float64, "float64", Kind::Float, Lane::F64),
    (DType::Complex64, "complex64", Kind::Complex, Lane::F32),
    (DType::Complex128, "complex128", Kind::Complex, Lane::F64),
    (DType::Float16, "float16", Kind::Float, Lane::F32),
    (DType::BFloat16, "bfloat16", Kind::Float, Lane::F32),
];

impl DType {
    /// NumPy's name.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<DType> {
        TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn kind(self) -> Kind {
        TABLE[self as usize].2
    }

    /// The machine type of the value, or of each half of a complex number.
    pub fn lane(self) -> Lane {
        TABLE[self as usize].3
    }

    /// Whether it is stored in two bytes, and computed with as a float32.
    pub fn is_half(self) -> bool {
        matches!(self, DType::Float16 | DType::BFloat16)
    }

    /// How an array holds it.
    pub fn element(self) -> Element {
        Element {
            lane: if self.is_half() { Lane::I16 } else { self.lane() },
            parts: if self.kind() == Kind::Complex { 2 } else { 1 },
        }
    }

    pub fn itemsize(self) -> i64 {
        self.element().bytes()
    }

    /// True for bools too, which count as 0 and 1.
    pub fn is_integral(self) -> bool {
        self.kind() <= Kind::Signed
    }

    /// The type of `.real`.
    pub fn real(self) -> DType {
        if self.kind() == Kind::Complex { DType::of(Kind::Float, self.lane().bytes()) } else { self }
    }

    fn of(kind: Kind, lane_bytes: u32) -> DType {
        TABLE.iter().find(|row| row.2 == kind && row.3.bytes() >= lane_bytes).map_or(DType::Float64, |row| row.0)
    }

    /// `np.promote_types`.
    pub fn promote(self, other: DType) -> DType {
        let (low, high) = if self.kind() <= other.kind() { (self, other) } else { (other, self) };
        if high.is_half() && (low == high || low.itemsize() == 1) {
            return high;
        }
        let low_bytes = low.lane().bytes();
        let high_bytes = high.lane().bytes();
        let needed = match (low.kind(), high.kind()) {
            (Kind::Unsigned, Kind::Signed) => 2 * low_bytes,
            (Kind::Unsigned | Kind::Signed, Kind::Float | Kind::Complex) => (2 * low_bytes).min(8),
            _ => low_bytes,
        };
        DType::of(high.kind(), needed.max(high_bytes))
    }

    /// The type of a variable that holds either. Unlike [`DType::promote`], integers stay integers.
    pub fn join(self, other: DType) -> DType {
        let promoted = self.promote(other);
        if self.is_integral() && other.is_integral() && !promoted.is_integral() { DType::Int64 } else { promoted }
    }
}

impl std::fmt::Display for DType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
