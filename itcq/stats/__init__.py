"""Statistics over reps, each returning its estimate, Monte Carlo standard error and n together.

Missing values (NaN, None, NA) are left out, and `n` counts the rest. Infinite values are kept, and show
in the result. Too little data gives NaN, without a warning. Every function of arrays but `median` and
`auroc` also takes a stack of samples, one in each row, and then returns arrays.
"""

from .ademp import (
    bias,
    bias_eliminated_coverage,
    coverage,
    empirical_se,
    interval,
    model_se,
    mse,
    power,
    relative_bias,
    relative_error,
    relative_precision,
    rmse,
)
from .discrimination import auroc
from .estimate import Estimate
from .pairs import paired, paired_difference
from .resampling import bootstrap
from .summaries import mean, median, proportion

__all__ = [
    "Estimate",
    "auroc",
    "bias",
    "bias_eliminated_coverage",
    "bootstrap",
    "coverage",
    "empirical_se",
    "interval",
    "mean",
    "median",
    "model_se",
    "mse",
    "paired",
    "paired_difference",
    "power",
    "proportion",
    "relative_bias",
    "relative_error",
    "relative_precision",
    "rmse",
]
