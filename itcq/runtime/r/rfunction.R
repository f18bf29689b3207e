# The R end of RFunction: loads the user's file, then calls its function once for each request.
# Everything here lives beneath base R, where the user's code can neither mask nor remove it.
local(envir = new.env(parent = baseenv()), {
  pipes <- paste0("/dev/fd/", strsplit(Sys.getenv("ITCQ_R_PIPES"), " ")[[1]])

  # A result must not depend on the worker's locale: text is UTF-8, and sorts by code point.
  for (locale in c("C.UTF-8", "en_US.UTF-8")) {
    if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
  }
  Sys.setenv(LC_COLLATE = "C")
  Sys.setlocale("LC_COLLATE", "C")
  options(keep.source = TRUE) # For line numbers in call stacks.

  # The pipes are opened for each message, so that closeAllConnections() in a task does no harm.
  receive <- function() {
    pipe <- file(pipes[[1]], "rb", raw = TRUE)
    on.exit(close(pipe))
    size <- readBin(pipe, "integer", endian = "big")
    if (length(size)) unserialize(readBin(pipe, "raw", size))
  }

  send <- function(reply) {
    bytes <- serialize(reply, NULL, version = 2)
    pipe <- file(pipes[[2]], "wb", raw = TRUE)
    on.exit(close(pipe))
    writeBin(c(writeBin(length(bytes), raw(), endian = "big"), bytes), pipe)
  }

  refuse <- function(...) stop(errorCondition(paste0(...), class = "itcq_refusal"))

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
  as_table <- function(x, method) {
    frame <- is.data.frame(x)
    if (is.null(names(x)) || !(is.list(x) || is.atomic(x))) {
      refuse(
        "The R function returned ", if (is.null(x)) "NULL" else paste("an unnamed", class(x)[[1]]),
        ": return a data frame, a named list, or a list of those."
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

  as_tables <- function(x) {
    if (is_raised(x)) stop(failure(x), call. = FALSE)
    if (!holds_rows(x)) return(list(as_table(x, NULL)))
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

  is_list_row <- function(x) is.data.frame(x) || (is.list(x) && !is.object(x))

  is_vector_row <- function(x) !is.object(x) && length(x) > 1 && !is.null(names(x))

  is_raised <- function(x) inherits(x, c("condition", "try-error"))

  # The message, if `x` is what try() or an error handler commonly leaves in place of a row.
  failure <- function(x) {
    if (inherits(x, "try-error")) x <- attr(x, "condition")
    if (inherits(x, "condition")) paste(conditionMessage(x), collapse = "\n")
    else if (is.null(x)) "The method returned NULL."
    else if (is.atomic(x) && is.null(names(x)) && length(x) && all(is.na(x))) "The method returned NA."
  }

  versions <- function() {
    used <- setdiff(sort(loadedNamespaces()), rownames(utils::installed.packages(.Library, priority = "base")))
    found <- lapply(used, function(package) utils::packageDescription(package)$Version)
    structure(c(list(format(getRversion())), found), names = c("R", sprintf("R:%s", used)))
  }

  load_file <- function(request) {
    user_code(source(request$path))
    if (!exists(request$name, globalenv(), mode = "function", inherits = FALSE)) {
      refuse("It defines no function named ", request$name, ".")
    }
    # Loading a package can draw random numbers, which must not happen inside a worker's first task.
    for (package in request$packages) requireNamespace(package, quietly = TRUE)
    versions()
  }

  # The call names its arguments instead of holding them, which keeps a call stack readable.
  run_task <- function(request) {
    arguments <- lapply(names(request$arguments), as.name)
    names(arguments) <- c("", names(request$arguments)[-1])
    call <- as.call(c(as.name(request$name), arguments))
    user_code(eval(call, request$arguments, globalenv()))
  }

  depth <- 0
  user_code <- function(code) {
    depth <<- sys.nframe()
    code
  }

  describe_stack <- function(calls) {
    calls <- calls[-c(seq_len(depth), length(calls))]
    ours <- c("eval", "withVisible", ".handleSimpleError")
    calls <- Filter(function(call) !deparse(call[[1]], nlines = 1) %in% ours, utils::tail(calls, 40))
    vapply(calls, USE.NAMES = FALSE, FUN.VALUE = "", function(call) {
      line <- attr(call, "srcref")
      place <- if (!is.null(line)) sprintf("%s:%d: ", basename(attr(line, "srcfile")$filename), line[[1]])
      paste0(place, deparse(call, width.cutoff = 100, nlines = 1))
    })
  }

  # Replies with list(tables, warnings, error, call stack, some of the generator's state); what did not occur is empty.
  answer <- function(request, action) {
    warned <- error <- stack <- character()
    on_warning <- function(w) {
      # Under options(warn = 2) R goes on to make it an error, and under warn = -1 nobody wants it.
      if (getOption("warn") >= 2) return()
      if (getOption("warn") >= 0 && length(warned) < 50) warned <<- union(warned, conditionMessage(w))
      tryInvokeRestart("muffleWarning")
    }
    on_error <- function(e) if (!inherits(e, "itcq_refusal")) stack <<- describe_stack(sys.calls())
    # 10403 is Mersenne-Twister with Inversion and Rejection; 624 makes it start a new block.
    assign(".Random.seed", c(10403L, 624L, request$state), globalenv())
    tables <- tryCatch(
      withCallingHandlers(as_tables(action(request)), warning = on_warning, error = on_error),
      error = function(e) {
        error <<- paste(conditionMessage(e), collapse = "\n")
        list()
      }
    )
    send(list(tables, plain(warned), plain(error), plain(stack), as.integer(globalenv()$.Random.seed[3:6])))
  }

  action <- load_file
  while (!is.null(request <- receive())) {
    answer(request, action)
    action <- run_task
  }
})
