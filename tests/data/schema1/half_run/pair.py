"""A study that itcq 0.1.0 ran halfway for the dumps here, and to its end for pair.csv and performance.json.

Editing it would change its hash.
"""

import numpy as np

from itcq import Study, compare, grid

JITTER = np.random.default_rng(3)


def generate(cell, rng):
    return rng.normal(size=cell["n"]) + np.random.random() / 100


def mean(data, cell, rng):
    kind = "high" if data[0] > 0 else "low"
    return {
        "estimate": data.mean(),
        "se": data.std() / len(data) ** 0.5,
        "df": 2,
        "truth": 0,
        "estimand": kind,
    }


def median(data, cell, rng):
    return {"estimate": np.median(data) + rng.normal() + JITTER.normal(), "truth": 0}


study = Study("pair", grid(n=[5, 20]), 10, 3, compare(generate, {"mean": mean, "median": median}))
