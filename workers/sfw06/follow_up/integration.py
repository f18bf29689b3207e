"""E3: how far the Sobol' rule with Q points moves the estimate of the contrast."""

from __future__ import annotations

import tempfile
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data import Floats, simulate_network
from ..design import Cell
from ..measure import compiled_model
from ..model import integration_points, stan_data
from .design import NETWORK, POINTS, rule_name

if TYPE_CHECKING:
    import cmdstanpy

LAPLACE_DRAWS = 1000


def reference_points(count: int, p: int) -> Floats:
    """Sobol' points and their mirror images, with exactly a standard normal's moments up to the third.

    Most of a Sobol' rule's error here is in its means and variances, so this rule is far more accurate.
    """
    half = integration_points(count // 2, p)
    white = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.vstack([white, -white])


def posterior_mode(data: dict[str, Any], folder: str, start: Any = 0) -> cmdstanpy.CmdStanMLE:
    """The mode on the unconstrained scale. The tolerances put the contrast within about 1e-5 of it."""
    return compiled_model().optimize(
        data,
        jacobian=True,
        inits=start,
        algorithm="lbfgs",
        history_size=50,
        tol_rel_obj=1,
        tol_rel_grad=1e3,
        sig_figs=12,
        seed=1,  # With a start given, nothing is random.
        output_dir=_new_folder(folder),
    )


def _new_folder(parent: str) -> str:
    """cmdstanpy names its files by the second, so quick runs in one folder would overwrite each other."""
    return tempfile.mkdtemp(dir=parent)


def integration_errors(cell: Cell, rng: np.random.Generator) -> list[dict[str, Any]]:
    """For each Q, the contrast at the posterior mode less that with reference points, in posterior SDs."""
    network = simulate_network({name: cell[name] for name in NETWORK}, rng)
    rules = [stan_data(network, {**cell, "Q": Q}) for Q in POINTS]
    reference = stan_data(network, cell) | {"points": reference_points(cell["Q"], cell["p"])}
    with tempfile.TemporaryDirectory() as folder:
        mode = posterior_mode(rules[0], folder)
        draws = compiled_model().laplace_sample(
            rules[0], mode, LAPLACE_DRAWS, seed=int(rng.integers(2**31)), output_dir=_new_folder(folder)
        )
        sd = float(draws.stan_variable("contrast").std(ddof=1))
        contrasts = [float(mode.stan_variable("contrast"))]
        for data in [*rules[1:], reference]:
            mode = posterior_mode(data, folder, mode.stan_variables())
            contrasts.append(float(mode.stan_variable("contrast")))
    *approximate, exact = contrasts
    return [
        {"method": rule_name(Q), "shift": (contrast - exact) / sd, "posterior_sd": sd}
        for Q, contrast in zip(POINTS, approximate, strict=True)
    ]
