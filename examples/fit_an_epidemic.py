"""Fits the rates of a simulated epidemic to noisy daily counts, with gradients taken through the simulation's loops."""

import numpy as np
from scipy.optimize import minimize

from oxjit import njit, value_and_grad

STEPS_A_DAY = 20


@njit
def infectious(rates: np.ndarray, days: int) -> np.ndarray:
    """The share of people who are infectious on each day, given the rates of contact, incubation and recovery."""
    contact, incubation, recovery = rates / STEPS_A_DAY
    susceptible, exposed, ill = 0.999, 0.0, 0.001
    shares = np.empty(days)
    for day in range(days):
        for _ in range(STEPS_A_DAY):
            caught, fell_ill = contact * susceptible * ill, incubation * exposed
            susceptible -= caught
            exposed += caught - fell_ill
            ill += fell_ill - recovery * ill
        shares[day] = ill
    return shares


def misfit(log_rates: np.ndarray, observed: np.ndarray) -> float:
    return np.mean(np.log(infectious(np.exp(log_rates), len(observed)) / observed) ** 2)


def main() -> None:
    truth = np.array([0.6, 0.25, 0.15])
    observed = infectious(truth, 120) * np.random.default_rng(0).lognormal(0, 0.02, 120)
    fit = minimize(value_and_grad(misfit), np.log([0.5, 0.4, 0.1]), args=(observed,), jac=True)
    np.testing.assert_allclose(np.exp(fit.x), truth, rtol=0.1)
    print(f"true rates {truth}, fitted {np.exp(fit.x).round(3)}, in {fit.nfev} runs")


if __name__ == "__main__":
    main()
