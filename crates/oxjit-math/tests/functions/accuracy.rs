use std::collections::HashSet;

use oxjit_math::{Function, Kind, evaluate};

use crate::{Random, VARIANTS, identical, own_functions, reference, round_to, ulp};

pub fn assert_near_the_c_library(function: Function, kind: Kind, arguments: &[f64], fma: bool) {
    // A float64 reference has an error of its own.
    let bound = if kind == Kind::F32 { 2.0 } else { 4.0 };
    let (result, expected) = (evaluate(function, kind, arguments, fma), reference(function, arguments));
    let near = expected.is_finite() && (result - expected).abs() <= bound * ulp(kind, expected);
    assert!(
        near || identical(result, round_to(kind, expected)),
        "{function:?}{arguments:?} in {kind:?}, fma {fma}: {result:e}, not {expected:e}"
    );
}

#[test]
fn random_arguments_agree_with_the_c_library() {
    let mut random = Random::new();
    for function in own_functions() {
        for (kind, fma) in VARIANTS {
            for _ in 0..50_000 {
                assert_near_the_c_library(function, kind, &random.arguments(function, kind), fma);
            }
        }
    }
}

/// `tools/math_accuracy.py --write-fixture` writes the cases, among them the worst that it found.
#[test]
fn float64_is_within_two_ulp_of_mpmath() {
    let mut covered = HashSet::new();
    for line in include_str!("../reference_f64.txt").lines() {
        let (name, numbers) = line.split_once(' ').unwrap();
        let function = Function::from_name(name).unwrap();
        let numbers: Vec<f64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
        let [arguments @ .., nearest, excess] = numbers.as_slice() else { panic!("too short: {line}") };
        for fma in [true, false] {
            let error = (evaluate(function, Kind::F64, arguments, fma) - nearest) / ulp(Kind::F64, *nearest) - excess;
            assert!(error.abs() <= 2.0, "{line}, fma {fma}: {error} ULP");
        }
        covered.insert(function);
    }
    assert_eq!(covered, own_functions().collect());
}

#[test]
fn the_float_nearest_to_a_quarter_turn_is_reduced_in_full() {
    let x = 6_381_956_970_095_103.0 * 2.0_f64.powi(797);
    let expected = -4.687_165_924_254_628e-19;
    for fma in [true, false] {
        assert!((evaluate(Function::Cos, Kind::F64, &[x], fma) - expected).abs() <= ulp(Kind::F64, expected));
    }
}

#[test]
fn bounded_functions_stay_within_one() {
    let mut random = Random::new();
    for function in [Function::Sin, Function::Cos, Function::Tanh, Function::Erf] {
        for (kind, fma) in VARIANTS {
            for x in (0..50_000).map(|_| random.value(kind)).filter(|x| x.is_finite()) {
                assert!(evaluate(function, kind, &[x], fma).abs() <= 1.0, "{function:?}({x}) in {kind:?}");
            }
        }
    }
}
