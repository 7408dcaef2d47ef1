//! A quicksort in which vectors do the two steps: sorting a few codes, and splitting many about a pivot. Each step is
//! written once, over [`Vector`].

mod avx2;
mod avx512;
mod network;
mod quicksort;
mod split;

use crate::scratch::with_scratch;
use crate::select::Code;
use oxjit_runtime::Vectors;
use quicksort::Steps;

/// Every method needs the instructions that its implementation names.
trait Vector: Copy {
    type Code: Copy + Ord;
    /// A power of two, from 4 to 32.
    const LANES: usize;

    unsafe fn splat(code: Self::Code) -> Self;
    unsafe fn load(from: *const Self::Code) -> Self;
    unsafe fn store(self, to: *mut Self::Code);
    /// Reads no more than `count` codes. The other lanes get the greatest code.
    unsafe fn load_first(from: *const Self::Code, count: usize) -> Self;
    /// Writes no more than `count` codes.
    unsafe fn store_first(self, to: *mut Self::Code, count: usize);
    /// The lesser of each lane, and the greater.
    unsafe fn ordered(self, other: Self) -> [Self; 2];
    /// Lane `i` gets lane `i ^ bits`.
    unsafe fn exchanged(self, bits: usize) -> Self;
    /// Lane `i` is that of `other` if `i & bit` is set.
    unsafe fn blended(self, other: Self, bit: usize) -> Self;
    /// The lanes of the two in turn.
    unsafe fn interleaved(self, other: Self) -> [Self; 2];
    /// The lanes below the pivot and then the others, and the number of the former.
    unsafe fn split(self, pivot: Self) -> (Self, usize);
}

/// For each mask of `LANES` bits, the lanes whose bit is set and then the others. Each lane is `8 / LANES` indices.
const fn set_lanes_first<const LANES: usize, const MASKS: usize>() -> [[u8; 8]; MASKS] {
    let (mut table, mut mask) = ([[0; 8]; MASKS], 0);
    while mask < MASKS {
        let (mut filled, mut step) = (0, 0);
        while step < 16 {
            let (index, is_set) = (step % 8, mask >> (step % 8 * LANES / 8) & 1 == 1);
            if is_set == (step < 8) {
                table[mask][filled] = index as u8;
                filled += 1;
            }
            step += 1;
        }
        mask += 1;
    }
    table
}

static ORDERS_OF_FOUR: [[u8; 8]; 16] = set_lanes_first::<4, 16>();
static ORDERS_OF_EIGHT: [[u8; 8]; 256] = set_lanes_first::<8, 256>();

/// The steps for one kind of vector. They may be called only if the processor has the features.
macro_rules! steps {
    ($vector:ty, $features:literal) => {{
        type Code = <$vector as Vector>::Code;
        #[target_feature(enable = $features)]
        unsafe fn in_registers<const COUNT: usize>(codes: &mut [Code]) {
            // SAFETY: the processor has the features.
            unsafe { network::sort::<$vector, COUNT>(codes) }
        }
        #[target_feature(enable = $features)]
        unsafe fn split(codes: &mut [Code], pivot: Code) -> usize {
            // SAFETY: as above.
            unsafe { split::split::<$vector>(codes, pivot) }
        }
        Steps {
            few: network::MOST_VECTORS * <$vector>::LANES,
            // SAFETY: as above.
            sort_few: |codes| unsafe {
                match codes.len().div_ceil(<$vector>::LANES) {
                    0..=1 => in_registers::<1>(codes),
                    2 => in_registers::<2>(codes),
                    3..=4 => in_registers::<4>(codes),
                    5..=8 => in_registers::<8>(codes),
                    _ => in_registers::<16>(codes),
                }
            },
            // SAFETY: as above.
            split: |codes, pivot| unsafe { split(codes, pivot) },
        }
    }};
}

macro_rules! steps_by_width {
    ($($name:ident: $code:ty = $narrow:ty | $wide:ty;)*) => {$(
        /// # Safety
        /// The processor must have these vectors.
        unsafe fn $name(vectors: Vectors) -> Option<&'static Steps<$code>> {
            match vectors {
                Vectors::Baseline => None,
                Vectors::Avx2 => Some(&const { steps!($narrow, "avx2,bmi2,popcnt") }),
                Vectors::Avx512 => Some(&const { steps!($wide, "avx512f,avx512bw,avx512dq,avx512vl,bmi2,popcnt") }),
            }
        }

        impl Code for $code {
            #[inline]
            fn arrange_by_vectors(codes: &mut [Self], ranks: Option<&[usize]>) -> Option<()> {
                // SAFETY: the vectors that are allowed are present.
                unsafe { $name(Vectors::allowed()) }.map(|steps| steps.arrange(codes, ranks))
            }
        }
    )*};
}

steps_by_width! {
    steps_for_u32: u32 = avx2::U32x8 | avx512::U32x16;
    steps_for_u64: u64 = avx2::U64x4 | avx512::U64x8;
}

/// # Safety
/// The processor must have these vectors.
unsafe fn steps_for_u16(vectors: Vectors) -> Option<&'static Steps<u16>> {
    let steps = &const { steps!(avx512::U16x32, "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2,bmi2,popcnt") };
    (vectors == Vectors::Avx512 && is_x86_feature_detected!("avx512vbmi2")).then_some(steps)
}

impl Code for u16 {
    fn arrange_by_vectors(codes: &mut [Self], ranks: Option<&[usize]>) -> Option<()> {
        // SAFETY: the vectors that are allowed are present.
        match unsafe { steps_for_u16(Vectors::allowed()) } {
            Some(steps) => steps.arrange(codes, ranks),
            None => widened(codes, ranks, |wide: u32| wide as Self)?,
        }
        Some(())
    }
}

impl Code for u8 {
    fn arrange_by_vectors(codes: &mut [Self], ranks: Option<&[usize]>) -> Option<()> {
        widened(codes, ranks, |wide: u16| wide as Self)
    }
}

fn widened<C: Copy, W: Code + From<C>>(
    codes: &mut [C],
    ranks: Option<&[usize]>,
    narrow: impl Fn(W) -> C,
) -> Option<()> {
    if Vectors::allowed() == Vectors::Baseline {
        return None;
    }
    with_scratch(codes.len(), |wide| {
        wide.iter_mut().zip(&*codes).for_each(|(wide, &code)| *wide = W::from(code));
        W::arrange_by_vectors(wide, ranks)?;
        codes.iter_mut().zip(wide).for_each(|(code, wide)| *code = narrow(*wide));
        Some(())
    })?
}
