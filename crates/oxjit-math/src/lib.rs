//! Elementary functions for float32 and float64, within 2 ULP, that vectorise.
//!
//! Each algorithm is written once. It is compiled here into a scalar function, and it can be replayed on a
//! [`Machine`], such as a code generator. Both give the same bits, but for the sign and payload of a NaN.
//! This crate knows nothing of the compiler's IR.

mod algorithms;
mod arithmetic;
mod coefficients;
mod direct;
mod function;
mod machine;
mod native;
mod number;
mod system;
mod tape;

use std::cell::RefCell;

use function::Extent;
pub use function::Function;
pub use machine::{Binary, Compare, Kind, Machine, Unary};
use native::{Precision, Scalar};
use tape::Tape;

/// Emits the branch-free path of `function`, or returns `None` if it is native only.
///
/// Returns the value and, for some functions, a mask of rare lanes, which the whole function must compute again.
///
/// # Panics
/// If `kind` is not a float, or `arguments` has the wrong length.
pub fn common_path<M: Machine>(
    machine: &mut M,
    function: Function,
    kind: Kind,
    arguments: &[M::Value],
) -> Option<(M::Value, Option<M::Value>)> {
    emit(machine, function, kind, arguments, Extent::Common)
}

/// Emits `function` for every argument, or returns `None` if it is native only.
///
/// # Panics
/// If `kind` is not a float, or `arguments` has the wrong length.
pub fn whole<M: Machine>(machine: &mut M, function: Function, kind: Kind, arguments: &[M::Value]) -> Option<M::Value> {
    emit(machine, function, kind, arguments, Extent::Whole).map(|(value, _)| value)
}

/// What the native function returns. For `Kind::F32` the arguments are rounded to float32 first.
///
/// # Panics
/// If `kind` is not a float, or `arguments` has the wrong length.
pub fn evaluate(function: Function, kind: Kind, arguments: &[f64], fma: bool) -> f64 {
    fn call<F: Precision>(function: Function, arguments: &[f64], fma: bool) -> f64 {
        let argument = |index: usize| F::nearest(arguments[index]);
        // SAFETY: `entry` gives code that this processor can run.
        unsafe {
            match function.entry::<F>(fma).scalar {
                Scalar::Unary(scalar) => scalar(argument(0)).into(),
                Scalar::Binary(scalar) => scalar(argument(0), argument(1)).into(),
            }
        }
    }
    check_call(function, kind, arguments.len());
    if kind == Kind::F32 { call::<f32>(function, arguments, fma) } else { call::<f64>(function, arguments, fma) }
}

/// The address of a native function.
///
/// `oxjit_exp_f64` is `extern "C" fn(f64) -> f64`, and `oxjit_pow_f32` is `extern "C" fn(f32, f32) -> f32`.
/// `oxjit_exp_f64_lanes` is `extern "C" fn(values: *mut f64, second: *const f64, count: usize)`. It replaces
/// `values[i]` by the function of `values[i]` and, if it has two arguments, `second[i]`.
pub fn symbol_address(name: &str, fma: bool) -> Option<usize> {
    let (function, variant) = name.strip_prefix("oxjit_")?.split_once('_')?;
    let function = Function::from_name(function)?;
    match variant {
        "f32" => Some(function.entry::<f32>(fma).scalar.address()),
        "f64" => Some(function.entry::<f64>(fma).scalar.address()),
        "f32_lanes" => Some(function.entry::<f32>(fma).lanes as usize),
        "f64_lanes" => Some(function.entry::<f64>(fma).lanes as usize),
        _ => None,
    }
}

fn emit<M: Machine>(
    machine: &mut M,
    function: Function,
    kind: Kind,
    arguments: &[M::Value],
    extent: Extent,
) -> Option<(M::Value, Option<M::Value>)> {
    check_call(function, kind, arguments.len());
    let tape = RefCell::new(Tape::new(machine.has_fma()));
    let results = function.recorder(kind == Kind::F32)?(&tape, extent);
    let [value, rare] = tape.into_inner().replay(machine, arguments, results);
    Some((value?, rare))
}

fn check_call(function: Function, kind: Kind, count: usize) {
    assert!(matches!(kind, Kind::F32 | Kind::F64), "{} takes floats, not {kind:?}", function.name());
    assert_eq!(count, function.arity(), "the number of arguments to {}", function.name());
}
