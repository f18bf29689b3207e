"""The registered design, and the cells that the decision rules name."""

from itcq import grid

SEED = 20261111
REPEATS = 400
HETEROGENEITY = ("one", "small", "large")
CELLS = grid(heterogeneity=HETEROGENEITY, J=[6, 12], ipd=["one", "half"])

TEMPERED = 0.5  # The learning rate eta of the tempered fits.
CONCENTRATION = {"dp_low": 0.3, "dp": 1.0, "dp_high": 3.0}

PRIMARY = {"heterogeneity": "small", "J": 6, "ipd": "one"}
NULL_CONTROL = {"heterogeneity": "one", "J": 12, "ipd": "half"}
POSITIVE_CONTROL = {"heterogeneity": "large", "J": 12, "ipd": "half"}
TEMPERING = [{"heterogeneity": level, "J": 6, "ipd": "half"} for level in HETEROGENEITY]
