"""The parts of sfw06-extended."""
