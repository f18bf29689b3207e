"""The names that mean something to itcq: of the performance measures, and of the metrics that they read."""

MEASURES = (
    "bias",
    "empirical_se",
    "mse",
    "model_se",
    "relative_error",
    "coverage",
    "bias_eliminated_coverage",
    "power",
    "relative_precision",
)

# The measures that are shares of the reps.
PROPORTIONS = ("coverage", "bias_eliminated_coverage", "power")

# Each input of the measures, and the metrics that can give it: itcq's own name first, then broom's.
INPUTS = {
    "estimate": ("estimate",),
    "truth": ("truth",),
    "truth_mcse": ("truth_mcse",),
    "se": ("se", "std.error"),
    "df": ("df",),
    "lower": ("lower", "conf.low"),
    "upper": ("upper", "conf.high"),
    "p_value": ("p_value", "p.value"),
    "null": ("null",),
}

_FIRST_EDITION_INPUTS = ("estimate", "truth", "se", "lower", "upper")


def input_metrics(edition: int) -> list[str]:
    """Every metric that the measures read, in a study of this edition."""
    if edition == 1:
        return list(_FIRST_EDITION_INPUTS)
    return [metric for metrics in INPUTS.values() for metric in metrics]
