"""Times itcq's ML-NMR program against multinma, and checks E1's timing against a long run of NUTS.

    python scripts/benchmarks/mlnmr.py [gradients] [fits] [agreement] [--multinma]

With --multinma, the installed multinma is timed beside it on the same networks. Otherwise multinma's
figures are those recorded in tests/data/mlnmr, on other networks and another day, and are only a guide.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import pandas as pd

from itcq import processor_model
from itcq.workers import sfw06
from itcq.workers.sfw06 import design, measure, multinma
from itcq.workers.sfw06.data import simulate_network
from itcq.workers.sfw06.model import stan_data

RECORDED = Path(__file__).parents[2] / "tests" / "data" / "mlnmr"
FACTORS = ["outcome", "effects", "regression", "S", "p", "Q"]
GRADIENT_TARGET = {"binomial": 3, "mspline": 10}
FIT_TARGET = 5
AGREEMENT = 0.3

Row = dict[str, Any]


def cells(experiment: str, options: argparse.Namespace) -> list[design.Cell]:
    """The experiment's cells that --where selects."""
    frame = pd.DataFrame(design.CELLS).query(f"experiment == {experiment!r}")
    return [design.CELLS[number] for number in (frame.query(options.where) if options.where else frame).index]


def recorded(file: str, cell: design.Cell, metric: str) -> float:
    """multinma's recorded figure for the cell, or NaN if there is none."""
    frame = pd.read_csv(RECORDED / file).rename(columns={"reg": "regression"})
    shared = [name for name in FACTORS if name in frame]
    return float(frame.set_index(shared)[metric].get(tuple(cell[name] for name in shared), np.nan))


def medians(
    cell: design.Cell, options: argparse.Namespace, metrics: Callable[[Row, float], Row]
) -> dict[str, Row]:
    """Each subject's median metrics. They take turns, so that a change in load falls on both."""
    subjects = {"itcq": sfw06.run} | ({"multinma": multinma.run} if options.multinma else {})
    rows = []
    for seed in range(options.repeats):
        for name, run in subjects.items():
            started = time.perf_counter()
            row = run(cell, np.random.default_rng(seed))
            rows.append({"subject": name} | metrics(row, time.perf_counter() - started))
    return pd.DataFrame(rows).groupby("subject").median().T.to_dict()


def comparison(cell: design.Cell, unit: str, ours: float, theirs: float, target: float) -> Row:
    """A line of a table."""
    met = "" if np.isnan(theirs) else "yes" if theirs >= target * ours else "NO"
    costs = {f"itcq_{unit}": ours, f"multinma_{unit}": theirs, "ratio": theirs / ours}
    return {name: cell[name] for name in FACTORS} | costs | {"target": target, "met": met}


def gradients(options: argparse.Namespace) -> Iterator[Row]:
    """User CPU a gradient."""
    for cell in cells("E1", options):
        found = medians({**cell, "seconds": options.seconds}, options, lambda row, _: {"cpu": row["t_grad"]})
        theirs = found["multinma"]["cpu"] if options.multinma else recorded("timings_e1.csv", cell, "t_grad")
        yield comparison(
            cell, "us", 1e6 * found["itcq"]["cpu"], 1e6 * theirs, GRADIENT_TARGET[cell["outcome"]]
        )


def fits(options: argparse.Namespace) -> Iterator[Row]:
    """Whole-fit user CPU an effective draw, and the wall time of the whole task."""
    for cell in cells("E2", options):
        found = medians(
            cell, options, lambda row, wall: {"cpu": row["fit_cpu"] / row["ess_bulk"], "wall": wall}
        )
        theirs = (
            found["multinma"]["cpu"] if options.multinma else recorded("timings_e2.csv", cell, "cpu_per_ess")
        )
        walls = {f"{subject}_wall_s": row["wall"] for subject, row in found.items()}
        yield comparison(cell, "ms", 1e3 * found["itcq"]["cpu"], 1e3 * theirs, FIT_TARGET) | walls


def agreement(options: argparse.Namespace) -> Iterator[Row]:
    """E1's t_grad against user CPU a leapfrog in a long run of NUTS, where gradients dominate."""
    for configuration, Q, draws in [(design.PRIMARY[0], 512, 2000), (design.SAMPLED_SURVIVAL, 32, 1000)]:
        cell = {**configuration, "experiment": "E1", "Q": Q}
        with tempfile.TemporaryDirectory() as folder:
            data = stan_data(simulate_network(cell, np.random.default_rng(0)), cell)
            cmdstanpy.write_stan_json(f"{folder}/data.json", data)
            fit, cpu = measure.sample(Path(folder), cell["effects"], seed=1, draws=draws)
            leapfrogs = fit.draws_pd(inc_warmup=True)["n_leapfrog__"].sum()
        t_grad = np.median(
            [sfw06.run(cell, np.random.default_rng(0))["t_grad"] for _ in range(options.repeats)]
        )
        ratio = t_grad * leapfrogs / cpu
        yield {name: cell[name] for name in FACTORS} | {
            "leapfrogs": int(leapfrogs),
            "nuts_us": 1e6 * cpu / leapfrogs,
            "e1_us": 1e6 * t_grad,
            "ratio": ratio,
            "met": "yes" if abs(ratio - 1) <= AGREEMENT else "NO",
        }


def main() -> None:
    parts = {part.__name__: part for part in (gradients, fits, agreement)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--multinma", action="store_true", help="time the installed multinma too")
    parser.add_argument("--repeats", type=int, default=3, help="measurements a cell (default: 3)")
    parser.add_argument("--seconds", type=float, default=0.3, help="CPU a gradient timing (default: 0.3)")
    parser.add_argument("--where", help="only these cells, such as 'Q == 32 and S == 4'")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()!r}")

    print(f"{processor_model()}, CmdStan {sfw06.prepare()['cmdstan']}")
    for name in options.parts or parts:
        print(f"\n{parts[name].__doc__}", flush=True)
        print(pd.DataFrame(parts[name](options)).to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
