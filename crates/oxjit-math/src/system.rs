//! The functions that come from the C library, or fall back on it. They have no common path.

use std::ffi::c_int;

use crate::native::{Entry, Precision, Scalar, apply};

unsafe extern "C" {
    safe fn tgamma(x: f64) -> f64;
    // Plain `lgamma` writes a global, which threads would race on.
    safe fn lgamma_r(x: f64, sign: &mut c_int) -> f64;
    safe fn nextafter(from: f64, towards: f64) -> f64;
    safe fn nextafterf(from: f32, towards: f32) -> f32;
}

/// As `x % y`, which works a few bits at a time. A rounded quotient below 2^53 is right or one too great, and either
/// way a fused multiply-add leaves the exact rest.
fn truncated_remainder(x: f64, y: f64) -> f64 {
    let size = x.abs();
    let divisor = y.abs();
    let quotient = size / divisor;
    if !(quotient < (1u64 << f64::MANTISSA_DIGITS) as f64 && divisor.is_finite()) {
        return x % y;
    }
    let rest = (quotient as i64 as f64).mul_add(-divisor, size);
    (if rest < 0.0 { rest + divisor } else { rest }).copysign(x)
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
    Fmod Binary |x, y| truncated_remainder(x, y);
    Nextafter Binary |x, y| if F::SINGLE { nextafterf(x as f32, y as f32).into() } else { nextafter(x, y) };
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quick_remainder_is_the_exact_one() {
        let edges = [0.0, 5e-324, 3e-310, 0.1, 0.3, 1.0, 3.0, 2f64.powi(53), 1e17, f64::MAX, f64::INFINITY, f64::NAN];
        let multiples = (0..400).map(|step| 0.1 * 1.1f64.powi(step).floor());
        let sizes = edges.into_iter().chain(multiples).flat_map(|x| [x, x.next_down(), x.next_up()]);
        let numbers: Vec<f64> = sizes.flat_map(|x| [x, -x]).collect();
        for (&x, &y) in numbers.iter().flat_map(|x| numbers.iter().map(move |y| (x, y))) {
            let [ours, exact] = [super::truncated_remainder(x, y), x % y];
            assert!(ours.to_bits() == exact.to_bits() || (ours.is_nan() && exact.is_nan()), "{x:e} % {y:e}");
        }
    }
}
