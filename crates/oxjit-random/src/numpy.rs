//! The distributions of `np.random`, with the names and parameters that they have in NumPy's C interface.

use crate::state::Stream;

draws! {
    Stream::NumPy;

    fn oxjit_numpy_standard_uniform(state) -> f64 { state.uniform() }
    fn oxjit_numpy_standard_normal(state) -> f64 { state.normal() }
    fn oxjit_numpy_standard_exponential(state) -> f64 { state.exponential() }
    fn oxjit_numpy_standard_gamma(state, shape: f64) -> f64 { state.gamma(shape) }
    fn oxjit_numpy_standard_cauchy(state) -> f64 { state.normal() / state.normal() }
    fn oxjit_numpy_standard_t(state, df: f64) -> f64 {
        (df / 2.0).sqrt() * state.normal() / state.gamma(df / 2.0).sqrt()
    }
    fn oxjit_numpy_lognormal(state, mean: f64, sigma: f64) -> f64 { (mean + sigma * state.normal()).exp() }
    fn oxjit_numpy_gamma(state, shape: f64, scale: f64) -> f64 { scale * state.gamma(shape) }
    fn oxjit_numpy_beta(state, a: f64, b: f64) -> f64 { state.beta(a, b) }
    fn oxjit_numpy_chisquare(state, df: f64) -> f64 { state.chisquare(df) }
    fn oxjit_numpy_f(state, above: f64, below: f64) -> f64 {
        state.chisquare(above) * below / (state.chisquare(below) * above)
    }
    fn oxjit_numpy_noncentral_chisquare(state, df: f64, nonc: f64) -> f64 { state.noncentral_chisquare(df, nonc) }
    fn oxjit_numpy_noncentral_f(state, above: f64, below: f64, nonc: f64) -> f64 {
        state.noncentral_chisquare(above, nonc) * below / (state.chisquare(below) * above)
    }
    fn oxjit_numpy_pareto(state, a: f64) -> f64 { (state.exponential() / a).exp() - 1.0 }
    fn oxjit_numpy_weibull(state, a: f64) -> f64 { if a == 0.0 { 0.0 } else { state.exponential().powf(1.0 / a) } }
    fn oxjit_numpy_power(state, a: f64) -> f64 { (1.0 - (-state.exponential()).exp()).powf(1.0 / a) }
    fn oxjit_numpy_rayleigh(state, scale: f64) -> f64 { scale * (-2.0 * (-state.uniform()).ln_1p()).sqrt() }
    fn oxjit_numpy_laplace(state, loc: f64, scale: f64) -> f64 {
        let u = state.positive_uniform();
        if u < 0.5 { loc + scale * (u + u).ln() } else { loc - scale * (2.0 - u - u).ln() }
    }
    fn oxjit_numpy_gumbel(state, loc: f64, scale: f64) -> f64 {
        loc - scale * (-(1.0 - state.positive_uniform()).ln()).ln()
    }
    fn oxjit_numpy_logistic(state, loc: f64, scale: f64) -> f64 {
        let u = state.positive_uniform();
        loc + scale * (u / (1.0 - u)).ln()
    }
    fn oxjit_numpy_wald(state, mean: f64, scale: f64) -> f64 { state.wald(mean, scale) }
    fn oxjit_numpy_vonmises(state, mu: f64, kappa: f64) -> f64 { state.von_mises(mu, kappa) }
    fn oxjit_numpy_triangular(state, left: f64, mode: f64, right: f64) -> f64 { state.triangular(left, mode, right) }

    fn oxjit_numpy_binomial(state, p: f64, n: i64) -> i64 { state.binomial(n, p) }
    fn oxjit_numpy_negative_binomial(state, n: f64, p: f64) -> i64 {
        let mean = (1.0 - p) / p * state.gamma(n);
        state.poisson(mean)
    }
    fn oxjit_numpy_poisson(state, mean: f64) -> i64 { state.poisson(mean) }
    fn oxjit_numpy_geometric(state, p: f64) -> i64 { state.geometric(p) }
    fn oxjit_numpy_zipf(state, a: f64) -> i64 { state.zipf(a) }
    fn oxjit_numpy_logseries(state, p: f64) -> i64 { state.log_series(p) }
    fn oxjit_numpy_hypergeometric(state, good: i64, bad: i64, sample: i64) -> i64 {
        state.hypergeometric(good, bad, sample)
    }
}
