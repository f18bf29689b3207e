# Matching-adjusted indirect comparison (MAIC) of A with B, anchored on C: `itcq run maic.R`.

covariates <- 4
n_bc <- 600
effect <- c(C = 0, A = -0.8, B = -0.4)
slope <- c(C = 0.2, A = 0.5, B = 0.5) # The same for every covariate: each modifies the effects.

risk <- function(treatment, total) plogis(-0.5 + effect[[treatment]] + slope[[treatment]] * total)

trial <- function(treatment, n, shift) {
  x <- matrix(rnorm(n * covariates, shift), n)
  treated <- seq_len(n) %% 2 == 1
  p <- ifelse(treated, risk(treatment, rowSums(x)), risk("C", rowSums(x)))
  list(x = x, treated = treated, y = rbinom(n, 1, p))
}

# The marginal log odds ratio of A against B in the BC trial's population, by quadrature.
true_effect <- function(cell) {
  log_odds <- function(treatment) {
    integrand <- function(z) risk(treatment, covariates * cell$shift + sqrt(covariates) * z) * dnorm(z)
    qlogis(integrate(integrand, -Inf, Inf, rel.tol = 1e-8)$value)
  }
  list(truth = log_odds("A") - log_odds("B"))
}

# The weighted estimate for treatment against C, and its sandwich variance.
log_odds_ratio <- function(trial, weights) {
  log_odds <- function(arm) {
    y <- trial$y[arm]
    w <- weights[arm] / sum(weights[arm])
    if (all(y == y[1])) stop("Everyone in an arm has the same outcome.")
    p <- sum(w * y)
    list(estimate = qlogis(p), variance = sum((w * (y - p))^2) / (p * (1 - p))^2)
  }
  treated <- log_odds(trial$treated)
  control <- log_odds(!trial$treated)
  list(estimate = treated$estimate - control$estimate, variance = treated$variance + control$variance)
}

generate <- function(cell) {
  bc <- trial("B", n_bc, cell$shift)
  list(ac = trial("A", cell$n, 0), means = colMeans(bc$x), effect = log_odds_ratio(bc, rep(1, n_bc)))
}

anchored <- function(data, weights) {
  ac <- log_odds_ratio(data$ac, weights)
  list(
    estimate = ac$estimate - data$effect$estimate, se = sqrt(ac$variance + data$effect$variance),
    ess = sum(weights)^2 / sum(weights^2)
  )
}

bucher <- function(data, cell) anchored(data, rep(1, cell$n))

maic <- function(data, cell) {
  x <- sweep(data$ac$x, 2, data$means)
  weigh <- function(a) drop(exp(x %*% a))
  fit <- optim(
    numeric(covariates), function(a) sum(weigh(a)), function(a) colSums(weigh(a) * x),
    method = "BFGS", control = list(reltol = 1e-12)
  )
  weights <- weigh(fit$par)
  # No weights can reach means that lie outside the data, whatever the optimiser reports.
  if (!all(abs(colSums(weights * x)) < 1e-3 * sum(weights))) stop("The weights did not converge.")
  anchored(data, weights)
}

study <- list(
  name = "maic-r",
  cells = expand.grid(n = c(60, 400), shift = c(0.25, 0.75)), # The AC trial's size; the SDs between the populations.
  repeats = 500,
  seed = 2010,
  per_cell = true_effect,
  generate = generate,
  methods = list(bucher = bucher, maic = maic),
  reference = "bucher",
  claims = list(
    list(id = "coverage", text = "MAIC's intervals cover as they should at n = 400.", checks = list(
      list(id = "coverage", measure = "coverage", where = list(n = 400, method = "maic"), at_least = 0.93)
    ))
  )
)
