//! The primitive operations that a code generator supplies.

/// The type of a value, or of each of its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    I32,
    I64,
    F32,
    F64,
}

/// `Not` takes a `Bool`; the others take a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Not,
}

/// Both operands have one kind. Integers wrap, and a shift count is less than the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    /// Floats; also `I64` on rare paths.
    Mul,
    /// Floats only.
    Div,
    /// Integers and `Bool`.
    And,
    /// Integers and `Bool`.
    Or,
    Xor,
    Shl,
    Lshr,
    /// `I32`; also `I64` on rare paths.
    Ashr,
}

/// Signed for integers. False if a float operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Lt,
    Le,
    Eq,
}

/// IEEE arithmetic, rounded to nearest. Nothing may be reassociated or contracted.
pub trait Machine {
    type Value: Copy;

    /// When false, `fma` is never called.
    fn has_fma(&self) -> bool;
    /// A constant that `kind` holds exactly.
    fn float(&mut self, kind: Kind, value: f64) -> Self::Value;
    /// A constant, sign-extended from the width of `kind`.
    fn int(&mut self, kind: Kind, value: i64) -> Self::Value;
    fn unary(&mut self, op: Unary, a: Self::Value) -> Self::Value;
    fn binary(&mut self, op: Binary, a: Self::Value, b: Self::Value) -> Self::Value;
    fn compare(&mut self, op: Compare, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `a * b + c`, rounded once.
    fn fma(&mut self, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value;
    fn select(&mut self, condition: Self::Value, then: Self::Value, otherwise: Self::Value) -> Self::Value;
    /// `F32` to `F64` and back, and signed `I32` to `F32`; also signed `I64` to `F64` on rare paths.
    fn convert(&mut self, a: Self::Value, to: Kind) -> Self::Value;
    /// Between a float and the integer of its width.
    fn bitcast(&mut self, a: Self::Value, to: Kind) -> Self::Value;
    /// `table[index]`, both `I64`. The index is always in range. Only [`whole`](crate::whole) calls this.
    fn table(&mut self, table: &'static [u64], index: Self::Value) -> Self::Value;

    /// What follows, up to the matching `end_branch`, is needed only where `condition` holds, though it is
    /// harmless elsewhere. Branches nest. Only [`whole`](crate::whole) calls this.
    fn begin_branch(&mut self, _condition: Self::Value) {}

    /// Joins `then`, the only value that leaves the branch, with `otherwise`, which was made before it.
    fn end_branch(&mut self, condition: Self::Value, then: Self::Value, otherwise: Self::Value) -> Self::Value {
        self.select(condition, then, otherwise)
    }
}
