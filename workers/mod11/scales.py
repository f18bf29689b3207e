"""The half-normal priors of the scale parameters, and the samplers' proposals for them.

A few studies say little about a scale, so an independent draw from near its prior is accepted often and mixes
faster than a random walk. The proposal is a little wider than the prior, or chains would stick in the tail.
"""

BETWEEN_SD = 0.5  # For tau, and for the spread s0 of the DP's cluster centres.
WITHIN_SD = 0.25  # For the spread omega within a DP cluster.
WIDENING = 1.2


def propose(prior_sd: float, normal: float) -> float:
    """Turn a standard normal draw into a proposed scale."""
    return WIDENING * prior_sd * abs(normal)


def log_weight(prior_sd: float, scale: float) -> float:
    """Return the log of the prior's density over the proposal's, up to a constant."""
    z = scale / prior_sd
    return -0.5 * z * z * (1 - 1 / (WIDENING * WIDENING))
