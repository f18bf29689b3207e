"""Matching-adjusted indirect comparison (MAIC) of A with B, anchored on C: `itcq run maic.py`."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from itcq import Check, Claim, Study, compare, grid

COVARIATES = 4
N_BC = 600
EFFECT = {"C": 0.0, "A": -0.8, "B": -0.4}
SLOPE = {"C": 0.2, "A": 0.5, "B": 0.5}  # The same for every covariate: each modifies the effects.


def risk(treatment, total):
    return expit(-0.5 + EFFECT[treatment] + SLOPE[treatment] * total)


def trial(treatment, n, shift, rng):
    x = rng.normal(shift, 1, (n, COVARIATES))
    treated = np.arange(n) % 2 == 0
    p = np.where(treated, risk(treatment, x.sum(axis=1)), risk("C", x.sum(axis=1)))
    return {"x": x, "treated": treated, "y": rng.random(n) < p}


def true_effect(cell, rng):
    """The marginal log odds ratio of A against B in the BC trial's population, by quadrature."""
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    total = COVARIATES * cell["shift"] + COVARIATES**0.5 * z
    a, b = (logit(np.average(risk(treatment, total), weights=weights)) for treatment in "AB")
    return {"truth": a - b}


def log_odds_ratio(trial, weights):
    """The weighted estimate for treatment against C, and its sandwich variance."""
    estimate = variance = 0.0
    for arm, sign in ((trial["treated"], 1), (~trial["treated"], -1)):
        y, w = trial["y"][arm], weights[arm] / weights[arm].sum()
        if y.all() or not y.any():
            raise ValueError("Everyone in an arm has the same outcome.")
        p = w @ y
        estimate += sign * logit(p)
        variance += np.sum((w * (y - p)) ** 2) / (p * (1 - p)) ** 2
    return estimate, variance


def generate(cell, rng):
    ac, bc = trial("A", cell["n"], 0, rng), trial("B", N_BC, cell["shift"], rng)
    published = {"means": bc["x"].mean(axis=0), "effect": log_odds_ratio(bc, np.ones(N_BC))}
    return {"ac": ac, **published}


def anchored(data, weights):
    (ac, ac_variance), (bc, bc_variance) = log_odds_ratio(data["ac"], weights), data["effect"]
    ess = weights.sum() ** 2 / np.sum(weights**2)
    return {"estimate": ac - bc, "se": np.sqrt(ac_variance + bc_variance), "ess": ess}


def bucher(data, cell, rng):
    return anchored(data, np.ones(cell["n"]))


def maic(data, cell, rng):
    x = data["ac"]["x"] - data["means"]
    fit = minimize(lambda a: np.exp(x @ a).sum(), np.zeros(COVARIATES), jac=lambda a: np.exp(x @ a) @ x)
    weights = np.exp(x @ fit.x)
    # No weights can reach means that lie outside the data, whatever the optimiser reports.
    if not np.all(np.abs(weights @ x) < 1e-3 * weights.sum()):
        raise RuntimeError("The weights did not converge.")
    return anchored(data, weights)


study = Study(
    "maic",
    cells=grid(n=[60, 400], shift=[0.25, 0.75]),  # The AC trial's size; the SDs between the populations.
    repeats=500,
    seed=2010,
    per_cell=true_effect,
    run=compare(generate, {"bucher": bucher, "maic": maic}),
    claims=[
        Claim(
            "coverage",
            "MAIC's 95% intervals cover at least 93% of the time at each shift, at n = 400.",
            [Check("coverage", "coverage", where={"n": 400, "method": "maic"}, at_least=0.93)],
        )
    ],
    reference="bucher",
)
