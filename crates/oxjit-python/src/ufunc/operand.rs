//! The strided runs of elements that NumPy gives an inner loop.

use oxjit_ir::DType;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

/// One operand of an inner loop.
#[derive(Clone, Copy)]
pub struct Operand {
    pub data: usize,
    pub step: isize,
    pub dtype: DType,
}

impl Operand {
    pub fn at(self, index: usize) -> usize {
        self.data.wrapping_add_signed(self.step.wrapping_mul(index as isize))
    }

    pub fn size(self) -> usize {
        self.dtype.itemsize() as usize
    }
}

pub type Operands = smallvec::SmallVec<[Operand; 8]>;

/// # Safety
/// Both must have `count` elements of one size, and must not overlap.
pub unsafe fn copy(from: Operand, to: Operand, count: usize) {
    macro_rules! elements {
        ($element:ty) => {{
            const SIZE: isize = size_of::<$element>() as isize;
            let source = with_exposed_provenance::<$element>(from.data);
            let target = with_exposed_provenance_mut::<$element>(to.data);
            // SAFETY: the caller vouches for the elements.
            unsafe {
                match (from.step, to.step) {
                    (SIZE, SIZE) => target.cast::<u8>().copy_from_nonoverlapping(source.cast(), count * SIZE as usize),
                    (0, SIZE) => {
                        let value = source.read_unaligned();
                        (0..count).for_each(|index| target.add(index).write_unaligned(value));
                    }
                    _ => (0..count as isize).for_each(|index| {
                        let value = source.byte_offset(index * from.step).read_unaligned();
                        target.byte_offset(index * to.step).write_unaligned(value);
                    }),
                }
            }
        }};
    }
    match from.size() {
        1 => elements!(u8),
        2 => elements!(u16),
        4 => elements!(u32),
        8 => elements!(u64),
        _ => elements!(u128),
    }
}
