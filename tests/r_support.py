"""Loading and running a study in R, in the test's own process."""

import math
import textwrap
from contextlib import contextmanager

from itcq.runtime.loading import load
from itcq.study.parts import Task


def write_study(folder, top="", **elements):
    """Write sim.R. Each keyword is an element of `study`, as R code, and None leaves it out."""
    elements = {"name": "'sim'", "seed": 1, "repeats": 3, "cells": "data.frame(n = c(5, 9))"} | elements
    listed = ",\n".join(f"  {name} = {code}" for name, code in elements.items() if code is not None)
    path = folder / "sim.R"
    path.write_text(f"{textwrap.dedent(top)}\nstudy <- list(\n{listed}\n)\n")
    return path


@contextmanager
def prepared(path, **options):
    with load(str(path), **{"pilot": False} | options) as runtime:
        runtime.prepare()
        yield runtime


def tasks_of(runtime, *, pilot=False):
    repeats = runtime.study.design(pilot=pilot).repeats
    return [Task(key, rep) for key, count in repeats.items() for rep in range(1, count + 1)]


def run(runtime, tasks=None, cell_data=None):
    """The parts of these tasks, or of all."""
    return list(runtime.run_batch(tasks or tasks_of(runtime), cell_data or {}, math.inf))


def rows(parts, method=...):
    """The metrics of each result, or else its error."""
    results = [result for part in parts for result in part.results if method in (..., result.method)]
    return [result.error or result.metrics for result in results]
