# Saving a task for the author's own session.

# The file is written before `generate` runs too, since that may be what crashes.
save_task <- function(cell, rep, states, rows, path) {
  seeds <- lapply(states, random_seed)
  task <- list(cell = served[[cell]], rep = rep, data = NULL, rows = as.data.frame(rows, optional = TRUE))
  task$seeds <- if (is.null(calls$run)) {
    list(generate = seeds[[1]], methods = structure(seeds[-1], names = names(study$methods)))
  } else {
    list(run = seeds[[1]])
  }
  task$seeds$load <- before_loading$seed
  reply(attempt({
    saveRDS(task, path)
    if (is.null(calls$run)) {
      task["data"] <- list(tryCatch(evaluate(calls$generate, states[[1]], task$cell), error = function(e) NULL))
      saveRDS(task, path)
    }
    NULL
  }))
}
