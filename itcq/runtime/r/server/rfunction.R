# The requests of an RFunction. Its function declares no methods, so they are read from what it returns.

prepare_function <- function(name) {
  reply(attempt({
    if (!exists(name, global, mode = "function", inherits = FALSE)) refuse("It defines no function named ", name, ".")
    get_ready()
    NULL
  }))
}

call_function <- function(name, state, arguments) {
  # The call names its arguments instead of holding them, which keeps a call stack readable.
  symbols <- lapply(names(arguments), as.name)
  names(symbols) <- c("", names(arguments)[-1])
  call <- as.call(c(as.name(name), symbols))
  set_state(state)
  tables <- attempt(as_tables(user_code(eval(call, arguments, global))))
  restore_session()
  end_task()
  reply(list(tables = tables, final_state = final_state()))
}

as_tables <- function(x) {
  if (is_raised(x)) stop(failure(x), call. = FALSE)
  if (!holds_rows(x)) return(list(as_table(x)))
  failures <- lapply(x, failure)
  failed <- lengths(failures) > 0
  tables <- lapply(seq_along(x), function(i) {
    as_table(if (failed[[i]]) list(error = failures[[i]]) else x[[i]], names(x)[i])
  })
  if (!any(failed) || names_methods(x, tables)) return(tables)
  if (all(failed)) stop(failures[[1]], call. = FALSE)
  for (why in failures[failed]) warning("A method without a name gave no row: ", why, call. = FALSE)
  tables[!failed]
}

# Whether the list's names are the methods', and so can name one that failed.
names_methods <- function(x, tables) {
  agrees <- function(name, table) all(table[[2]][[match("method", table[[1]])]] %in% name)
  !is.null(names(x)) && all(nzchar(names(x))) && all(mapply(agrees, names(x), tables))
}

# Whether `x` is a list of rows, some perhaps failed, and not one row itself.
holds_rows <- function(x) {
  if (!is.list(x) || is.data.frame(x)) return(FALSE)
  if (is.null(names(x)) || all(vapply(x, is_list_row, NA))) return(TRUE)
  if (any(names(x) %in% c("method", "error", "estimate", "truth", "se", "lower", "upper"))) return(FALSE)
  if (all(vapply(x, is.null, NA))) refuse("The R function returned a list of only NULLs.")
  sure <- vapply(x, function(item) is_list_row(item) || is_vector_row(item) || is_raised(item), NA)
  any(sure) && all(lengths(lapply(x[!sure], failure)) > 0)
}

is_vector_row <- function(x) !is.object(x) && length(x) > 1 && !is.null(names(x))

# The message, if `x` is what try() or an error handler commonly leaves in place of a row.
failure <- function(x) {
  if (is_raised(x)) raised_message(x)
  else if (is.null(x)) "The method returned NULL."
  else if (is.atomic(x) && is.null(names(x)) && length(x) && all(is.na(x))) "The method returned NA."
}
