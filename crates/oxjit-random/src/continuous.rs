//! The continuous distributions of NumPy's legacy stream that take more than a formula.

use crate::twister::Twister;
use std::f64::consts::PI;

impl Twister {
    /// Marsaglia's polar method.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare_normal.take() {
            return spare;
        }
        loop {
            let (x, y) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let scale = (-2.0 * square.ln() / square).sqrt();
                self.spare_normal = Some(scale * x);
                return scale * y;
            }
        }
    }

    pub fn exponential(&mut self) -> f64 {
        -(1.0 - self.uniform()).ln()
    }

    /// Uniform on (0, 1).
    pub fn positive_uniform(&mut self) -> f64 {
        loop {
            let u = self.uniform();
            if u > 0.0 {
                return u;
            }
        }
    }

    pub fn gamma(&mut self, shape: f64) -> f64 {
        match shape {
            0.0 => 0.0,
            1.0 => self.exponential(),
            ..1.0 => self.gamma_below_one(shape),
            _ => self.gamma_above_one(shape),
        }
    }

    /// Rejection from a power law near zero and an exponential tail.
    fn gamma_below_one(&mut self, shape: f64) -> f64 {
        loop {
            let (u, limit) = (self.uniform(), self.exponential());
            let tail = if u <= 1.0 - shape { None } else { Some(-((1.0 - u) / shape).ln()) };
            let x = tail.map_or(u, |tail| 1.0 - shape + shape * tail).powf(1.0 / shape);
            if x <= limit + tail.unwrap_or(0.0) {
                return x;
            }
        }
    }

    /// Marsaglia and Tsang (2000).
    fn gamma_above_one(&mut self, shape: f64) -> f64 {
        let d = shape - 1.0 / 3.0;
        let c = 1.0 / (9.0 * d).sqrt();
        loop {
            let x = self.normal();
            let root = 1.0 + c * x;
            if root <= 0.0 {
                continue;
            }
            let (v, u) = (root * root * root, self.uniform());
            if u < 1.0 - 0.0331 * (x * x) * (x * x) || u.ln() < 0.5 * x * x + d * (1.0 - v + v.ln()) {
                return d * v;
            }
        }
    }

    pub fn chisquare(&mut self, df: f64) -> f64 {
        2.0 * self.gamma(df / 2.0)
    }

    pub fn noncentral_chisquare(&mut self, df: f64, noncentrality: f64) -> f64 {
        if noncentrality == 0.0 {
            self.chisquare(df)
        } else if df > 1.0 {
            let (central, shifted) = (self.chisquare(df - 1.0), self.normal() + noncentrality.sqrt());
            central + shifted * shifted
        } else {
            let extra = self.poisson(noncentrality / 2.0);
            let x = self.chisquare(df + 2.0 * extra as f64);
            if noncentrality.is_nan() { f64::NAN } else { x }
        }
    }

    /// Jöhnk (1964) for small shapes, and otherwise a ratio of gammas.
    pub fn beta(&mut self, a: f64, b: f64) -> f64 {
        if !(a <= 1.0 && b <= 1.0) {
            let x = self.gamma(a);
            return x / (x + self.gamma(b));
        }
        loop {
            let (u, v) = (self.uniform(), self.uniform());
            let (x, y) = (u.powf(1.0 / a), v.powf(1.0 / b));
            if x + y == 0.0 {
                // Both underflowed, so the ratio is taken in logarithms.
                let (x, y) = (u.ln() / a, v.ln() / b);
                let (x, y) = (x - x.max(y), y - x.max(y));
                return (x - (x.exp() + y.exp()).ln()).exp();
            }
            if x + y <= 1.0 {
                return x / (x + y);
            }
        }
    }

    /// Michael, Schucany and Haas (1976).
    pub fn wald(&mut self, mean: f64, scale: f64) -> f64 {
        let normal = self.normal();
        let y = mean * normal * normal;
        let x = mean + mean / (2.0 * scale) * (y - (4.0 * scale * y + y * y).sqrt());
        if self.uniform() <= mean / (mean + x) { x } else { mean * mean / x }
    }

    /// Best and Fisher (1979).
    pub fn von_mises(&mut self, mu: f64, kappa: f64) -> f64 {
        if kappa < 1e-8 {
            return PI * (2.0 * self.uniform() - 1.0);
        }
        let r = if kappa < 1e-5 {
            1.0 / kappa + kappa
        } else {
            let tau = 1.0 + (1.0 + 4.0 * kappa * kappa).sqrt();
            let rho = (tau - (2.0 * tau).sqrt()) / (2.0 * kappa);
            (1.0 + rho * rho) / (2.0 * rho)
        };
        if r.is_nan() || r == 1.0 {
            // No draw could be accepted: the peak is too narrow for a float to show.
            return if kappa.is_nan() { kappa } else { wrapped(mu) };
        }
        let angle = loop {
            let z = (PI * self.uniform()).cos();
            let f = (1.0 + r * z) / (r + z);
            let (c, u) = (kappa * (r - f), self.uniform());
            if c * (2.0 - c) - u >= 0.0 || (c / u).ln() + 1.0 - c >= 0.0 {
                break f.acos();
            }
        };
        wrapped(if self.uniform() < 0.5 { mu - angle } else { mu + angle })
    }

    pub fn triangular(&mut self, left: f64, mode: f64, right: f64) -> f64 {
        let (base, u) = (right - left, self.uniform());
        if u <= (mode - left) / base {
            left + (u * ((mode - left) * base)).sqrt()
        } else {
            right - ((1.0 - u) * ((right - mode) * base)).sqrt()
        }
    }
}

/// The same angle in [-π, π].
fn wrapped(angle: f64) -> f64 {
    let magnitude = (angle.abs() + PI) % (2.0 * PI) - PI;
    if angle < 0.0 { -magnitude } else { magnitude }
}
