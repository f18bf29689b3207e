cells <- expand.grid(n = 100, confounding = 0:9 / 10)

generate <- function(cell) {
  z <- rnorm(cell$n)
  x <- cell$confounding * z + rnorm(cell$n)
  data.frame(x = x, z = z, y = x + z + rnorm(cell$n))
}

fit <- function(formula, data) {
  slope <- summary(lm(formula, data))$coefficients["x", ]
  list(estimate = slope[[1]], se = slope[[2]])
}

formulas <- list(crude = y ~ x, adjusted = y ~ x + z, flexible = y ~ x + z + I(z^2))

methods <- lapply(formulas, function(formula) function(data, cell) fit(formula, data))

as_lists <- function(data) lapply(formulas, fit, data)

as_frame <- function(data) {
  fits <- as_lists(data)
  data.frame(method = names(fits), estimate = sapply(fits, `[[`, "estimate"), se = sapply(fits, `[[`, "se"))
}
