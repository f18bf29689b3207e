"""Loading and running the R code of a study."""
