"""The follow-up's account of itself, which the report prints."""

from itcq import Protocol

from ..data import mean_contrast
from ..design import CONCENTRATION
from ..protocol import DATA, MODEL_LIMITS, MODELS, SCORES, signed
from .claims import CLEAR, FALSE_WINNER, SEARCHED
from .design import LARGE, SMALL, TARGETS, TEMPERED_RATES, at_rate

_TARGETS = " and ".join(
    f"'{name}' has covariate mean {x} and contrast {signed(mean_contrast(x))} + φ"
    for name, x in TARGETS.items()
)
_TEMPERED = "; ".join(f"{at_rate('re', eta)} and {at_rate('dp', eta)} to {eta}" for eta in TEMPERED_RATES)

PROTOCOL = Protocol(
    title="MOD-11 extended, itcq's own follow-up: does the mixture earn its place anywhere?",
    aims=(
        "To learn whether there is any cell where a Dirichlet-process (DP) mixture over study populations "
        "earns its place against normal random effects, in the larger design that MOD-11's author cut for "
        "cost. This is itcq's own follow-up, not the author's registration. Its claims were written with "
        "mod11's results known, and before its own full run. It has its own seed, and cannot change mod11's "
        "verdict."
    ),
    design=(
        f"{DATA} The equally likely centres are 0 alone; −D and D; or −D, 0 and D, with D = {SMALL} or "
        f"{LARGE}. So two clusters lie twice as far apart as neighbours among three.\n\n"
        f"These limits of the author's protocol remain:\n\n{MODEL_LIMITS}\n"
        f"- Tempered fits have concentration {CONCENTRATION['dp']:g} only, so R is known only untempered."
    ),
    estimands=(
        f"A target population's own contrast, within the studies' range and beyond it: {_TARGETS}. The two "
        "share one φ, drawn as for a study, and one fit predicts both. The general measures of bias and "
        "coverage are of each target's mean contrast, without φ, and decide nothing."
    ),
    methods=(
        f"{MODELS} The tempered fits raise the likelihood to a power: {_TEMPERED}. The samplers are mod11's."
    ),
    performance=(
        f"{SCORES} The metric scaled_co_clustering is that probability over the prior's fall, so R is its "
        "difference between dp_low and dp_high. The metric covered is predictive coverage.\n\n"
        "Gain, coverage and R must meet mod11's thresholds in the same cell and for the same target. Among "
        f"{SEARCHED} of those, one could win by chance. So in a claim 'clearly' means by {CLEAR} MCSE, which "
        f"holds the chance of a false winner on gain, R or recovery to {FALSE_WINNER:.1%} (Bonferroni). The "
        "band for coverage is too narrow for such a margin, so coverage can still be met, or missed, by "
        "chance. The null and positive controls are mod11's, unchanged, for both targets.\n\n"
        "Recovery of the true partition is scored by Rand's index: the posterior mean share of pairs of "
        "studies that are rightly together or rightly apart. Its baselines are the prior alone, and chance, "
        "which is the same draws with the studies shuffled. The adjusted index is 0 at chance and 1 at the "
        "truth. It has a value only in the reps that are split, whose studies come from more than one centre."
    ),
)
