# Calling the study's functions of its results: `decide`, `tables` and the measures of checks.

as_frame <- function(columns) {
  columns <- lapply(columns, function(x) if (is.double(x)) replace(x, is.nan(x), NA) else x)
  structure(columns, class = "data.frame", row.names = seq_along(if (length(columns)) columns[[1]]))
}

# The generator is set, so that a report that resamples is the same each time.
call_on_results <- function(target, state, results, performance) {
  variables <- list(study = study, results = as_frame(results), performance = as_frame(performance))
  set_state(state)
  user_code(eval(call_to(target, "results", "performance"), variables, global))
}

call_decide <- function(...) reply(attempt(as_data(call_on_results(quote(study$decide), ...), "decide")))

call_tables <- function(...) reply(attempt(as_report_tables(call_on_results(quote(study$tables), ...))))

call_measure <- function(number, state, rows) {
  set_state(state)
  reply(attempt(as_data(as.list(user_code(measures[[number]](as_frame(rows)))), "estimate")))
}

as_report_tables <- function(tables) {
  is_named <- !length(tables) || has_own_names(tables)
  if (!is.list(tables) || !is_named || !all(vapply(tables, is.data.frame, NA))) {
    refuse("`tables` must return a named list of data frames, such as list(sizes = aggregate(...)).")
  }
  lapply(tables, function(table) {
    list(table = as_table(table), caption = plain(either(attr(table, "caption"), ""), "caption"))
  })
}
