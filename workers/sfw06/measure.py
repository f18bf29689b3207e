"""The two experiments, on itcq's Stan program: E1 times its gradient, and E2 samples from it."""

from __future__ import annotations

import logging
import math
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np

from . import design
from .data import simulate_network
from .design import Cell
from .model import POSITIVE, parameter_shapes, stan_data
from .toolchain import installation, limited_executable

STEP = 1e-30  # Too small to move the point.


class OutOfTime(Exception):
    """A chain was stopped at its limit. The fit would have needed more than `cpu` seconds of user CPU."""

    def __init__(self, cpu: float) -> None:
        super().__init__(cpu)
        self.cpu = cpu


def measure(cell: Cell, rng: np.random.Generator) -> dict[str, Any]:
    """Simulate a network and run the cell's experiment on it."""
    started = time.process_time()
    data = stan_data(simulate_network(cell, rng), cell)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cmdstanpy.write_stan_json(str(folder / "data.json"), data)
        if cell["experiment"] == "E2":
            return measure_fit(folder, cell, rng)
        point = draw_point(data, rng)
        cmdstanpy.write_stan_json(str(folder / "point.json"), point)
        preparation = time.process_time() - started
        timing = time_gradient(lambda steps: leapfrog_cpu(folder, steps), design.timing_seconds(cell))
    timing["setup_cpu"] += preparation
    return {
        **timing,
        "n_parameters": sum(v.size for v in point.values()),
        "rows": design.integration_rows(cell),
    }


def draw_point(data: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    """Parameter values that are normal about zero on the unconstrained scale."""
    point = {
        name: rng.normal(0, design.TIMING_POINT_SD, shape) for name, shape in parameter_shapes(data).items()
    }
    return point | {name: np.exp(point[name]) for name in POSITIVE}


def time_gradient(cpu_of: Callable[[int], float], seconds: float) -> dict[str, float]:
    """CPU a gradient, from a run that spent at least `seconds` on gradients alone.

    `cpu_of(steps)` is the CPU of a whole process that takes so many steps. A run of one step
    measures all that is not a gradient: starting, reading the data and writing the result.
    """
    setup = cpu_of(1)
    gradients = 20
    while (spent := cpu_of(gradients + 1) - setup) < seconds:
        # Aim past the mark, so that noise seldom forces another run, but do not trust a short run far.
        gradients = math.ceil(gradients * 1.15 * seconds / max(spent, seconds / 25))
    return {"t_grad": spent / gradients, "gradients": gradients, "setup_cpu": setup}


def leapfrog_cpu(folder: Path, steps: int) -> float:
    """The user CPU of one static HMC trajectory from point.json, which takes a gradient at each step."""
    # CmdStan rounds int_time / stepsize down to get the number of steps.
    arguments = (
        "sample num_warmup=0 num_samples=1 adapt engaged=0 algorithm=hmc engine=static "
        f"int_time={(steps + 0.5) * STEP!r} stepsize={STEP} data file=data.json init=point.json"
    )
    command = [str(installation().executable), *arguments.split()]
    before = _children_cpu()
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if ran.returncode:
        raise RuntimeError(f"CmdStan ended with status {ran.returncode}: {ran.stderr.strip()[-1000:]}")
    return _children_cpu() - before


def compiled_model(limit: int | None = None) -> cmdstanpy.CmdStanModel:
    """The compiled program, for cmdstanpy to run. With a `limit`, a run stops after so many CPU seconds."""
    cmdstanpy.set_cmdstan_path(str(installation().folder))
    # It would announce every chain, and warn of divergences that are measured here as results.
    logging.getLogger("cmdstanpy").disabled = True
    return cmdstanpy.CmdStanModel(exe_file=limited_executable(limit) if limit else installation().executable)


def sample(
    folder: Path, effects: str, seed: int, *, draws: int = design.DRAWS, limit: int | None = None
) -> tuple[cmdstanpy.CmdStanMCMC, float]:
    """NUTS on the folder's data.json at the protocol's settings, and the user CPU of its chains."""
    model = compiled_model(limit)
    before, whole_before = _children_cpu(), _children_cpu(system=True)
    try:
        fit = model.sample(
            data=str(folder / "data.json"),
            chains=design.CHAINS,
            parallel_chains=1,
            iter_warmup=design.WARMUP,
            iter_sampling=draws,
            adapt_delta=design.TARGET_ACCEPTANCE[effects],
            max_treedepth=design.MAX_TREEDEPTH,
            save_warmup=True,
            seed=seed,
            output_dir=folder,
            show_progress=False,
        )
    except RuntimeError:
        # cmdstanpy does not pass on the signal that ended a chain, so the CPU tells what did.
        if limit and _children_cpu(system=True) - whole_before > 0.95 * limit:
            raise OutOfTime(_children_cpu() - before) from None
        raise
    return fit, _children_cpu() - before


def measure_fit(folder: Path, cell: Cell, rng: np.random.Generator) -> dict[str, float]:
    """The cost of one fit, and its diagnostics for the contrast of B with A."""
    fit, cpu = sample(folder, cell["effects"], int(rng.integers(2**31)), limit=cell.get("chain_limit"))
    contrast = fit.summary().loc["contrast"].to_dict()
    kept = fit.draws_pd()
    leapfrogs = int(kept["n_leapfrog__"].sum())
    return {
        "G": leapfrogs / contrast["ESS_bulk"],
        "fit_cpu": cpu,
        "leapfrogs": int(fit.draws_pd(inc_warmup=True)["n_leapfrog__"].sum()),
        "leapfrogs_sampling": leapfrogs,
        "ess_bulk": contrast["ESS_bulk"],
        "ess_tail": contrast["ESS_tail"],
        "rhat": contrast["R_hat"],
        "divergence_rate": kept["divergent__"].mean(),
        "treedepth": kept["treedepth__"].mean(),
    }


def _children_cpu(*, system: bool = False) -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime if system else usage.ru_utime
