"""The tasks that itcq and its peers in Python all run."""

import time
import warnings

NAMES = [f"x{number}" for number in range(200)]


def generate(cell, rng):
    return rng.normal(cell["n"], 1, 30)


def method(data, cell, rng):
    return {"estimate": data.mean(), "truth": 0.0}


def mean(cell, rng):
    return method(generate(cell, rng), cell, rng)


def computing(seconds):
    """A task or a method that computes for this long."""

    def compute(*arguments):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            pass
        return {"estimate": arguments[-1].random()}

    return compute


def ten_milliseconds(cell, rng):
    return computing(0.01)(cell, rng)


def five_rows(cell, rng):
    draws = enumerate(rng.normal(size=5).tolist())
    return [{"method": f"m{number}", "estimate": draw, "se": 1.0, "truth": 0.0} for number, draw in draws]


def wide(cell, rng):
    return dict(zip(NAMES, rng.random(len(NAMES)).tolist(), strict=True))


def five_estimands(data, cell, rng):
    return [{"estimand": name, "estimate": value} for name, value in zip("abcde", data[:5], strict=True)]


def sometimes_failing(cell, rng):
    if rng.random() < 0.1:
        raise ValueError("The fit did not converge.")
    return mean(cell, rng)


def warning(cell, rng):
    warnings.warn("The fit is singular.", stacklevel=1)
    return mean(cell, rng)
