//! The algorithms, each written once for both precisions and every target.

mod error_function;
mod exponential;
mod hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod power;
mod roots;
mod trigonometric;

pub use error_function::{Erf, Erfc};
pub use exponential::{Exp, Exp2, Expm1};
pub use hyperbolic::{Acosh, Asinh, Atanh, Cosh, Sinh, Tanh};
pub use inverse_trigonometric::{Acos, Asin, Atan, Atan2};
pub use logarithm::{Log, Log1p, Log2, Log10};
pub use power::Pow;
pub use roots::{Cbrt, Hypot};
pub use trigonometric::{Cos, Sin, Tan};

use crate::number::{Evaluator, Float, Mask};

/// A result, and the lanes in which it is not to be trusted.
pub type Outcome<T> = (Float<T>, Option<Mask<T>>);

/// A function of `N` arguments.
pub trait Algorithm<const N: usize> {
    /// The branch-free path. In float32 it may count on FMA.
    fn common<T: Evaluator>(arguments: [Float<T>; N]) -> Outcome<T>;

    /// The result where `common` sets its mask. Used in float64 only.
    #[inline(always)]
    fn rare<T: Evaluator>(arguments: [Float<T>; N]) -> Float<T> {
        Self::common(arguments).0
    }
}

#[inline(always)]
fn widen<T: Evaluator, const N: usize>(arguments: [Float<T>; N]) -> [Float<T::Wide>; N] {
    let mut wide = [arguments[0].widen(); N];
    for i in 1..N {
        wide[i] = arguments[i].widen();
    }
    wide
}

/// The common path. Without FMA, float32 goes through float64.
#[inline(always)]
pub fn common<A: Algorithm<N>, T: Evaluator, const N: usize>(arguments: [Float<T>; N]) -> Outcome<T> {
    let target = arguments[0].0;
    if T::SINGLE && !target.has_fma() {
        let (value, rare) = A::common(widen(arguments));
        return (Float::narrowed(target, value), rare.map(|rare| Mask(target, rare.1)));
    }
    A::common(arguments)
}

/// The function for every argument. The rare path of float32 is the whole float64 function.
#[inline(always)]
pub fn whole<A: Algorithm<N>, T: Evaluator, const N: usize>(arguments: [Float<T>; N]) -> Float<T> {
    let target = arguments[0].0;
    if !T::SINGLE || !target.has_fma() {
        return Float::narrowed(target, whole_double::<A, _, N>(widen(arguments)));
    }
    match A::common(arguments) {
        (value, Some(rare)) if target.begin_branch(rare.1) => {
            let redone = Float::narrowed(target, whole_double::<A, _, N>(widen(arguments)));
            Float(target, target.end_branch(rare.1, redone.1, value.1))
        }
        (value, _) => value,
    }
}

#[inline(always)]
fn whole_double<A: Algorithm<N>, T: Evaluator, const N: usize>(arguments: [Float<T>; N]) -> Float<T> {
    let target = arguments[0].0;
    match A::common(arguments) {
        (value, Some(rare)) if target.begin_branch(rare.1) => {
            Float(target, target.end_branch(rare.1, A::rare(arguments).1, value.1))
        }
        (value, _) => value,
    }
}
