//! The Rust API on the current device. `standin` runs all the rest again, on the stand-in CUDA driver.

mod batch_norm;
mod expressions;
mod mistakes;
mod standin;

use oxjit::{Array, Device, Element};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn device() -> Device {
    Device::current().unwrap()
}

fn array<T: Element>(shape: &[usize], values: &[T]) -> Array<T> {
    Array::from_slice(device(), shape, values).unwrap()
}

/// Repeatable numbers, spread evenly between -1 and 1.
fn noise(seed: u64, count: usize) -> Vec<f64> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    let states = std::iter::successors(Some(seed), next).skip(2).take(count);
    states.map(|state| (state >> 11) as f64 / (1u64 << 52) as f64 - 1.).collect()
}

/// The tolerance is absolute up to 1, and relative beyond.
#[track_caller]
fn assert_close<T: Copy + Into<f64>>(got: &[T], wanted: &[f64], tolerance: f64) {
    assert_eq!(got.len(), wanted.len());
    for (at, (got, wanted)) in got.iter().map(|&got| got.into()).zip(wanted).enumerate() {
        assert!((got - wanted).abs() <= tolerance * wanted.abs().max(1.), "element {at} is {got}, not {wanted}");
    }
}
