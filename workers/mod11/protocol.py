"""The study's account of itself, which the report prints. The follow-up shares some passages."""

from collections.abc import Mapping
from typing import Any

from itcq import Protocol

from .data import (
    COVARIATE_RANGE,
    INTERACTION,
    INTERCEPT,
    IPD_SE_RATIO,
    MEAN_CONTRAST,
    SE_RANGE,
    SEPARATION,
    TARGET_COVARIATE,
    WITHIN_CLUSTER_SD,
)
from .design import (
    BURN_IN,
    CONCENTRATION,
    COVERAGE,
    FEW_STUDIES,
    GAIN,
    GAIN_MCSES,
    ITERATIONS,
    NULL_CONTROL,
    POSITIVE_CONTROL,
    PRIMARY,
    PRIOR_DEPENDENCE,
    REPEATS,
    SHIFT,
    STUDIES,
    T_DF,
    TEMPERED,
    TEMPERING,
)
from .gaussian import PRIOR_PRECISION
from .measures import HIGH, LOW
from .random_effects import TAU_GRID
from .scales import BETWEEN_SD, WITHIN_SD


def signed(number: float) -> str:
    """Return a number for a sentence, with a real minus sign."""
    return f"{number:g}".replace("-", "−")


def _cell(cell: Mapping[str, Any]) -> str:
    return "({heterogeneity}, J = {J}, {ipd} with IPD)".format_map(cell)


DATA = (
    f"J = {' or '.join(map(str, STUDIES))} studies each report a log odds ratio, with a standard error s "
    f"from U{SE_RANGE} and a covariate mean x from U{COVARIATE_RANGE}. A study's true contrast is "
    f"{signed(INTERCEPT)} + {INTERACTION} x + φ, where φ is a cluster centre plus "
    f"N(0, {WITHIN_CLUSTER_SD}²). One study, or half of them, has individual patient data (IPD), and so also "
    f"reports the interaction {INTERACTION} with standard error {IPD_SE_RATIO} s."
)
MODELS = (
    f"Every model writes a study's contrast as β x + φ, with N(0, {1 / PRIOR_PRECISION:g}) priors on β and "
    f"on the centre μ of φ. re: φ is N(μ, τ²), τ is half-normal({BETWEEN_SD}), and the posterior is exact on "
    f"{len(TAU_GRID)} values of τ from {TAU_GRID[0]:g} to {TAU_GRID[-1]:g}. t: φ is μ + τ t, on {T_DF} "
    "degrees of freedom, with the same priors. dp: φ is N(ψ, ω²) around its cluster's centre ψ, the centres "
    f"come from a DP with concentration {CONCENTRATION['dp']:g} and base N(μ, s₀²), s₀ is "
    f"half-normal({BETWEEN_SD}) and ω is half-normal({WITHIN_SD}). dp_low and dp_high have concentrations "
    f"{LOW:g} and {HIGH:g}. The t and DP chains run for {ITERATIONS} iterations and discard the first "
    f"{BURN_IN}."
)
SCORES = (
    "Predictions are scored by their log density at the target's contrast, and by the coverage and width of "
    "the 95% interval. The gain is the DP's mean log score less that of random effects. R is the fall in the "
    f"probability that two studies share a cluster as the concentration goes from {LOW:g} to {HIGH:g}, "
    "divided by its fall under the prior: 0 if the data fix the partition, 1 if it moves with the prior."
)
MODEL_LIMITS = """\
- Each study is a Gaussian summary, analysed in a second stage, in place of ML-NMR with its integration over
  aggregate data. So no integral is tempered, and what tempering does to the balance of IPD and aggregate
  data shows only in the IPD's share of the interaction's precision.
- The DP's base measure is normal, not the regularized horseshoe of Disher et al.
- The chains are Gibbs samplers of a fixed length, and no fit has convergence diagnostics. Stan is not used:
  the author had no DP package, and a stick-breaking model in Stan mixes poorly over labels.
- Prior dependence is R, not the prior-free precision of the author's problem CMP-14."""

