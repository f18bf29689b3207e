"""How well a posterior over partitions recovers the true one, by the pairs of studies that it gets right."""

import numpy as np

from ..data import Floats, Partitions
from ..measures import prior_co_clustering


def recovery(partitions: Partitions, centres: Floats, a: float) -> dict[str, float | None]:
    """Return the metrics of recovery for these draws, given the studies' true `centres`.

    `rand` is the posterior mean of Rand's index: the share of pairs that are rightly together or rightly
    apart. `rand_prior` is its mean under the prior at concentration `a`, and `rand_chance` its mean if the
    studies are shuffled in each draw. `adjusted_rand` rescales it to 0 for chance and 1 for the truth. Where
    all studies share one centre, shuffling changes nothing, so that index has no value.
    """
    first, second = np.triu_indices(len(centres), 1)
    by_study = np.ascontiguousarray(partitions.T)
    together = np.count_nonzero(by_study[first] == by_study[second], axis=1) / len(partitions)
    truly = centres[first] == centres[second]

    def agreement(probability: Floats | float) -> float:
        return float(np.where(truly, probability, 1 - probability).mean())

    rand, chance, is_split = agreement(together), agreement(together.mean()), not truly.all()
    return {
        "rand": rand,
        "rand_prior": agreement(prior_co_clustering(a)),
        "rand_chance": chance,
        "adjusted_rand": (rand - chance) / (1 - chance) if is_split and chance < 1 else None,
        "split": is_split,
        "true_clusters": len(np.unique(centres)),
    }
