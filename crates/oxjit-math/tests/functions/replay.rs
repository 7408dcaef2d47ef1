//! A strict interpreter stands in for a code generator.

use oxjit_math::{Binary, Compare, Function, Kind, Machine, Unary, common_path, evaluate, whole};

use crate::{Random, VARIANTS, identical, own_functions, round_to, special_arguments};

#[derive(Clone, Copy, Debug)]
enum Value {
    Bool(bool),
    Int(Kind, i64),
    Float(Kind, f64),
}

use Value::{Bool, Float, Int};

/// Refuses whatever [`Machine`] promises not to ask for.
struct Interpreter {
    fma: bool,
    /// Where each open branch starts in `values`.
    branches: Vec<usize>,
    /// `None` for a value whose branch has ended.
    values: Vec<Option<Value>>,
}

impl Interpreter {
    fn with_arguments(kind: Kind, arguments: &[f64], fma: bool) -> (Self, Vec<usize>) {
        let mut machine = Self { fma, branches: Vec::new(), values: Vec::new() };
        let arguments = arguments.iter().map(|&argument| machine.float(kind, argument)).collect();
        (machine, arguments)
    }

    fn get(&self, index: usize) -> Value {
        self.values[index].expect("a value is used outside its branch")
    }

    /// Narrows the value. Rounding twice is harmless for the four operations and the square root.
    fn put(&mut self, value: Value) -> usize {
        self.values.push(Some(match value {
            Int(Kind::I32, value) => Int(Kind::I32, (value as i32).into()),
            Float(kind, value) => Float(kind, round_to(kind, value)),
            _ => value,
        }));
        self.values.len() - 1
    }

    fn number(&self, index: usize) -> f64 {
        let Float(_, value) = self.get(index) else { panic!("not a float") };
        value
    }

    fn is_set(&self, mask: Option<usize>) -> bool {
        mask.is_some_and(|mask| matches!(self.get(mask), Bool(true)))
    }

    fn on_rare_path(&self) -> bool {
        !self.branches.is_empty()
    }
}

impl Machine for Interpreter {
    type Value = usize;

    fn has_fma(&self) -> bool {
        self.fma
    }

    fn float(&mut self, kind: Kind, value: f64) -> usize {
        assert!(identical(round_to(kind, value), value));
        self.put(Float(kind, value))
    }

    fn int(&mut self, kind: Kind, value: i64) -> usize {
        assert!(kind == Kind::I64 || (kind == Kind::I32 && i32::try_from(value).is_ok()));
        self.put(Int(kind, value))
    }

    fn unary(&mut self, op: Unary, a: usize) -> usize {
        self.put(match (op, self.get(a)) {
            (Unary::Neg, Float(kind, a)) => Float(kind, -a),
            (Unary::Abs, Float(kind, a)) => Float(kind, a.abs()),
            (Unary::Sqrt, Float(kind, a)) => Float(kind, a.sqrt()),
            (Unary::Floor, Float(kind, a)) => Float(kind, a.floor()),
            (Unary::Not, Bool(a)) => Bool(!a),
            other => panic!("{other:?}"),
        })
    }

    fn binary(&mut self, op: Binary, a: usize, b: usize) -> usize {
        self.put(match (self.get(a), self.get(b)) {
            (Bool(a), Bool(b)) if op == Binary::And => Bool(a & b),
            (Bool(a), Bool(b)) if op == Binary::Or => Bool(a | b),
            (Float(kind, a), Float(other, b)) if kind == other => match op {
                Binary::Add => Float(kind, a + b),
                Binary::Sub => Float(kind, a - b),
                Binary::Mul => Float(kind, a * b),
                Binary::Div => Float(kind, a / b),
                _ => panic!("{op:?} of floats"),
            },
            (Int(kind, a), Int(other, b)) if kind == other => {
                let (width, unsigned) = if kind == Kind::I32 { (32, u64::from(a as u32)) } else { (64, a as u64) };
                let shifts = (0..width).contains(&b);
                let value = match op {
                    Binary::Add => a.wrapping_add(b),
                    Binary::Sub => a.wrapping_sub(b),
                    Binary::Mul if self.on_rare_path() => a.wrapping_mul(b),
                    Binary::And => a & b,
                    Binary::Or => a | b,
                    Binary::Xor => a ^ b,
                    Binary::Shl if shifts => a << b,
                    Binary::Lshr if shifts => (unsigned >> b) as i64,
                    Binary::Ashr if shifts && (kind == Kind::I32 || self.on_rare_path()) => a >> b,
                    _ => panic!("{op:?} of {a} and {b}"),
                };
                Int(kind, value)
            }
            other => panic!("{op:?} of {other:?}"),
        })
    }

    fn compare(&mut self, op: Compare, a: usize, b: usize) -> usize {
        let order = match (self.get(a), self.get(b)) {
            (Float(kind, a), Float(other, b)) if kind == other => a.partial_cmp(&b),
            (Int(kind, a), Int(other, b)) if kind == other => a.partial_cmp(&b),
            other => panic!("{op:?} of {other:?}"),
        };
        self.put(Bool(order.is_some_and(|order| match op {
            Compare::Lt => order.is_lt(),
            Compare::Le => order.is_le(),
            Compare::Eq => order.is_eq(),
        })))
    }

