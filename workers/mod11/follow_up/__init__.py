"""The parts of the study `mod11-extended`. The registered study imports none of them."""
