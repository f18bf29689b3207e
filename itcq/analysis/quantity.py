"""A measure or a metric's mean that a reader asked to see, with what is known about its ideal value."""

from collections.abc import Sequence
from dataclasses import dataclass

from itcq.analysis.checks.quantities import Quantities
from itcq.analysis.groups import Summary
from itcq.errors import ItcqError
from itcq.stats.names import PROPORTIONS

_TITLES = {
    "bias": "Bias",
    "empirical_se": "Empirical SE",
    "mse": "MSE",
    "model_se": "Model SE",
    "relative_error": "Error in model SE (%)",
    "coverage": "Coverage",
    "bias_eliminated_coverage": "Bias-eliminated coverage",
    "power": "Power",
    "relative_precision": "Gain in precision (%)",
}
_MEANS = ("bias", "mse", "coverage", "power")


@dataclass(frozen=True)
class Quantity:
    """`target` is what a correct method has. `best` is that, or else a bound that no method reaches."""

    name: str
    title: str
    summary: Summary
    target: float | None = None
    best: float | None = None
    is_share: bool = False
    is_mean: bool = True  # The MCSE of any other measure holds only for many reps.


def chosen(quantities: Quantities, names: Sequence[str], level: float) -> list[Quantity]:
    """The quantities with these names. `level` is the nominal level of the study's intervals."""
    targets = {"bias": 0.0, "relative_error": 0.0, "coverage": level, "bias_eliminated_coverage": level}
    bests = targets | {"empirical_se": 0.0, "mse": 0.0}
    found = []
    for name in dict.fromkeys(names):
        for mistake in quantities.mistakes_in_name(name):
            raise ItcqError(f"--measures {mistake}")
        summary, _ = quantities.summary(name, None, None)
        if quantities.is_column(name):
            title = _TITLES.get(name, name)
            found.append(
                Quantity(
                    name,
                    title,
                    summary,
                    targets.get(name),
                    bests.get(name),
                    name in PROPORTIONS,
                    name in _MEANS,
                )
            )
        else:
            found.append(Quantity(name, name, summary))
    return found
