//! The precompiled scalar functions that generated code calls.

use std::marker::PhantomData;

use crate::algorithms::{self, Algorithm};
use crate::direct::{Direct, Stored};
use crate::number::Float;

/// `f32` or `f64`.
pub trait Precision: Stored + Into<f64> {
    const SINGLE: bool;
    fn nearest(value: f64) -> Self;
}

impl Precision for f32 {
    const SINGLE: bool = true;
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Precision for f64 {
    const SINGLE: bool = false;
    fn nearest(value: f64) -> Self {
        value
    }
}

#[derive(Clone, Copy)]
pub enum Scalar<F> {
    Unary(unsafe extern "C" fn(F) -> F),
    Binary(unsafe extern "C" fn(F, F) -> F),
}

impl<F> Scalar<F> {
    pub fn address(self) -> usize {
        match self {
            Self::Unary(function) => function as usize,
            Self::Binary(function) => function as usize,
        }
    }
}

/// A function's native code: for one value, and for `count` of them in place.
pub struct Entry<F> {
    pub scalar: Scalar<F>,
    pub lanes: unsafe extern "C" fn(values: *mut F, second: *const F, count: usize),
}

/// Replaces each of `values` by the function of it, and of the same element of `second` if there are two arguments.
///
/// # Safety
/// The processor must be able to run `scalar`, and the pointers that it needs must lead to `count` elements.
#[inline(always)]
pub unsafe fn apply<F: Copy>(scalar: Scalar<F>, values: *mut F, second: *const F, count: usize) {
    for i in 0..count {
        // SAFETY: the caller vouches for the function and for the elements.
        unsafe {
            *values.add(i) = match scalar {
                Scalar::Unary(function) => function(*values.add(i)),
                Scalar::Binary(function) => function(*values.add(i), *second.add(i)),
            }
        }
    }
}

/// Whether this processor can run the functions that were compiled with FMA.
fn host_has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

#[inline(always)]
fn compute<A: Algorithm<N>, F: Precision, const N: usize, const FMA: bool>(bits: [u64; N]) -> F {
    #[inline(always)]
    fn on<A: Algorithm<N>, const N: usize, const SINGLE: bool, const FMA: bool>(bits: [u64; N]) -> u64 {
        algorithms::whole::<A, _, N>(bits.map(|bits| Float(Direct::<SINGLE, FMA>, bits))).1
    }
    F::load(if F::SINGLE { on::<A, N, true, FMA>(bits) } else { on::<A, N, false, FMA>(bits) })
}

/// The native code of algorithm `A`, which has `N` arguments.
pub struct Compiled<A, const N: usize>(PhantomData<A>);

macro_rules! compiled {
    ($arity:literal, $variant:ident, $($argument:ident),*) => {
        impl<A: Algorithm<$arity>> Compiled<A, $arity> {
            #[inline(never)]
            extern "C" fn plain<F: Precision>($($argument: F),*) -> F {
                compute::<A, F, $arity, false>([$($argument.store()),*])
            }

            #[inline(never)]
            #[cfg_attr(target_arch = "x86_64", target_feature(enable = "fma"))]
            unsafe extern "C" fn fused<F: Precision>($($argument: F),*) -> F {
                compute::<A, F, $arity, true>([$($argument.store()),*])
            }

            /// The bits of `fused` on a processor without FMA, through the C library.
            #[inline(never)]
            extern "C" fn emulated<F: Precision>($($argument: F),*) -> F {
                compute::<A, F, $arity, true>([$($argument.store()),*])
            }

            fn scalar<F: Precision>(fma: bool) -> Scalar<F> {
                Scalar::$variant(if !fma {
                    Self::plain
                } else if host_has_fma() {
                    Self::fused
                } else {
                    Self::emulated
                })
            }

            unsafe extern "C" fn lanes<F: Precision, const FMA: bool>(values: *mut F, second: *const F, count: usize) {
                // SAFETY: `scalar` suits the processor, and the caller vouches for the elements.
                unsafe { apply(Self::scalar(FMA), values, second, count) }
            }

            pub fn entry<F: Precision>(fma: bool) -> Entry<F> {
                let lanes = if fma { Self::lanes::<F, true> } else { Self::lanes::<F, false> };
                Entry { scalar: Self::scalar(fma), lanes }
            }
        }
    };
}

compiled!(1, Unary, x);
compiled!(2, Binary, x, y);
