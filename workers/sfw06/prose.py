"""The networks and the models in words, with their numbers taken from the code."""

import re
from collections.abc import Sequence

from . import data, design


def listed(levels: Sequence[object]) -> str:
    """Such as '4, 16 or 25'."""
    return f"{', '.join(map(str, levels[:-1]))} or {levels[-1]}"


def with_minus(text: str) -> str:
    """The text with a true minus sign before each negative number."""
    return re.sub(r"-(?=\d)", "−", text)


def describe_network() -> str:
    """How a network is simulated, with a binary or a survival outcome."""
    effects = " or ".join(f"{data.EFFECT[arm]} + {data.INTERACTION[arm]} x1 on {arm}" for arm in "AB")
    (lowest, highest), (earliest, latest) = data.MEAN_RANGE, data.CENSORING
    return with_minus(
        "Each task simulates a network: one study of P against A with individual data and "
        f"{data.INDIVIDUAL_ARM_SIZE} people an arm, and S studies of P against B with "
        f"{data.AGGREGATE_ARM_SIZE} an arm that report only summaries of their covariates. The p covariates "
        "are independent normals with unit variance, whose mean is zero in the first study and spaced evenly "
        f"from {lowest:g} to {highest:g} over the others. The linear predictor is {data.INTERCEPT} plus "
        f"{data.SLOPE} times their sum, plus {effects}. Outcomes are binary with a logit link, or Weibull "
        f"times of shape {data.WEIBULL_SHAPE} censored uniformly between {earliest:g} and {latest:g}."
    )


def describe_methods(timing_seconds: float) -> str:
    """The model, and how E1 and E2 measure it."""
    acceptance = " and ".join(f"{rate} for {kind} effects" for kind, rate in design.TARGET_ACCEPTANCE.items())
    return (
        "The regression has all p covariates, and x1 modifies each treatment's effect. Survival has "
        f"proportional hazards and a cubic M-spline baseline for each study, with {design.INTERNAL_KNOTS} "
        "internal knots. The points come from a Sobol' sequence. E1 repeats the gradient at one point near "
        f"the origin until it has used at least {timing_seconds:g} s of CPU. E2 runs {design.CHAINS} chains "
        f"of NUTS in turn, each with {design.WARMUP} warm-up and {design.DRAWS} kept draws, at a target "
        f"acceptance of {acceptance}."
    )
