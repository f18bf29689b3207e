# The requests about the list `study`, but for its tasks. Python checks and interprets what is sent.

study <- NULL
# The cells of the study, then those of its pilot, each as the named list that functions get.
cells <- list()
measures <- list() # The functions that checks hold.

# Python knows a function only by a mark, or by its place among the measures.
as_data <- function(x, name) {
  if (is.function(x) && name == "measure") {
    measures <<- c(measures, x)
    return(list(measure_number = length(measures)))
  }
  if (is.function(x)) return(list(`function` = TRUE))
  if (is.null(x)) return(NULL)
  if (anyDuplicated(names(x)[nzchar(names(x))])) {
    refuse("`", name, "` has two elements named `", names(x)[anyDuplicated(names(x), "")], "`.")
  }
  if (inherits(x, "POSIXlt") || !is.list(x)) {
    if (!is.atomic(x) && !is.list(x)) refuse("`", name, "` cannot be of class ", class(x)[[1]], ".")
    return(plain(x, name))
  }
  labels <- if (is.null(names(x))) rep(name, length(x)) else names(x)
  structure(unname(Map(as_data, x, labels)), names = names(x))
}

rows_of <- function(frame) {
  columns <- lapply(frame, function(column) {
    if (length(dim(column)) == 2) lapply(seq_len(nrow(column)), function(i) column[i, ])
    else if (is.object(column)) lapply(seq_along(column), function(i) column[[i]])
    else column
  })
  if (length(columns)) .mapply(list, columns, NULL) else rep(list(list()), nrow(frame))
}

as_level <- function(x, name) {
  is_vector <- (is.atomic(x) && !is.complex(x) && !is.raw(x) && length(dim(x)) < 2) || inherits(x, "POSIXlt")
  if (!is_vector) {
    refuse(
      "A level of `", name, "` in `cells` is of class ", class(x)[[1]], ", but a level is a number, a logical, ",
      "text or a short vector of those. Give the level a name, and look the object up by that."
    )
  }
  plain(x, name)
}

# Adds the cells of the study or its pilot to `cells`, and gives their levels and their reps.
read_design <- function(given, repeats) {
  if (is.data.frame(given)) {
    added <- rows_of(given)
  } else if (is.list(given) && all(vapply(given, is.list, NA))) {
    added <- unname(given)
  } else {
    refuse("`cells` must be a data frame with a row for each cell, such as expand.grid(n = c(10, 50)).")
  }
  cells <<- c(cells, added)
  list(
    names = lapply(added, function(cell) as.character(names(cell))),
    levels = lapply(added, function(cell) lapply(seq_along(cell), function(i) as_level(cell[[i]], names(cell)[i]))),
    orders = if (length(added)) lapply(Filter(is.factor, added[[1]]), function(x) plain(levels(x), "cells")),
    repeats = if (is.function(repeats)) lapply(added, function(cell) as_data(user_code(repeats(cell)), "repeats"))
  )
}

describe_study <- function() {
  reply(attempt({
    study <<- global$study
    if (!is.list(study) || is.null(names(study))) {
      refuse("It defines no list named `study`. It needs a line such as: study <- list(name = \"trial\", ...)")
    }
    pilot <- if (is.list(study[["pilot"]])) study[["pilot"]]
    declared <- study
    declared[names(study) == "cells"] <- list(TRUE)
    if (!is.null(pilot[["cells"]])) declared$pilot$cells <- TRUE
    # A method may be named "measure".
    if (is.list(study[["methods"]])) declared$methods <- lapply(study[["methods"]], is.function)
    design <- if (!is.null(study[["cells"]])) read_design(study[["cells"]], study[["repeats"]])
    pilot_design <- if (length(design) && length(pilot)) {
      read_design(either(pilot[["cells"]], study[["cells"]]), either(pilot[["repeats"]], study[["repeats"]]))
    }
    list(study = as_data(declared, "study"), design = design, pilot = pilot_design)
  }))
}

either <- function(x, otherwise) if (is.null(x)) otherwise else x

prepare_study <- function(state) {
  reply(attempt({
    set_state(state)
    tools <- if (!is.null(study[["prepare"]])) user_code(eval(quote(study$prepare()), list(study = study), global))
    get_ready()
    make_calls()
    is_versions <- (is.character(tools) || is_list_row(tools)) && !is.null(names(tools))
    if (is_versions) lapply(Filter(function(x) is.character(x) || is.numeric_version(x), as.list(tools)), toString)
  }))
}

# A call such as `study$methods$maic(data, cell)`. A function need not take every argument, and a default
# value, as in `function(data, draws = 200)`, is not replaced by one that was not meant for it. The two change
# places if their names say so, as in `function(cell, data)`.
call_to <- function(target, first, second = NULL) {
  taken <- as.list(formals(args(eval(target))))
  is_required <- length(taken) > 1 && names(taken)[[2]] != "..." && identical(taken[[2]], quote(expr = ))
  is_swapped <- length(second) && (isTRUE(names(taken)[1] == second) || (is_required && names(taken)[[2]] == first))
  if (is_swapped) return(call_to(target, second, first))
  arguments <- if (length(taken)) list(as.name(first))
  if (length(second)) {
    if (second %in% names(taken)[-(1:2)]) arguments[[second]] <- as.name(second)
    else if (is_required || isTRUE(names(taken)[2] == second) || identical(names(taken), "...")) {
      arguments[[2]] <- as.name(second)
    }
  }
  as.call(c(target, arguments))
}

trace_study <- function() {
  compiler::enableJIT(0) # Compiling this code would take longer than running it.
  include("canonical.R", "reach.R", "fingerprints.R")
  reply(attempt(fingerprints()))
}
