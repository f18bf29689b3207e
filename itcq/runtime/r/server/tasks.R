# Running the parts of a study. Each is sent as it ends; execution.py describes what is sent.

calls <- NULL
served <- list() # By the cell's number: the cell, with what `per_cell` returned for it.
layouts <- list() # By the method's number: the shape and text of its last rows.
clocks <- c(0, 0) # The time of day and the CPU time, at the last lap.

make_calls <- function() {
  part <- function(name) if (!is.null(study[[name]])) call_to(call("$", quote(study), as.name(name)), "cell")
  method <- function(name) call_to(call("$", quote(study$methods), as.name(name)), "data", "cell")
  calls <<- list(
    per_cell = part("per_cell"), generate = part("generate"), run = part("run"),
    methods = lapply(names(study[["methods"]]), method)
  )
  layouts <<- vector("list", max(length(calls$methods), 1))
  served <<- cells
}

# The elapsed and CPU seconds since the last lap. The CPU of a process counts once it has ended.
lap <- function() {
  before <- clocks
  used <- unclass(proc.time())
  clocks <<- c(unclass(Sys.time()), used[[1L]] + used[[2L]] + used[[4L]] + used[[5L]])
  clocks - before
}

evaluate <- function(call, state, cell, data = NULL) {
  set_state(state)
  user_code(eval(call, list(study = study, cell = cell, data = data), global))
}

# Returns whether the deadline has passed.
end_part <- function(deadline, numbers = NULL, bytes = NULL) {
  restore_session()
  if (length(notes) || has_new_packages) reply()
  spent <- lap()
  is_late <- clocks[[1L]] > deadline
  send(c(spent, is_late, final_state(), numbers, use.names = FALSE), bytes)
  is_late
}

check_data <- function(x, name) {
  if (!(is.null(x) || is.atomic(x) || typeof(x) == "list") || isS4(x)) {
    refuse(
      "`", name, "` from `per_cell` holds an object of class ", class(x)[[1]], ", which cannot be stored. ",
      "It may return vectors, factors, matrices, data frames and lists of those."
    )
  }
  for (attribute in attributes(x)) check_data(attribute, name)
  if (is.list(x)) for (item in unclass(x)) check_data(item, name)
}

has_own_names <- function(x) !is.null(names(x)) && all(nzchar(names(x))) && !anyDuplicated(names(x))

as_truth <- function(x, name) {
  values <- unlist(x, use.names = FALSE)
  is_named <- has_own_names(x)
  if (!(is.numeric(values) || all(is.na(values))) || length(values) != length(x) || !(is_named || length(x) == 1)) {
    refuse("The `", name, "` of `per_cell` must be one number, or a vector that is named by estimand.")
  }
  if (is_named) structure(as.list(as.double(values)), names = names(x)) else as.double(values)
}

# Gives all of it as bytes, and notes the truths and single values, which Python and SQL can then read.
store_cell_data <- function(returned) {
  if (is.atomic(returned) || is.data.frame(returned)) returned <- as.list(returned)
  labels <- names(returned)
  if (!is_list_row(returned) || (length(returned) && !has_own_names(returned))) {
    refuse("`per_cell` must return a list with a name of its own for each value, such as list(truth = 0.3).")
  }
  # A data.table's pointer to itself is no part of its data.
  returned <- lapply(returned, function(x) if (is.data.frame(x)) `attr<-`(x, ".internal.selfref", NULL) else x)
  for (name in labels) check_data(returned[[name]], name)
  readable <- function(x, name) {
    if (name %in% c("truth", "truth_mcse") && !is.null(x)) as_truth(x, name)
    else if (length(x) == 1 && !is.object(x) && (is.numeric(x) || is.logical(x) || is.character(x))) plain(x, name)
  }
  notes$readable <<- Map(readable, returned, as.character(labels))
  serialize(returned, NULL, version = 2)
}

run_cell <- function(cell, state) {
  lap()
  bytes <- attempt(store_cell_data(evaluate(calls$per_cell, state, cells[[cell]])))
  end_task()
  end_part(Inf, bytes = bytes)
}

serve_cells <- function(forget, numbers, data) {
  if (forget) served <<- cells
  for (i in seq_along(numbers)) served[[numbers[[i]]]] <<- c(cells[[numbers[[i]]]], unserialize(data[[i]]))
  reply()
}

