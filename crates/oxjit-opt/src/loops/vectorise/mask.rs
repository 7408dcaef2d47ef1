//! Which lanes are active. Beside its value, a mask keeps its truth table over the loop's branch conditions, which
//! shows when the two sides of a branch add up to all lanes again.

use oxjit_ir::{Builder, Value};

/// A `u64` has one bit for each combination of this many.
pub const MAX_CONDITIONS: usize = 6;

#[derive(Clone, Copy)]
pub struct Mask {
    pub value: Value,
    table: u64,
}

impl Mask {
    pub fn constant(b: &mut Builder, lanes: u8, is_set: bool) -> Mask {
        let value = b.bool(is_set);
        Mask { value: b.splat(value, lanes), table: if is_set { u64::MAX } else { 0 } }
    }

    /// The loop's condition with this number.
    pub fn condition(value: Value, number: usize) -> Mask {
        Mask { value, table: (0..64).filter(|row| row >> number & 1 == 1).fold(0, |table, row| table | 1 << row) }
    }

    pub fn is_full(self) -> bool {
        self.table == u64::MAX
    }

    pub fn is_empty(self) -> bool {
        self.table == 0
    }

    pub fn covers(self, other: Mask) -> bool {
        other.table & !self.table == 0
    }

    /// The value, unless every lane is active.
    pub fn partial(self) -> Option<Value> {
        (!self.is_full()).then_some(self.value)
    }

    pub fn and(self, b: &mut Builder, other: Mask) -> Mask {
        Mask { value: b.and(self.value, other.value), table: self.table & other.table }
    }

    /// As `and`, for a mask whose value is already within this one's.
    pub fn narrowed_to(self, other: Mask) -> Mask {
        Mask { value: other.value, table: self.table & other.table }
    }

    pub fn or(self, b: &mut Builder, other: Mask) -> Mask {
        let table = self.table | other.table;
        Mask {
            value: if table == u64::MAX { b.int_like(self.value, -1) } else { b.or(self.value, other.value) },
            table,
        }
    }

    pub fn not(self, b: &mut Builder) -> Mask {
        Mask { value: b.not(self.value), table: !self.table }
    }
}
