//! Evaluates a function for `tools/math_accuracy.py`: `evaluate NAME f32|f64 fma|plain`.
//!
//! Standard input holds the arguments of one call after another, and standard output gets the results, all as
//! float64 in the processor's byte order.

use std::error::Error;
use std::io::{Read, Write, stdin, stdout};

use oxjit_math::{Function, Kind, evaluate};

fn main() -> Result<(), Box<dyn Error>> {
    const USAGE: &str = "usage: evaluate NAME f32|f64 fma|plain";
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [name, kind, mode] = words.as_slice() else { return Err(USAGE.into()) };
    let function = Function::from_name(name).ok_or_else(|| format!("no function is called {name}"))?;
    let kind = match kind.as_str() {
        "f32" => Kind::F32,
        "f64" => Kind::F64,
        _ => return Err(USAGE.into()),
    };
    let fma = match mode.as_str() {
        "fma" => true,
        "plain" => false,
        _ => return Err(USAGE.into()),
    };

    let mut input = Vec::new();
    stdin().read_to_end(&mut input)?;
    let numbers: Vec<f64> = input.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect();
    let results = numbers.chunks_exact(function.arity()).map(|arguments| evaluate(function, kind, arguments, fma));
    Ok(stdout().write_all(&results.flat_map(f64::to_ne_bytes).collect::<Vec<u8>>())?)
}
