# Writes rsimsum.csv: what rsimsum gives for the rows that test_rsimsum.py makes. From this folder:
#   python test_rsimsum.py | Rscript rsimsum.R
rows <- read.csv(file("stdin"))

summarise <- function(intervals, level, ...) {
  fit <- rsimsum::simsum(
    rows, estvarname = "estimate", se = "se", true = 0.4, methodvar = "method", ref = "a", by = "n",
    control = list(level = level), ...
  )
  found <- rsimsum::tidy(fit)
  data.frame(intervals, level, found[!is.na(found$mcse), c("n", "method", "stat", "est", "mcse")])
}

output <- rbind(
  summarise("normal", 0.95),
  summarise("normal", 0.8),
  summarise("t", 0.9, df = "dof"),
  summarise("own", 0.95, ci.limits = c("from", "to"))
)
con <- file("rsimsum.csv", "w")
writeLines(sprintf("# rsimsum %s, %s", packageVersion("rsimsum"), R.version.string), con)
write.csv(output, con, row.names = FALSE, quote = FALSE)
close(con)
