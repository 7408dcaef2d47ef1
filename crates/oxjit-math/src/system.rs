//! The functions that come from the C library. They have no common path.

use std::ffi::c_int;

use crate::native::{Entry, Precision, Scalar, apply};

unsafe extern "C" {
    safe fn tgamma(x: f64) -> f64;
    // Plain `lgamma` writes a global, which threads would race on.
    safe fn lgamma_r(x: f64, sign: &mut c_int) -> f64;
    safe fn nextafter(from: f64, towards: f64) -> f64;
    safe fn nextafterf(from: f32, towards: f32) -> f32;
}

macro_rules! system_functions {
    ($($name:ident $variant:ident |$($argument:ident),*| $body:expr;)*) => {
        $(pub struct $name;

        impl $name {
            extern "C" fn scalar<F: Precision>($($argument: F),*) -> F {
                $(let $argument: f64 = $argument.into();)*
                F::nearest($body)
            }

            unsafe extern "C" fn lanes<F: Precision>(values: *mut F, second: *const F, count: usize) {
                // SAFETY: `scalar` runs anywhere, and the caller vouches for the elements.
                unsafe { apply(Scalar::$variant(Self::scalar), values, second, count) }
            }

            pub fn entry<F: Precision>() -> Entry<F> {
                Entry { scalar: Scalar::$variant(Self::scalar), lanes: Self::lanes }
            }
        })*
    };
}

system_functions! {
    Gamma Unary |x| tgamma(x);
    Lgamma Unary |x| lgamma_r(x, &mut 0);
    Fmod Binary |x, y| x % y;
    Nextafter Binary |x, y| if F::SINGLE { nextafterf(x as f32, y as f32).into() } else { nextafter(x, y) };
}
