"""The registered design, the thresholds of the decision rules, and the cells that those name."""

from itcq import grid

SEED = 20261111
REPEATS = 400
HETEROGENEITY = ("one", "small", "large")
STUDIES = (6, 12)
IPD_SHARES = ("one", "half")
CELLS = grid(heterogeneity=HETEROGENEITY, J=STUDIES, ipd=IPD_SHARES)

TEMPERED = 0.5  # The learning rate eta of the tempered fits.
CONCENTRATION = {"dp_low": 0.3, "dp": 1.0, "dp_high": 3.0}
T_DF = 4
ITERATIONS = 3000
BURN_IN = 1000
# Six studies may be one wide cluster or several tight ones, and a Gibbs sweep passes slowly between the two.
# Proposing whole partitions cuts the DP's error in the log score there by 40%. With twelve studies it costs
# too much for what it gains.
FEW_STUDIES = 6

GAIN = 0.05
GAIN_MCSES = 2  # How far above zero an established gain must also lie.
COVERAGE = (0.93, 0.97)
PRIOR_DEPENDENCE = 0.5
SHIFT = 0.1

PRIMARY = {"heterogeneity": "small", "J": 6, "ipd": "one"}
NULL_CONTROL = {"heterogeneity": "one", "J": 12, "ipd": "half"}
POSITIVE_CONTROL = {"heterogeneity": "large", "J": 12, "ipd": "half"}
TEMPERING = [{"heterogeneity": level, "J": 6, "ipd": "half"} for level in HETEROGENEITY]
