"""How well a score tells the reps where something is true from the others."""

import numpy as np
from numpy.typing import ArrayLike

from .estimate import Estimate, Floats, complete, result


def auroc(score: ArrayLike, outcome: ArrayLike) -> Estimate:
    """The area under the ROC curve: the chance that a rep with a true outcome outscores one with a false.

    A tie counts a half. The MCSE is DeLong's, which needs two reps of each kind.
    """
    keep, (scores, outcomes) = complete(score, outcome)
    if keep.ndim != 1:
        raise ValueError(f"auroc() takes one sample, but was given an array of shape {keep.shape}")
    scores, outcomes = scores[keep], outcomes[keep]
    if (other := outcomes[(outcomes != 0) & (outcomes != 1)]).size:
        raise ValueError(
            f"auroc(score, outcome) takes booleans, or 0 and 1, as the outcome, but was given {other[0]}"
        )
    cases, controls = np.sort(scores[outcomes == 1]), np.sort(scores[outcomes == 0])
    fewest = min(len(cases), len(controls))
    if not fewest:
        return result(np.nan, np.nan, keep)
    placements = _share_below(cases, controls), _share_below(controls, cases)
    variance = sum(each.var(ddof=1) / len(each) for each in placements) if fewest > 1 else np.nan
    area = result(placements[0].mean(), np.sqrt(variance), keep)
    return area._replace(df=fewest - 1)  # The rarer kind of rep limits how well the MCSE is known.


def _share_below(scores: Floats, others: Floats) -> Floats:
    """The share of the sorted `others` that each score beats, with ties counting a half."""
    below, not_above = np.searchsorted(others, scores, "left"), np.searchsorted(others, scores, "right")
    return (below + not_above) / (2 * len(others))