    fn fma(&mut self, a: usize, b: usize, c: usize) -> usize {
        assert!(self.fma);
        self.put(match [a, b, c].map(|index| self.get(index)) {
            [Float(Kind::F64, a), Float(Kind::F64, b), Float(Kind::F64, c)] => Float(Kind::F64, a.mul_add(b, c)),
            [Float(Kind::F32, a), Float(Kind::F32, b), Float(Kind::F32, c)] => {
                Float(Kind::F32, (a as f32).mul_add(b as f32, c as f32).into())
            }
            other => panic!("fma of {other:?}"),
        })
    }

    fn select(&mut self, condition: usize, then: usize, otherwise: usize) -> usize {
        match [condition, then, otherwise].map(|index| self.get(index)) {
            [Bool(condition), a @ (Int(kind, _) | Float(kind, _)), b @ (Int(other, _) | Float(other, _))]
                if kind == other =>
            {
                self.put(if condition { a } else { b })
            }
            other => panic!("select of {other:?}"),
        }
    }

    fn convert(&mut self, a: usize, to: Kind) -> usize {
        self.put(match (self.get(a), to) {
            (Float(Kind::F32, a), Kind::F64) | (Float(Kind::F64, a), Kind::F32) => Float(to, a),
            (Int(Kind::I32, a), Kind::F32) => Float(to, a as f64),
            (Int(Kind::I64, a), Kind::F64) if self.on_rare_path() => Float(to, a as f64),
            other => panic!("convert {other:?}"),
        })
    }

    fn bitcast(&mut self, a: usize, to: Kind) -> usize {
        self.put(match (self.get(a), to) {
            (Float(Kind::F32, a), Kind::I32) => Int(to, (a as f32).to_bits().into()),
            (Float(Kind::F64, a), Kind::I64) => Int(to, a.to_bits() as i64),
            (Int(Kind::I32, a), Kind::F32) => Float(to, f32::from_bits(a as u32).into()),
            (Int(Kind::I64, a), Kind::F64) => Float(to, f64::from_bits(a as u64)),
            other => panic!("bitcast {other:?}"),
        })
    }

    fn table(&mut self, table: &'static [u64], index: usize) -> usize {
        assert!(self.on_rare_path());
        let Int(Kind::I64, index) = self.get(index) else { panic!("not an index") };
        self.put(Int(Kind::I64, table[index as usize] as i64))
    }

    fn begin_branch(&mut self, _: usize) {
        self.branches.push(self.values.len());
    }

    fn end_branch(&mut self, condition: usize, then: usize, otherwise: usize) -> usize {
        let start = self.branches.pop().unwrap();
        assert!(condition < start && otherwise < start);
        let joined = self.select(condition, then, otherwise);
        self.values[start..joined].fill(None);
        joined
    }
}

#[test]
fn machines_get_the_bits_of_the_native_functions() {
    let mut random = Random::new();
    for function in own_functions() {
        for (kind, fma) in VARIANTS {
            let random_arguments = (0..150).map(|_| random.arguments(function, kind));
            for arguments in special_arguments(function, kind).into_iter().chain(random_arguments) {
                let expected = evaluate(function, kind, &arguments, fma);
                let case = format!("{function:?}{arguments:?} in {kind:?}, fma {fma}");
                let (mut machine, values) = Interpreter::with_arguments(kind, &arguments, fma);
                let (common, rare) = common_path(&mut machine, function, kind, &values).unwrap();
                assert!(machine.is_set(rare) || identical(machine.number(common), expected), "common path of {case}");
                let value = whole(&mut machine, function, kind, &values).unwrap();
                assert!(identical(machine.number(value), expected) && !machine.on_rare_path(), "{case}");
            }
        }
    }
}

#[test]
fn everyday_arguments_are_not_rare() {
    let cases: &[(Function, &[f64])] = &[
        (Function::Exp, &[f64::NEG_INFINITY]),
        (Function::Expm1, &[-1e6]),
        (Function::Log, &[0.5]),
        (Function::Log1p, &[f64::NAN]),
        (Function::Sin, &[1e5]),
        (Function::Cos, &[f64::NAN]),
        (Function::Tanh, &[1e9]),
        (Function::Erf, &[-1e9]),
        (Function::Atan2, &[0.0, 0.0]),
        (Function::Hypot, &[0.0, 0.0]),
        (Function::Cbrt, &[0.0]),
        (Function::Pow, &[0.0, 2.5]),
        (Function::Pow, &[-2.5, 3.0]),
    ];
    for &(function, arguments) in cases {
        for (kind, fma) in VARIANTS {
            let (mut machine, values) = Interpreter::with_arguments(kind, arguments, fma);
            let (_, rare) = common_path(&mut machine, function, kind, &values).unwrap();
            assert!(!machine.is_set(rare), "{function:?}{arguments:?} in {kind:?}");
        }
    }
}

#[test]
fn functions_of_the_c_library_have_no_common_path() {
    let (mut machine, values) = Interpreter::with_arguments(Kind::F64, &[1.0], true);
    assert!(common_path(&mut machine, Function::Gamma, Kind::F64, &values).is_none());
    assert!(whole(&mut machine, Function::Gamma, Kind::F64, &values).is_none());
}
