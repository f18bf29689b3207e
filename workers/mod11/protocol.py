"""The study's account of itself, which the report prints."""

from itcq import Protocol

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
        "J = 6 or 12 studies each report a log odds ratio, with a standard error s from U(0.1, 0.3) and a "
        "covariate mean x from U(0, 1). A study's true contrast is −0.3 + 0.4 x + φ, where φ is a cluster "
        "centre plus N(0, 0.05²). Heterogeneity 'one' has the single centre 0; 'small' and 'large' have the "
        "equally likely centres −D, 0 and D, with D = 0.3 and 0.9. One study, or half of them, has "
        "individual patient data (IPD), and so also reports the interaction 0.4 with standard error 2 s."
    ),
    estimands=(
        "The contrast in a target population whose covariate mean, 1.5, lies beyond every study's: 0.3 + φ, "
        "with φ drawn as for a study. The mean of that contrast, 0.3, is reported too, but decides nothing."
    ),
    methods=(
        "Every model writes a study's contrast as β x + φ, with N(0, 1) priors on β and on the centre μ of "
        "φ. re: φ is N(μ, τ²), τ is half-normal(0.5), and the posterior is exact on 401 values of τ from 0 "
        "to 2.5. t: φ is μ + τ t₄, with the same priors. dp: φ is N(ψ, ω²) around its cluster's centre ψ, "
        "the centres come from a DP with concentration 1 and base N(μ, s₀²), s₀ is half-normal(0.5) and ω is "
        "half-normal(0.25). dp_low and dp_high have concentrations 0.3 and 3. re_tempered and dp_tempered "
        "raise the likelihood to the power 0.5, which doubles every sampling variance. The t and DP chains "
        "run for 3000 iterations and discard the first 1000."
    ),
    performance=(
        "Predictions are scored by their log density at the target's contrast, and by the coverage and "
        "width of the 95% interval. The gain is the DP's mean log score less that of random effects. R is "
        "the fall in the probability that two studies share a cluster as the concentration goes from 0.3 to "
        "3, divided by its fall under the prior: 0 if the data fix the partition, 1 if it moves with the "
        "prior. In the primary cell (small, J = 6, one IPD study) the claim is established by a gain of at "
        "least 0.05 and over 2 MCSE, predictive coverage of 0.93 to 0.97, and R ≤ 0.5. It is refuted if the "
        "gain fails and R ≥ 0.5. Tempering is material if it moves the random-effects estimate by a median "
        "of 0.1 SD or more at every level of heterogeneity, with 6 studies of which half have IPD. The t "
        "model is recommended if, in the primary cell, it scores at most 0.05 below the DP and has that "
        "coverage. The null control (one, J = 12, half) needs the DP and random effects within 0.05 of each "
        "other, both with that coverage. The positive control (large, J = 12, half) needs R ≤ 0.5 and a "
        "gain of at least 0.05. In a flat Gaussian model, tempering must keep the mean and double the "
        "variance."
    ),
)

DEPARTURES = (
    "Random numbers come from NumPy, not R, so the data sets differ from those of the protocol's own code.",
    "The samplers target the registered models and run for the registered length, but integrate the Gaussian "
    "parameters out when they update the scales, and then draw them as a block. With six studies, the DP "
    "sampler also proposes a whole new partition in each iteration after the burn-in.",
    "Predictive intervals and log scores average the exact predictive distribution given each draw, instead "
    "of counting simulated predictions.",
    "The DP's se includes the uncertainty of the mixture's weights. The SD without it is kept as "
    "se_conditional.",
    "The comparator's rule is one-sided: the t model also wins if it beats the DP by more than 0.05.",
    "The protocol does not define a near miss. Here it is an estimate within 2 MCSE of its threshold.",
    "Not a departure, but the protocol chose to define R on co-clustering after a trial run, in which the "
    "same ratio on the number of clusters was 0.82 to 0.97 in every cell.",
)
