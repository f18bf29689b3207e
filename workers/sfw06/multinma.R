# SFW-06's two experiments on multinma. The network and the settings come from multinma.py.
suppressPackageStartupMessages(library(multinma))
# Loaded now, so that a missing one blocks the study at once and loading is never timed.
loadNamespace("splines2")
loadNamespace("posterior")

user_cpu <- function() proc.time()[["user.self"]]

covariate_names <- function(cell) paste0("x", seq_len(cell$p))

# Q integration points for each aggregate arm, from independent normal margins.
build_network <- function(cell, data) {
  network <- if (cell$outcome == "binomial") {
    combine_network(
      set_ipd(data$people, study, trt, r = event),
      set_agd_arm(data$arms, study, trt, r = events, n = size),
      trt_ref = "P"
    )
  } else {
    combine_network(
      set_ipd(data$people, study, trt, Surv = Surv(time, event)),
      set_agd_surv(data$times, study, trt, Surv = Surv(time, event), covariates = data$arms),
      trt_ref = "P"
    )
  }
  margins <- sapply(covariate_names(cell), simplify = FALSE, function(x) {
    eval(bquote(distr(qnorm, mean = .(as.name(paste0(x, "_mean"))), sd = .(as.name(paste0(x, "_sd"))))))
  })
  do.call(add_integration, c(list(network, cor = diag(cell$p), cor_adjust = "none", n_int = cell$Q), margins))
}

# The priors are multinma's defaults, written out because it warns of each one left implicit.
fit_model <- function(cell, network, ...) {
  suppressMessages(nma(
    network,
    trt_effects = cell$effects,
    regression = if (cell$regression) reformulate(c(covariate_names(cell), "x1:.trt")),
    likelihood = if (cell$outcome == "mspline") "mspline",
    prior_intercept = normal(scale = 100),
    prior_trt = normal(scale = 10),
    prior_reg = normal(scale = 10),
    prior_het = half_normal(scale = 5),
    prior_aux = half_normal(scale = 1),
    int_check = FALSE,
    cores = 1,
    refresh = 0,
    ...
  ))
}

# E1: user CPU a gradient, at one point.
time_gradient <- function(cell, data, settings) {
  start <- user_cpu()
  network <- build_network(cell, data)
  # multinma 0.8.0 cannot set up a single chain.
  fit <- fit_model(cell, network, algorithm = "Fixed_param", chains = 2, iter = 1, warmup = 0, init = 0)
  model <- as.stanfit(fit)
  point <- rnorm(rstan::get_num_upars(model), sd = settings$point_sd)
  # The first gradient allocates Stan's memory, and set-up's garbage is not the gradients' to collect.
  stopifnot(all(is.finite(rstan::grad_log_prob(model, point))))
  gc()
  setup_cpu <- user_cpu() - start

  # In batches that grow, so that reading the clock is no part of the time.
  gradients <- 0
  spent <- 0
  start <- user_cpu()
  while (spent < settings$seconds) {
    batch <- gradients %/% 10 + 1
    for (i in seq_len(batch)) rstan::grad_log_prob(model, point)
    gradients <- gradients + batch
    spent <- user_cpu() - start
  }
  list(
    t_grad = spent / gradients, gradients = as.integer(gradients), n_parameters = length(point),
    setup_cpu = setup_cpu
  )
}

# B against A at raw x1, as draws by chains.
contrast_draws <- function(fit, x1) {
  draws <- as.array(fit, pars = c("d", "beta"))
  slope <- draws[, , "beta[.trtB:x1]"] - draws[, , "beta[.trtA:x1]"]
  draws[, , "d[B]"] - draws[, , "d[A]"] + (x1 - fit$xbar[["x1"]]) * slope
}

# E2: leapfrog steps and user CPU for each effective draw of the contrast.
sample_contrast <- function(cell, data, settings) {
  network <- build_network(cell, data)
  gc()
  start <- user_cpu()
  fit <- fit_model(
    cell, network,
    chains = settings$chains, warmup = settings$warmup, iter = settings$warmup + settings$draws,
    adapt_delta = settings$target_acceptance, control = list(max_treedepth = settings$max_treedepth)
  )
  fit_cpu <- user_cpu() - start

  steps <- function(...) do.call(rbind, rstan::get_sampler_params(as.stanfit(fit), ...))
  kept <- steps(inc_warmup = FALSE)
  contrast <- contrast_draws(fit, settings$target_x1)
  ess_bulk <- posterior::ess_bulk(contrast)
  list(
    G = sum(kept[, "n_leapfrog__"]) / ess_bulk,
    fit_cpu = fit_cpu,
    leapfrogs = as.integer(sum(steps(inc_warmup = TRUE)[, "n_leapfrog__"])),
    leapfrogs_sampling = as.integer(sum(kept[, "n_leapfrog__"])),
    ess_bulk = ess_bulk,
    ess_tail = posterior::ess_tail(contrast),
    rhat = posterior::rhat(contrast),
    divergence_rate = mean(kept[, "divergent__"]),
    treedepth = mean(kept[, "treedepth__"])
  )
}

measure <- function(cell, data, settings) {
  experiment <- if (cell$experiment == "E1") time_gradient else sample_contrast
  experiment(cell, data, settings)
}
