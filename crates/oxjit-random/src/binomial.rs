//! The binomial distribution of NumPy's legacy stream: BINV and BTPE of Kachitvichyanukul and Schmeiser (1988).

use crate::twister::Twister;
use std::cell::{Cell, UnsafeCell};

oxjit_runtime::symbols!(oxjit_binomial_workspace);

thread_local! {
    /// Ample room for NumPy's `binomial_t`, in which a `Generator` keeps what it worked out for the last parameters.
    static WORKSPACE: UnsafeCell<[u64; 64]> = const { UnsafeCell::new([0; 64]) };
    /// The last `n` and `p` that were inverted, and their chance of no successes.
    static CHANCE_OF_NONE: Cell<(f64, f64, f64)> = const { Cell::new((0.0, 0.0, 1.0)) };
}

extern "C" fn oxjit_binomial_workspace() -> usize {
    WORKSPACE.with(|workspace| workspace.get() as usize)
}

impl Twister {
    pub fn binomial(&mut self, trials: i64, chance: f64) -> i64 {
        let (n, p) = (trials as f64, chance.min(1.0 - chance));
        let rarer = if n * p <= 30.0 { self.binomial_by_inversion(n, p) } else { self.binomial_by_rejection(n, p) };
        if chance <= 0.5 { rarer as i64 } else { trials - rarer as i64 }
    }

    fn binomial_by_inversion(&mut self, n: f64, p: f64) -> f64 {
        let (q, (last_n, last_p, mut none)) = (1.0 - p, CHANCE_OF_NONE.get());
        if (last_n, last_p) != (n, p) {
            none = (n * q.ln()).exp();
            CHANCE_OF_NONE.set((n, p, none));
        }
        let bound = n.min(n * p + 10.0 * (n * p * q + 1.0).sqrt());
        loop {
            let (mut u, mut mass, mut k) = (self.uniform(), none, 0.0);
            while u > mass && k <= bound {
                k += 1.0;
                u -= mass;
                mass = (n - k + 1.0) * p * mass / (k * q);
            }
            if k <= bound {
                return k;
            }
        }
    }

    /// The envelope is a triangle, two parallelograms beside it, and an exponential tail on either side.
    fn binomial_by_rejection(&mut self, n: f64, p: f64) -> f64 {
        let (q, peak) = (1.0 - p, n * p + p);
        let (mode, triangle) = (peak.floor(), (2.195 * (n * p * q).sqrt() - 4.6 * q).floor() + 0.5);
        let (middle, height) = (mode + 0.5, 0.134 + 20.5 / (15.3 + mode));
        let (left, right) = (middle - triangle, middle + triangle);
        let [left_rate, right_rate] =
            [(peak - left) / (peak - left * p), (right - peak) / (right * q)].map(|a| a * (1.0 + a / 2.0));
        let body = triangle * (1.0 + 2.0 * height);
        let with_left_tail = body + height / left_rate;
        let area = with_left_tail + height / right_rate;
        loop {
            let (u, v) = (self.uniform() * area, self.uniform());
            let (k, v) = if u <= triangle {
                return (middle - triangle * v + u).floor();
            } else if u <= body {
                let x = left + (u - triangle) / height;
                (x.floor(), v * height + 1.0 - (mode - x + 0.5).abs() / triangle)
            } else if u <= with_left_tail {
                ((left + v.ln() / left_rate).floor(), v * (u - body) * left_rate)
            } else {
                ((right - v.ln() / right_rate).floor(), v * (u - with_left_tail) * right_rate)
            };
            if v <= 1.0 && (0.0..=n).contains(&k) && is_under_curve(n, p, mode, k, v) {
                return k;
            }
        }
    }
}

/// Whether `v` is at most the chance of `k`, relative to that of the mode.
fn is_under_curve(n: f64, p: f64, mode: f64, k: f64, v: f64) -> bool {
    let (q, distance) = (1.0 - p, (k - mode).abs());
    let variance = n * p * q;
    if distance <= 20.0 || distance >= variance / 2.0 - 1.0 {
        let steps = (k.min(mode) as i64 + 1..=k.max(mode) as i64).map(|at| p / q * (n + 1.0) / at as f64 - p / q);
        return v <= steps.fold(1.0, |ratio, step| if k > mode { ratio * step } else { ratio / step });
    }
    let slack = distance / variance * ((distance * (distance / 3.0 + 0.625) + 1.0 / 6.0) / variance + 0.5);
    let (normal, log_v) = (-distance * distance / (2.0 * variance), v.ln());
    if (log_v - normal).abs() > slack {
        return log_v < normal;
    }
    let (x, f, z, w) = (k + 1.0, mode + 1.0, n + 1.0 - mode, n - k + 1.0);
    let leading = (mode + 0.5) * (f / x).ln() + (n - mode + 0.5) * (z / w).ln() + (k - mode) * (w * p / (x * q)).ln();
    log_v <= [f, z, x, w].into_iter().fold(leading, |sum, at| sum + stirling_correction(at))
}

/// The legacy stream fixes 13680 where the series has 13860, and adds all four corrections.
fn stirling_correction(x: f64) -> f64 {
    [99.0, 132.0, 462.0, 13680.0].into_iter().fold(140.0, |inner, term| term - inner / (x * x)) / x / 166_320.0
}
