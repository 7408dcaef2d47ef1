//! The range that each 64-bit integer is known to lie in.

use super::Builder;
use crate::{Binary, Cast, Device, OpKind, Ty, Value};

const ANY: (i64, i64) = (i64::MIN, i64::MAX);
/// No address space holds a longer axis.
const EXTENT: (i64, i64) = (0, 1 << 60);

impl Builder {
    /// The least and greatest value, read as signed.
    pub fn range(&self, value: Value) -> (i64, i64) {
        match self.func.as_int(value) {
            Some(constant) => (constant, constant),
            None => self.ranges[value].unwrap_or(ANY),
        }
    }

    pub fn is_nonnegative(&self, value: Value) -> bool {
        self.range(value).0 >= 0
    }

    /// Records the least and greatest value of something that was loaded or passed in.
    pub fn assume_range(&mut self, value: Value, range: (i64, i64)) {
        self.ranges[value] = Some(range);
    }

    /// Records that a parameter is an array's extent.
    pub fn assume_extent(&mut self, value: Value) {
        self.ranges[value] = Some(EXTENT);
    }

    pub(super) fn infer_range(&self, kind: &OpKind, args: &[Value]) -> Option<(i64, i64)> {
        match (kind, args) {
            (&OpKind::Field(field), &[array]) if field < 2 + self.func.array_ty(array).ndim => Some(EXTENT),
            (OpKind::Index { check: Some(_), .. }, _) => Some(EXTENT),
            (OpKind::Device(Device::Register(register)), _) => Some(register.range()),
            (OpKind::Select, &[_, x, y]) => {
                let [x, y] = [x, y].map(|arm| self.range(arm));
                Some((x.0.min(y.0), x.1.max(y.1)))
            }
            (OpKind::Cast(Cast::ZeroExtend), &[narrow]) => Some((0, self.func.lane(narrow).mask() as i64)),
            (OpKind::Cast(Cast::SignExtend), &[narrow]) => {
                let high = (self.func.lane(narrow).mask() >> 1) as i64;
                Some((-high - 1, high))
            }
            (&OpKind::Binary(op, _), &[x, y]) if self.ty(x) == Ty::I64 => {
                binary_range(op, self.range(x), self.range(y))
            }
            _ => None,
        }
    }
}

fn binary_range(op: Binary, a: (i64, i64), b: (i64, i64)) -> Option<(i64, i64)> {
    match op {
        Binary::Add => Some((a.0.checked_add(b.0)?, a.1.checked_add(b.1)?)),
        Binary::Sub => Some((a.0.checked_sub(b.1)?, a.1.checked_sub(b.0)?)),
        Binary::Mul => {
            let corners = [a.0.checked_mul(b.0)?, a.0.checked_mul(b.1)?, a.1.checked_mul(b.0)?, a.1.checked_mul(b.1)?];
            Some((corners.into_iter().min()?, corners.into_iter().max()?))
        }
        Binary::SMin => Some((a.0.min(b.0), a.1.min(b.1))),
        Binary::SMax => Some((a.0.max(b.0), a.1.max(b.1))),
        Binary::And if b.0 >= 0 => Some((0, b.1)),
        Binary::URem if b.0 > 0 => Some((0, b.1 - 1)),
        Binary::UDiv | Binary::LShr | Binary::AShr if a.0 >= 0 => Some((0, a.1)),
        _ => None,
    }
}
