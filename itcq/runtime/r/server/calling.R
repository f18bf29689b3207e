# Calling the user's code, and keeping notes of its warnings and its error for the next reply.

notes <- list()

refuse <- function(...) stop(errorCondition(paste0(...), class = "itcq_refusal"))

# The value of `code`, or NULL after an error.
attempt <- function(code) {
  tryCatch(withCallingHandlers(code, warning = note_warning, error = note_stack), error = note_error)
}

note_warning <- function(w) {
  # Under options(warn = 2) R goes on to make it an error, and under warn = -1 nobody wants it.
  if (getOption("warn") >= 2) return()
  if (getOption("warn") >= 0 && length(notes$warnings) < 50) {
    notes$warnings <<- union(notes$warnings, message_of(w))
  }
  tryInvokeRestart("muffleWarning")
}

note_error <- function(e) {
  notes$error <<- message_of(e)
  NULL
}

message_of <- function(condition) enc2utf8(paste(conditionMessage(condition), collapse = "\n"))

# Only the calls beneath this one are shown in a call stack.
user_code <- function(code) code

note_stack <- function(e) {
  calls <- sys.calls()
  start <- Position(function(call) identical(call[[1]], quote(user_code)), calls)
  if (is.na(start) || inherits(e, "itcq_refusal")) return()
  calls <- utils::tail(calls[-seq_len(start)], 40)
  places <- vapply(calls, place_of, "")
  functions <- vapply(calls, function(call) deparse(call[[1]], nlines = 1), "")
  shown <- !functions %in% c("eval", "withVisible", ".handleSimpleError") & seq_along(calls) < length(calls)
  texts <- vapply(calls[shown], deparse, "", width.cutoff = 100, nlines = 1)
  notes$stack <<- paste0(places[shown], ifelse(nzchar(places[shown]), ": ", ""), texts)
  notes$place <<- utils::tail(places[nzchar(places)], 1)
}

place_of <- function(call) {
  line <- attr(call, "srcref")
  if (is.null(line)) "" else sprintf("%s:%d", basename(attr(line, "srcfile")$filename), line[[1]])
}

reply <- function(value = NULL) {
  force(value)
  if (has_new_packages) note_versions()
  send_value(c(notes, list(value = value)))
  notes <<- list()
}