# The shape of a method's rows follows from the type of its value alone.
tables_of <- function(x, is_method) {
  if (is_raised(x)) stop(raised_message(x), call. = FALSE)
  holds_rows <- is.list(x) && !is.object(x) && length(x) && all(vapply(x, is_list_row, NA))
  if (!holds_rows) return(list(as_table(x, advice = "a named list such as list(estimate = 0.3), or a data frame")))
  if (is_method && !is.null(names(x))) {
    refuse("A method returned a list of lists. For several estimands, return a data frame with a column `estimand`.")
  }
  lapply(seq_along(x), function(i) as_table(x[[i]], names(x)[i]))
}

# What must stay the same for rows to be sent as their numbers alone. Columns are plain if their classes are.
shape_of <- function(x) {
  if (is.vector(x, "numeric")) return(list(typeof(x), names(x)))
  is_frame <- inherits(x, "data.frame")
  if (is_frame || is.vector(x)) list(is_frame, lapply(unclass(x), class), lengths(unclass(x), FALSE))
}

# Rows with the same shape and text as the method's last are sent as their numbers, column by column.
# Anything else goes into the notes.
numbers_of <- function(x, method) {
  shape <- shape_of(x)
  layout <- layouts[[method]]
  if (!is.null(shape) && identical(shape, layout$shape)) {
    if (is.numeric(x)) return(x)
    columns <- as.list(unclass(x))
    if (identical(columns[layout$is_text], layout$text)) return(unlist(columns[!layout$is_text], use.names = FALSE))
  }
  notes$tables <<- tables_of(x, is.null(calls$run))
  if (!is.null(shape) && length(x)) remember_layout(x, shape, method)
  NULL
}

remember_layout <- function(x, shape, method) {
  columns <- as.list(unclass(x))
  classes <- lapply(columns, class)
  if (!all(classes %in% c("numeric", "integer", "logical", "character"))) return()
  is_text <- classes == "character"
  # Whether a number under one of these names is NA decides whether the rows are allowed.
  if (any(names(x)[!is_text] %in% c("method", "error", "estimand"))) return()
  layouts[[method]] <<- list(shape = shape, is_text = is_text, text = columns[is_text])
  notes$layout <<- unlist(classes, use.names = FALSE)
}

# Where a function was written is no part of the data.
without_source <- function(x) if (inherits(x, "srcfile")) "source"

as_bytes <- function(data) serialize(data, NULL, xdr = FALSE, version = 2, refhook = without_source)

run_plain <- function(cell, state, deadline) {
  numbers <- attempt(numbers_of(evaluate(calls$run, state, cell), 1L))
  end_task()
  end_part(deadline, numbers)
}

# `states` has that of `generate`, then one for each method. If the task is `resumed`, Python says which
# methods are to run once it has seen the data.
run_methods <- function(cell, states, resumed, deadline) {
  on.exit(end_task())
  data <- NULL
  bytes <- attempt(as_bytes(data <- evaluate(calls$generate, states[[1L]], cell)))
  is_late <- end_part(deadline, bytes = bytes)
  if (is.null(bytes)) return(is_late)
  is_first <- TRUE
  attached <- search()
  for (method in if (resumed) receive() else seq_along(calls$methods)) {
    numbers <- attempt({
      # A method can alter an environment or a data.table in place, which the next must not see.
      if (!is_first && !identical(as_bytes(data), bytes)) {
        data <- suppressWarnings(evaluate(calls$generate, states[[1L]], cell))
        restore_session()
      }
      numbers_of(evaluate(calls$methods[[method]], states[[method + 1L]], cell, data), method)
    })
    is_first <- FALSE
    detach_packages(attached)
    is_late <- end_part(deadline, numbers)
  }
  is_late
}

run_batch <- function(cells, resumed, states, seconds) {
  compile_when_worthwhile(length(states))
  lap()
  deadline <- clocks[[1L]] + seconds
  parts <- length(states) / length(cells)
  for (task in seq_along(cells)) {
    cell <- served[[cells[[task]]]]
    is_late <- if (is.null(calls$run)) {
      run_methods(cell, states[(task - 1) * parts + seq_len(parts)], resumed[[task]], deadline)
    } else {
      run_plain(cell, states[[task]], deadline)
    }
    if (is_late) break
  }
}
