"""The study that made database.sql. Editing it would change its hash."""

import warnings

from itcq import Check, Finding, Study, grid, stats


def run(cell, rng):
    x = rng.random()
    if cell["arm"] == "broken":
        raise ArithmeticError("no convergence")
    warnings.warn("careful", stacklevel=1)
    return [{"method": "a", "x": x, "count": 2**62 + 1}, {"method": "b", "x": 1, "note": "é'漢", "ok": True}]


def decide(results):
    check = Check("x", stats.mean(results.x[results.method == "a"]), above=0, where={"arm": "sound"})
    return [Finding("primary", "positive", "The mean is positive.", [check])]


study = Study("released", grid(arm=["sound", "broken"], sd=0.5), 3, 7, run, decide=decide)
