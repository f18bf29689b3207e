# From what the user's function returned to tables of plain columns.

# A metric's values as a vector without attributes.
plain <- function(x, name) {
  if (is.null(x)) return(NA)
  if (is.object(x)) {
    if (inherits(x, "condition")) x <- conditionMessage(x)
    else if (inherits(x, "POSIXt")) x <- format(as.POSIXct(x), "%Y-%m-%dT%H:%M:%SZ", tz = "UTC")
    else if (inherits(x, c("factor", "Date"))) x <- as.character(x)
  }
  # An integer64 is stored in a double's bits, which would arrive as another number.
  if (!(is.double(x) || is.integer(x) || is.logical(x) || is.character(x)) || inherits(x, "integer64")) {
    refuse("'", name, "' is of class ", class(x)[[1]], ": a metric is a number, a logical or text.")
  }
  attributes(x) <- NULL
  if (is.character(x)) enc2utf8(x) else x
}

# A data frame, named list or named vector as list(names, columns).
as_table <- function(x, method = NULL, advice = "a data frame, a named list, or a list of those") {
  frame <- is.data.frame(x)
  if (is.null(names(x)) || !(is.list(x) || is.atomic(x))) {
    refuse(
      "The R function returned ", if (is.null(x)) "NULL" else paste("an unnamed", class(x)[[1]]),
      ": return ", advice, "."
    )
  }
  if (is.character(x) && !all(is.na(suppressWarnings(as.numeric(x))))) {
    refuse("c() turns numbers into text when it is given both: return list(...) instead.")
  }
  size <- if (frame) .row_names_info(x, 2L) else 1L
  columns <- if (frame) unclass(x) else as.list(x)
  names <- names(x)
  if (anyNA(names) || !all(nzchar(names))) refuse("Every value in a row needs a name.")
  if (anyDuplicated(names)) refuse("A row has two values named '", names[anyDuplicated(names)], "'.")
  attributes(columns) <- NULL
  for (i in seq_along(columns)) {
    columns[[i]] <- plain(columns[[i]], names[[i]])
    if (length(columns[[i]]) != size) {
      refuse(
        "'", names[[i]], "' has ", length(columns[[i]]), " values for ", size, " row(s): a metric has one ",
        "value a row. Return a data frame for several rows, and NA for a missing value."
      )
    }
  }
  if (length(method) && nzchar(method) && !"method" %in% names) {
    names <- c("method", names)
    columns <- c(list(rep(enc2utf8(method), size)), columns)
  }
  list(plain(names), columns)
}

is_list_row <- function(x) is.data.frame(x) || (is.list(x) && !is.object(x))

is_raised <- function(x) inherits(x, c("condition", "try-error"))

raised_message <- function(x) message_of(if (inherits(x, "try-error")) attr(x, "condition") else x)
