use std::mem::transmute;

use oxjit_math::{Function, Kind, evaluate, symbol_address};

use crate::identical;

macro_rules! check_symbols {
    ($test:ident, $type:ident, $kind:expr) => {
        #[test]
        fn $test() {
            let first: [$type; 4] = [0.25, -3.0, 1e20, 1.75];
            let second: [$type; 4] = [2.0, 3.0, -0.5, 0.3];
            for (&function, fma) in Function::ALL.iter().flat_map(|function| [(function, true), (function, false)]) {
                let name = format!("oxjit_{}_{}", function.name(), stringify!($type));
                let scalar = symbol_address(&name, fma).unwrap();
                let lanes = symbol_address(&format!("{name}_lanes"), fma).unwrap();
                let mut values = first;
                let others = if function.arity() == 2 { second.as_ptr() } else { std::ptr::null() };
                // SAFETY: this is the documented signature.
                let lanes = unsafe { transmute::<usize, extern "C" fn(*mut $type, *const $type, usize)>(lanes) };
                lanes(values.as_mut_ptr(), others, 3);
                assert_eq!(values[3], first[3]);
                for i in 0..3 {
                    // SAFETY: these are the documented signatures.
                    let result = unsafe {
                        match function.arity() {
                            1 => transmute::<usize, extern "C" fn($type) -> $type>(scalar)(first[i]),
                            _ => transmute::<usize, extern "C" fn($type, $type) -> $type>(scalar)(first[i], second[i]),
                        }
                    };
                    let arguments = [first[i].into(), second[i].into()];
                    let expected = evaluate(function, $kind, &arguments[..function.arity()], fma);
                    assert!(identical(result.into(), expected) && identical(values[i].into(), expected), "{name}");
                }
            }
        }
    };
}

check_symbols!(float32_symbols, f32, Kind::F32);
check_symbols!(float64_symbols, f64, Kind::F64);

#[test]
fn other_names_have_no_address() {
    for name in ["", "exp_f64", "oxjit_exp", "oxjit_exp_f16", "oxjit_sqrt_f64", "oxjit_exp_f64_lanes_"] {
        assert_eq!(symbol_address(name, true), None);
    }
}
