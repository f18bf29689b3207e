"""Numbers as a reader should see them: with no more digits than their Monte Carlo error supports."""

import math
from collections.abc import Iterable, Sequence
from statistics import median_low

from itcq.study.findings import places_apart, rounded

MISSING = "–"


def places_for(mcse: float) -> int | None:
    """The decimal places that show an MCSE to one significant digit, or two if it starts with 1 or 2."""
    if not 0 < mcse < math.inf:
        return None
    mantissa, exponent = f"{mcse:.1e}".split("e")
    digits = 2 if float(mantissa) < 3 else 1
    return digits - 1 - int(exponent)


def fixed(value: float, places: int) -> str:
    """`value` rounded to `places` decimals, with an exponent where the zeros could not be counted."""
    if not math.isfinite(value):
        return significant(value)
    value = rounded(value, places)
    if value and (abs(value) >= 1e9 or (places > 7 and abs(value) < 1e-3)):
        return f"{value:.{min(16, max(0, places + math.floor(math.log10(abs(value)))))}e}"
    return f"{value:z.{max(places, 0) if value or places <= 7 else 0}f}"


def significant(value: float, digits: int = 3, *, zeros: bool = False) -> str:
    """A number that has no MCSE, to `digits` significant digits, or to the unit if that is finer."""
    if math.isnan(value):
        return MISSING
    if 10**digits <= abs(round(value, 0)) < 1e9:
        return f"{value:.0f}"
    return format(value, f"z#.{digits}g" if zeros else f"z.{digits}g").removesuffix(".")


def with_mcse(estimate: float, mcse: float, places: int | None = None) -> str:
    """'0.041 (0.008)'."""
    if math.isnan(estimate):
        return MISSING
    mcse = _denoised(estimate, mcse)
    places = places_for(mcse) if places is None else places
    if places is None or not math.isfinite(mcse):
        return f"{significant(estimate, 6 if mcse == 0 else 3)} ({significant(mcse)})"
    return f"{fixed(estimate, places)} ({fixed(mcse, places)})"


def _denoised(estimate: float, mcse: float) -> float:
    """The spread of a constant comes out as a rounding error, which would ask for 17 digits."""
    return 0.0 if mcse < 1e-13 * abs(estimate) else mcse


def column_with_mcse(estimates: Sequence[float], mcses: Sequence[float]) -> list[str]:
    """A column of `with_mcse`, to the same decimals wherever that leaves an MCSE one or two digits."""
    pairs = [(estimate, _denoised(estimate, mcse)) for estimate, mcse in zip(estimates, mcses, strict=True)]
    own = [places_for(mcse) for _, mcse in pairs]
    known = [places for places in own if places is not None]
    if not known:
        return [with_mcse(*pair) for pair in pairs]
    usual = median_low(known)

    def choose(estimate: float, mcse: float, places: int | None) -> int | None:
        if places is None:
            return usual if math.isclose(round(estimate, usual), estimate) else None
        return usual if abs(places - usual) <= 1 and 0.95 <= mcse * 10.0**usual < 99.5 else places

    return [with_mcse(*pair, choose(*pair, places)) for pair, places in zip(pairs, own, strict=True)]


def places_against(estimate: float, mcse: float, thresholds: Iterable[float]) -> int:
    """Places enough for the MCSE, and to keep the estimate on its own side of every threshold.

    Otherwise 0.0496 would read '0.050, rule >= 0.05, not met'.
    """
    places = places_for(_denoised(estimate, mcse))
    if places is None:
        places = 3 - math.floor(math.log10(abs(estimate))) if 0 < abs(estimate) < math.inf else 0
    return places_apart(estimate, thresholds, places)


def as_typed(value: object) -> str:
    """A factor's level, in full."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return MISSING
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def column_text(values: Sequence[object]) -> list[str]:
    """A column with no MCSEs: fractions to three significant digits, and all else as typed."""
    fractions = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    whole = all(value.is_integer() for value in fractions)

    def text(value: float) -> str:
        # For a ratio or an R-hat, the digits after the 1 are the whole story.
        return significant(value, 4 if 1 <= value < 2 else 3, zeros=not whole)

    return [text(value) if isinstance(value, float) else as_typed(value) for value in values]


def elide(text: str, length: int = 40) -> str:
    """`text`, cut to `length`."""
    return text if len(text) <= length else text[: length - 1] + "…"


def duration(seconds: float) -> str:
    """'4.2 s', '12 min', '3.5 h'."""
    unit, size = ("h", 3600) if seconds >= 5400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{significant(seconds / size, 2)} {unit}"


def count(n: int, noun: str) -> str:
    """'1 task', '4,800 tasks'."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(items: Sequence[str], most: int = 8, separator: str = "; ") -> str:
    """The first few items, and how many more there are."""
    rest = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])
