"""Loading and running a study that is written in Python."""
