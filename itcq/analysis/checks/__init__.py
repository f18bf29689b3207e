"""From a check and the results to its evidence, and from that to the outcome of a finding."""