# The figures from the author's trial runs are quoted from the protocol. They are no part of the design.
_LIMITS = f"""\
The protocol's section 4 lists where its author cut or changed a larger design, before any registered run.
These limits are the author's. itcq's own departures are at the end of this report.

{MODEL_LIMITS}
- The same ratio on the number of clusters is reported, but no rule uses it: a DP's posterior for that number
  is inconsistent (Miller and Harrison), and splits true clusters at a high concentration. The author chose so
  after a trial run, in which that ratio was 0.82 to 0.97 in every cell, even with well-separated clusters.
- The positive control's R ≤ {PRIOR_DEPENDENCE} was fixed before a trial of co-clustering, whose one rep in
  that cell gave 0.49. So the control can fail. That would mean that the mixture has no regime in this design,
  and the separation is not to be widened to mend it.
- There are one or three clusters, never two; one target, which overlaps the studies poorly; the learning
  rates 1 and {TEMPERED} alone, with tempered fits only at concentration {CONCENTRATION["dp"]:g}; and
  {REPEATS} reps, where the larger design had 1000. itcq's own follow-up, mod11-extended, restores most of
  these."""

PROTOCOL = Protocol(
    title="MOD-11: a mixture over study populations, and what tempering moves",
    aims=(
        "To learn whether a Dirichlet-process (DP) mixture predicts a treatment contrast in a new population "
        "better than normal random effects when the study populations fall into clusters, or whether, with "
        "the few studies of an indirect comparison, its clusters only echo its concentration parameter. Also "
        "to learn whether tempering the likelihood moves the estimate by enough to matter, or only widens "
        "it."
    ),
    design=(
        f"{DATA} Heterogeneity 'one' has the single centre 0; 'small' and 'large' have the equally likely "
        f"centres −D, 0 and D, with D = {SEPARATION['small']} and {SEPARATION['large']}.\n\n{_LIMITS}"
    ),
    estimands=(
        f"The contrast in a target population whose covariate mean, {TARGET_COVARIATE}, lies beyond every "
        f"study's: {MEAN_CONTRAST} + φ, with φ drawn as for a study. The mean of that contrast, "
        f"{MEAN_CONTRAST}, is reported too, but decides nothing."
    ),
    methods=(
        f"{MODELS} re_tempered and dp_tempered raise the likelihood to the power {TEMPERED}, which "
        f"multiplies every sampling variance by {1 / TEMPERED:g}."
    ),
    performance=(
        f"{SCORES}\n\nIn the primary cell {_cell(PRIMARY)} the claim is established by a gain of at least "
        f"{GAIN} and over {GAIN_MCSES} MCSE, predictive coverage of {COVERAGE[0]} to {COVERAGE[1]}, and R ≤ "
        f"{PRIOR_DEPENDENCE}. It is refuted if the gain fails and R ≥ {PRIOR_DEPENDENCE}. Tempering is "
        f"material if it moves the random-effects estimate by a median of {SHIFT} SD or more at every level "
        f"of heterogeneity, with {TEMPERING[0]['J']} studies of which {TEMPERING[0]['ipd']} have IPD. The t "
        f"model is recommended if, in the primary cell, it scores at most {GAIN} below the DP and has that "
        f"coverage. The null control {_cell(NULL_CONTROL)} needs the DP and random effects within {GAIN} of "
        f"each other, both with that coverage. The positive control {_cell(POSITIVE_CONTROL)} needs R ≤ "
        f"{PRIOR_DEPENDENCE} and a gain of at least {GAIN}. In a flat Gaussian model, tempering must keep "
        f"the mean and multiply the variance by {1 / TEMPERED:g}."
    ),
)

DEPARTURES = (
    "Random numbers come from NumPy, not R, so the data sets differ from those of the protocol's own code.",
    "The samplers target the registered models and run for the registered length, but integrate the Gaussian "
    f"parameters out when they update the scales, and then draw them as a block. With {FEW_STUDIES} studies, "
    "the DP sampler also proposes a whole new partition in each iteration after the burn-in.",
    "Predictive intervals and log scores average the exact predictive distribution given each draw, instead "
    "of counting simulated predictions.",
    "The DP's se includes the uncertainty of the mixture's weights. The SD without it is kept as "
    "se_conditional.",
    f"The comparator's rule is one-sided: the t model also wins if it beats the DP by more than {GAIN}.",
    "The protocol does not define a near miss. Here it is an estimate within 2 MCSE of its threshold.",
)
