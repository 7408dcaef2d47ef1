//! The draws of CPython's `random` module that take more than a formula.

use crate::state::Stream;
use crate::twister::Twister;
use std::f64::consts::{E, PI, TAU};

draws! {
    Stream::Python;

    fn oxjit_python_random(state) -> f64 { state.uniform() }
    fn oxjit_python_bits(state, count: u64) -> u64 { bits(state, count as u32) }
    fn oxjit_python_interval(state, most: u64, zeros: u64) -> u64 { interval(state, most, zeros) }
    fn oxjit_python_exponential(state) -> f64 { state.exponential() }
    fn oxjit_python_gauss(state) -> f64 { gauss(state) }
    fn oxjit_python_normal(state) -> f64 { normal(state) }
    fn oxjit_python_lognormal(state, mu: f64, sigma: f64) -> f64 { (mu + normal(state) * sigma).exp() }
    fn oxjit_python_pareto(state, exponent: f64) -> f64 { (1.0 - state.uniform()).powf(exponent) }
    fn oxjit_python_weibull(state, exponent: f64) -> f64 { state.exponential().powf(exponent) }
    fn oxjit_python_gamma(state, shape: f64) -> f64 { gamma(state, shape) }
    fn oxjit_python_von_mises(state, mu: f64, kappa: f64) -> f64 { von_mises(state, mu, kappa) }
}

/// At most 64. The low word is drawn first, and a part of a word is its high end.
#[inline]
fn bits(state: &mut Twister, count: u32) -> u64 {
    match count {
        0 => 0,
        1..=32 => (state.next_u32() >> (32 - count)).into(),
        _ => u64::from(state.next_u32()) | u64::from(state.next_u32() >> (64 - count)) << 32,
    }
}

/// An integer from 0 to `most`, by rejection from as many bits as their number has. The caller counts that number's
/// leading `zeros`, as it can often do so once for a whole loop.
fn interval(state: &mut Twister, most: u64, zeros: u64) -> u64 {
    match zeros {
        32..64 => state.first_within(most as u32, move |word| word >> (zeros - 32)).into(),
        _ => wide_interval(state, most),
    }
}

#[inline(never)]
fn wide_interval(state: &mut Twister, most: u64) -> u64 {
    loop {
        let (draw, overflows) = match most.checked_add(1) {
            Some(count) => (bits(state, u64::BITS - count.leading_zeros()), false),
            None => (bits(state, 64), bits(state, 1) == 1),
        };
        if draw <= most && !overflows {
            return draw;
        }
    }
}

/// Box and Muller (1958).
fn gauss(state: &mut Twister) -> f64 {
    state.spare_normal.take().unwrap_or_else(|| {
        let (angle, radius) = (state.uniform() * TAU, (2.0 * state.exponential()).sqrt());
        state.spare_normal = Some(angle.sin() * radius);
        angle.cos() * radius
    })
}

/// Kinderman and Monahan (1977).
fn normal(state: &mut Twister) -> f64 {
    let width = 4.0 * (-0.5f64).exp() / 2f64.sqrt();
    loop {
        let (u, v) = (state.uniform(), 1.0 - state.uniform());
        let z = width * (u - 0.5) / v;
        if z * z / 4.0 <= -v.ln() {
            return z;
        }
    }
}

fn gamma(state: &mut Twister, shape: f64) -> f64 {
    match shape {
        1.0 => state.exponential(),
        ..1.0 => gamma_below_one(state, shape),
        // No draw could be accepted.
        _ if !(2.0 * shape).is_finite() => shape,
        _ => gamma_above_one(state, shape),
    }
}

/// Ahrens and Dieter's GS (1974).
fn gamma_below_one(state: &mut Twister, shape: f64) -> f64 {
    let b = (E + shape) / E;
    loop {
        let p = b * state.uniform();
        let x = if p <= 1.0 { p.powf(1.0 / shape) } else { -((b - p) / shape).ln() };
        if state.uniform() <= if p <= 1.0 { (-x).exp() } else { x.powf(shape - 1.0) } {
            return x;
        }
    }
}

/// Cheng's GB (1977).
fn gamma_above_one(state: &mut Twister, shape: f64) -> f64 {
    let root = (2.0 * shape - 1.0).sqrt();
    loop {
        let u = state.uniform();
        if u <= 1e-7 || u >= 0.999_999_9 {
            continue;
        }
        let (z, v) = (u * u * (1.0 - state.uniform()), (u / (1.0 - u)).ln() / root);
        let x = shape * v.exp();
        let r = shape - 4f64.ln() + (shape + root) * v - x;
        if r + (1.0 + 4.5f64.ln()) - 4.5 * z >= 0.0 || r >= z.ln() {
            return x;
        }
    }
}

/// Fisher, Statistical Analysis of Circular Data (1993).
fn von_mises(state: &mut Twister, mu: f64, kappa: f64) -> f64 {
    if kappa <= 1e-6 {
        return TAU * state.uniform();
    }
    if kappa.is_nan() {
        return kappa;
    }
    let s = 0.5 / kappa;
    let r = s + (1.0 + s * s).sqrt();
    let z = loop {
        let z = (PI * state.uniform()).cos();
        let (d, u) = (z / (r + z), state.uniform());
        if u < 1.0 - d * d || u <= (1.0 - d) * d.exp() {
            break z;
        }
    };
    let angle = ((1.0 / r + z) / (1.0 + 1.0 / r * z)).acos();
    if state.uniform() > 0.5 { mu + angle } else { mu - angle }.rem_euclid(TAU)
}
