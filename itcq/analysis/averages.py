"""A measure averaged over cells, for pooled checks and for tables alike."""

import math
from collections.abc import Sequence

from itcq.stats import Estimate


def average(cells: Sequence[Estimate]) -> Estimate:
    """The mean of independent cells, which count equally. One that is missing leaves the mean missing."""
    estimates, mcses, counts = zip(*cells, strict=True)
    df = sum(counts) - len(cells)
    mean, mcse = sum(estimates) / len(cells), math.hypot(*mcses) / len(cells)
    return Estimate(mean, mcse, sum(counts), df=df if df > 0 else None)
