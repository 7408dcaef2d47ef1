use oxjit_math::evaluate;

use crate::accuracy::assert_near_the_c_library;
use crate::{VARIANTS, identical, own_functions, reference, round_to, special_arguments};

#[test]
fn special_values_are_those_of_the_c_library() {
    for function in own_functions() {
        for (kind, fma) in VARIANTS {
            for arguments in special_arguments(function, kind) {
                assert_near_the_c_library(function, kind, &arguments, fma);
                let result = evaluate(function, kind, &arguments, fma);
                let expected = round_to(kind, reference(function, &arguments));
                let special = |value: f64| value == 0.0 || !value.is_finite();
                if special(expected) || arguments.iter().copied().any(special) {
                    assert!(
                        identical(result, expected),
                        "{function:?}{arguments:?} in {kind:?}, fma {fma}: {result:e}, not {expected:e}"
                    );
                }
            }
        }
    }
}
