use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, PI};

use oxjit_math::Function::*;
use oxjit_math::{Function, Kind, evaluate};

use crate::{Random, VARIANTS, identical, round_to};

/// Checks each variant whose precision holds the arguments and the result.
fn assert_exact(function: Function, arguments: &[f64], expected: f64) {
    for (kind, fma) in VARIANTS {
        if arguments.iter().chain([&expected]).all(|&value| round_to(kind, value) == value) {
            let result = evaluate(function, kind, arguments, fma);
            assert!(identical(result, expected), "{function:?}{arguments:?} in {kind:?}, fma {fma}: {result:e}");
        }
    }
}

#[test]
fn powers_of_two() {
    let mut power = f64::from_bits(1);
    for k in (-1074..=1023).map(f64::from) {
        assert_exact(Log2, &[power], k);
        assert_exact(Exp2, &[k], power);
        assert_exact(Pow, &[2.0, k], power);
        assert_exact(Pow, &[0.5, -k], power);
        assert_exact(Pow, &[4.0, k / 2.0], power);
        power *= 2.0;
    }
}

#[test]
fn log10_of_the_float_nearest_to_each_power_of_ten() {
    for (kind, fma) in VARIANTS {
        let limit = if kind == Kind::F32 { 37 } else { 307 };
        for k in -limit..=limit + 1 {
            let power: f64 = format!("1e{k}").parse().unwrap();
            assert_eq!(evaluate(Log10, kind, &[power], fma), f64::from(k), "{kind:?}, fma {fma}");
        }
    }
}

#[test]
fn integer_powers_and_their_roots() {
    for base in 2..3000_u128 {
        let (x, mut power, mut k) = (base as f64, base, 1.0);
        while power as f64 as u128 == power && power < 1 << 100 {
            let y = power as f64;
            assert_exact(Pow, &[x, k], y);
            assert_exact(Pow, &[-x, k], if k % 2.0 == 0.0 { y } else { -y });
            assert_exact(Pow, &[x * x, k / 2.0], y);
            assert_exact(Pow, &[x / 1024.0, k], y / 1024.0_f64.powf(k));
            (power, k) = (power * base, k + 1.0);
        }
        assert_exact(Pow, &[x * x * x * x, 0.25], x);
        assert_exact(Cbrt, &[-x * x * x], -x);
    }
}

#[test]
fn first_powers_squares_and_square_roots() {
    let mut random = Random::new();
    for kind in [Kind::F32, Kind::F64] {
        for _ in 0..100_000 {
            let x = random.value(kind);
            assert_exact(Pow, &[x, 1.0], x);
            let root = (random.bits() >> if kind == Kind::F32 { 52 } else { 38 }) as f64 / 64.0;
            assert_exact(Pow, &[root, 2.0], root * root);
            assert_exact(Pow, &[root * root, 0.5], root);
        }
    }
}

#[test]
fn pythagorean_triples() {
    let mut random = Random::new();
    for shift in [53, 38] {
        for _ in 0..20_000 {
            let (m, n) = ((random.bits() >> shift) as f64, (random.bits() >> shift) as f64);
            for scale in [1.0, 2.0_f64.powi(900), f64::from_bits(1)] {
                assert_exact(Hypot, &[(m * m - n * n) * scale, 2.0 * m * n * scale], (m * m + n * n) * scale);
            }
        }
    }
}

#[test]
fn familiar_results_are_the_nearest_floats() {
    let cases: &[(Function, &[f64], f64)] = &[
        (Sin, &[FRAC_PI_2], 1.0),
        (Cos, &[PI], -1.0),
        (Cos, &[2.0 * PI], 1.0),
        (Cos, &[1e-9], 1.0),
        (Asin, &[1.0], FRAC_PI_2),
        (Acos, &[-1.0], PI),
        (Atan, &[1.0], FRAC_PI_4),
        (Atan2, &[3.0, -3.0], 3.0 * FRAC_PI_4),
        (Exp, &[1.0], E),
        (Tanh, &[25.0], 1.0),
        (Erf, &[6.0], 1.0),
        (Erfc, &[-6.0], 2.0),
        (Gamma, &[11.0], 3_628_800.0),
        (Lgamma, &[2.0], 0.0),
        (Fmod, &[-7.5, 2.0], -1.5),
    ];
    for &(function, arguments, expected) in cases {
        for (kind, fma) in VARIANTS {
            let result = evaluate(function, kind, arguments, fma);
            assert_eq!(result, round_to(kind, expected), "{function:?}{arguments:?} in {kind:?}, fma {fma}");
        }
    }
    assert_exact(Log, &[E], 1.0);
    assert_eq!(evaluate(Nextafter, Kind::F32, &[1.0, 2.0], true), f64::from(1.0 + f32::EPSILON));
    assert_eq!(evaluate(Nextafter, Kind::F64, &[1.0, 2.0], true), 1.0 + f64::EPSILON);
}
