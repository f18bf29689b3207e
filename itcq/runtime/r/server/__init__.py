"""The R code that answers requests inside an R process. It starts in profile.R."""
