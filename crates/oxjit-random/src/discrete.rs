//! The discrete distributions of NumPy's legacy stream, apart from the binomial.

use crate::twister::Twister;

impl Twister {
    pub fn poisson(&mut self, mean: f64) -> i64 {
        if mean >= 10.0 {
            return self.poisson_by_rejection(mean);
        }
        if mean == 0.0 {
            return 0;
        }
        let (limit, mut product, mut count) = ((-mean).exp(), self.uniform(), 0);
        while product > limit {
            product *= self.uniform();
            count += 1;
        }
        count
    }

    /// Hörmann's PTRS (1993).
    fn poisson_by_rejection(&mut self, mean: f64) -> i64 {
        let b = 0.931 + 2.53 * mean.sqrt();
        let (a, squeeze) = (-0.059 + 0.02483 * b, 0.9277 - 3.6224 / (b - 2.0));
        loop {
            let (u, v) = (self.uniform() - 0.5, self.uniform());
            let margin = 0.5 - u.abs();
            let k = ((2.0 * a / margin + b) * u + mean + 0.43).floor();
            if margin >= 0.07 && v <= squeeze {
                return k as i64;
            }
            if k < 0.0 || (margin < 0.013 && v > margin) {
                continue;
            }
            let hat = v.ln() + (1.1239 + 1.1328 / (b - 3.4)).ln() - (a / (margin * margin) + b).ln();
            if hat <= -mean + k * mean.ln() - log_factorial(k) {
                return k as i64;
            }
        }
    }

    pub fn geometric(&mut self, p: f64) -> i64 {
        let u = self.uniform();
        if p < 1.0 / 3.0 {
            return ((-u).ln_1p() / (-p).ln_1p()).ceil() as i64;
        }
        let (mut trials, mut mass, mut total) = (1, p, p);
        while u > total && mass > 0.0 {
            mass *= 1.0 - p;
            total += mass;
            trials += 1;
        }
        trials
    }

    /// Devroye (1986), page 551.
    pub fn zipf(&mut self, a: f64) -> i64 {
        let b = 2f64.powf(a - 1.0);
        if b.is_infinite() {
            return 1;
        }
        loop {
            let (u, v) = (1.0 - self.uniform(), self.uniform());
            let x = u.powf(-1.0 / (a - 1.0)).floor();
            if !(1.0..=i64::MAX as f64).contains(&x) {
                continue;
            }
            let t = (1.0 + 1.0 / x).powf(a - 1.0);
            if v * x * (t - 1.0) / (b - 1.0) <= t / b {
                return x as i64;
            }
        }
    }

    /// Kemp's LK (1981).
    pub fn log_series(&mut self, p: f64) -> i64 {
        loop {
            let v = self.uniform();
            if v >= p {
                return 1;
            }
            let q = 1.0 - ((1.0 - p).ln() * self.uniform()).exp();
            if v > q * q {
                return if v >= q { 1 } else { 2 };
            }
            let k = (1.0 + v.ln() / q.ln()).floor();
            if k >= 1.0 && v != 0.0 {
                return k as i64;
            }
        }
    }

    /// How many of a sample, drawn without replacement, are good.
    pub fn hypergeometric(&mut self, good: i64, bad: i64, sample: i64) -> i64 {
        let (fewer, total) = (good.min(bad), good + bad);
        let drawn = if sample > 10 { sample.min(total - sample) } else { sample };
        let of_fewer = if sample > 10 {
            self.hypergeometric_by_ratio(fewer as f64, total as f64, drawn as f64, sample as f64)
        } else {
            let mut left = fewer as f64;
            for taken in 0..sample {
                if left > 0.0 {
                    left -= (self.uniform() + left / (total - taken) as f64).floor();
                }
            }
            fewer - left as i64
        };
        let of_good = if good > bad { drawn - of_fewer } else { of_fewer };
        if drawn < sample { good - of_good } else { of_good }
    }

    /// Stadlober's ratio of uniforms, HRUA (1989). `drawn` is the smaller of the sample and the rest.
    fn hypergeometric_by_ratio(&mut self, fewer: f64, total: f64, drawn: f64, sample: f64) -> i64 {
        let share = fewer / total;
        let centre = drawn * share + 0.5;
        let deviation = ((total - drawn) * sample * share * (1.0 - share) / (total - 1.0) + 0.5).sqrt();
        // The factors are 2 sqrt(2/e) and 3 - 2 sqrt(3/e).
        let width = 1.715_527_769_921_413_5 * deviation + 0.898_916_162_058_898_8;
        let end = (drawn.min(fewer) + 1.0).min((centre + 16.0 * deviation).floor());
        let log_weight = |k: f64| {
            log_factorial(k)
                + log_factorial(fewer - k)
                + log_factorial(drawn - k)
                + log_factorial(total - fewer - drawn + k)
        };
        let at_mode = log_weight(((drawn + 1.0) * (fewer + 1.0) / (total + 2.0)).floor());
        loop {
            let (u, v) = (self.uniform(), self.uniform());
            let x = centre + width * (v - 0.5) / u;
            if !(0.0..end).contains(&x) {
                continue;
            }
            let t = at_mode - log_weight(x.floor());
            if u * (4.0 - u) - 3.0 <= t || (u * (u - t) < 1.0 && 2.0 * u.ln() <= t) {
                return x as i64;
            }
        }
    }
}

/// Stirling's series, for a whole number.
fn log_factorial(k: f64) -> f64 {
    if k < 16.0 {
        return ((2..=k as u64).product::<u64>() as f64).ln();
    }
    let x = k + 1.0;
    let terms = [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
    let series = terms.iter().fold(0.0, |sum, term| sum / (x * x) + term);
    series / x + 0.5 * std::f64::consts::TAU.ln() + (x - 0.5) * x.ln() - x
}
