//! How compiled code describes an array whose copies the runtime is to combine.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    Add,
    Multiply,
    And,
    Or,
    Xor,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    /// This and those that follow are for floats.
    FloatAdd,
    FloatMultiply,
    /// Python's `min`: the second operand if it is less.
    FloatMin,
    FloatMax,
    /// NumPy's `minimum`: NaN if either is.
    FloatMinimum,
    FloatMaximum,
}

impl Combiner {
    pub fn is_float(self) -> bool {
        self as u8 >= Combiner::FloatAdd as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accumulated {
    pub combiner: Combiner,
    pub ndim: u8,
    pub lane_bytes: u8,
    /// The lanes in one element.
    pub parts: u8,
    /// Whether the array has no gaps, and its copies are in its own order. Otherwise they are in C order.
    pub is_dense: bool,
}

impl Accumulated {
    pub fn to_word(self) -> i64 {
        i64::from_le_bytes([self.combiner as u8, self.ndim, self.lane_bytes, self.parts, self.is_dense.into(), 0, 0, 0])
    }

    pub fn from_word(word: i64) -> Accumulated {
        use Combiner::*;
        #[rustfmt::skip]
        const ALL: [Combiner; 15] = [
            Add, Multiply, And, Or, Xor, SignedMin, SignedMax, UnsignedMin, UnsignedMax,
            FloatAdd, FloatMultiply, FloatMin, FloatMax, FloatMinimum, FloatMaximum,
        ];
        let [combiner, ndim, lane_bytes, parts, is_dense, ..] = word.to_le_bytes();
        Accumulated { combiner: ALL[usize::from(combiner)], ndim, lane_bytes, parts, is_dense: is_dense != 0 }
    }
}
