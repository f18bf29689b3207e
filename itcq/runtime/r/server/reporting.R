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
  Map(tables, names(tables), f = function(table, name) {
    columns <- tryCatch(as_table(as_printed(table)), itcq_refusal = function(e) {
      refuse("The table \"", name, "\" of `tables` needs columns with names of their own, and one value in each row.")
    })
    list(table = columns, caption = plain(either(attr(table, "caption"), ""), "caption"))
  })
}

# The columns that R would print: the row names, and each column of a matrix such as aggregate() makes.
as_printed <- function(table) {
  labels <- attr(table, "row.names")
  heading <- utils::tail(make.unique(c(names(table), "row")), 1)
  columns <- if (is.character(labels)) structure(list(labels), names = heading)
  for (i in seq_along(table)) {
    column <- as.list(table)[i]
    columns <- c(columns, if (length(dim(column[[1]])) == 2) data.frame(column, check.names = FALSE) else column)
  }
  structure(as.list(columns), names = as.character(names(columns)), class = "data.frame", row.names = seq_along(labels))
}
