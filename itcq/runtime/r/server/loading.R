# Loading the user's file, and getting ready for tasks.

sourced <- character() # The R files that the study's own file has read, and that one.
from_profile <- character() # The files that were read before it.
before_loading <- NULL
named_in_code <- character() # Every name and text in those files, and so every package that they ask for.

# What R would have run, had itcq not named a profile of its own.
run_profile <- function() {
  named <- Sys.getenv("ITCQ_R_PROFILE")
  if (nzchar(named)) Sys.setenv(R_PROFILE_USER = named) else Sys.unsetenv("R_PROFILE_USER")
  profiles <- if (nzchar(named)) named else c(".Rprofile", "~/.Rprofile")
  profile <- profiles[file.exists(profiles)][1]
  if (!is.na(profile)) source(profile)
  invisible()
}

# Without a `locale` the study is being registered, and gets that of its author's R.
load_file <- function(path, state, kind, locale = current_locale()) {
  include(if (kind == "study") c("study.R", "tasks.R", "compiling.R", "saving.R", "reporting.R") else "rfunction.R")
  earlier <- names(opened)
  attempt({
    impose_locale(locale)
    if (length(locale)) adopt_generator()
    options(keep.source = TRUE) # For line numbers in call stacks.
    set_state(state)
    before_loading <<- list(options = options(), variables = Sys.getenv(), seed = global$.Random.seed)
    user_code(source(path))
    if (length(locale)) adopt_generator()
  })
  files <- finish_reading()
  from_profile <<- intersect(files$paths, earlier)
  sourced <<- grep("[.]r$", setdiff(files$paths, earlier), ignore.case = TRUE, value = TRUE)
  reply(list(files = files, locale = locale))
}

parsed <- function(path, ...) tryCatch(parse(path, ...), error = function(e) expression())

# The packages that the code names with `::` are loaded now, so that no task is timed with their loading,
# and every task finds their S3 methods.
load_named_packages <- function() {
  tokens <- do.call(rbind, lapply(sourced, function(path) utils::getParseData(parsed(path, keep.source = TRUE))))
  named_in_code <<- unique(gsub("[\"']", "", tokens$text, useBytes = TRUE))
  packages <- sort(unique(tokens$text[tokens$token == "SYMBOL_PACKAGE"]), method = "radix")
  for (package in packages) requireNamespace(package, quietly = TRUE)
}

get_ready <- function() {
  load_named_packages()
  for (name in c("loadNamespace", "attachNamespace")) replace_in_base(name, loading_aside(baseenv()[[name]]))
  for (name in c("quit", "q")) replace_in_base(name, quitting_alone(baseenv()[[name]]))
  replace_in_base("packageNotFoundError", noting_absence(packageNotFoundError))
  remember_session()
  note_versions()
}

# A package that the study uses is noted as missing before any tryCatch() can hide that. Code may still ask
# whether one is installed, and do without it.
noting_absence <- function(make_error) {
  force(make_error)
  function(package, ...) {
    error <- make_error(package, ...)
    questions <- c(require, requireNamespace, find.package, utils::packageVersion)
    is_question <- function(frame) any(vapply(questions, identical, NA, sys.function(frame)))
    if (package[[1]] %in% named_in_code && !any(vapply(seq_len(sys.nframe()), is_question, NA))) {
      notes$absent <<- message_of(error)
    }
    error
  }
}

# Only a worker's first task loads a package, so that must draw nothing from the task's stream. The options,
# environment variables and files that the package makes are kept for later tasks.
loading_aside <- function(load) {
  force(load)
  function(package, ...) {
    if (missing(package)) return(load(...))
    if (is.character(package) && identical(load, load_namespace) && isNamespaceLoaded(package[[1]])) {
      return(load(package, ...))
    }
    state <- globalenv()$.Random.seed
    before <- list(options = options(), variables = Sys.getenv(), files = temporary_files())
    loaded <- loadedNamespaces()
    on.exit({
      if (!is.null(state)) assign(".Random.seed", state, globalenv())
      keep_additions(before)
      if (!identical(loadedNamespaces(), loaded)) has_new_packages <<- TRUE
    })
    load(package, ...)
  }
}

load_namespace <- loadNamespace
has_new_packages <- FALSE

quitting_alone <- function(quit) {
  force(quit)
  function(...) {
    end_if_forked()
    quit(...)
  }
}

note_versions <- function() {
  has_new_packages <<- FALSE
  used <- setdiff(sort(loadedNamespaces(), method = "radix"), "base")
  found <- lapply(used, function(package) {
    description <- file.path(getNamespaceInfo(package, "path"), "DESCRIPTION")
    is_part_of_r <- file.exists(description) && read.dcf(description, "Priority")[[1]] %in% "base"
    if (!is_part_of_r) unname(getNamespaceVersion(package))
  })
  names(found) <- sprintf("R:%s", used)
  notes$versions <<- c(list(R = format(getRversion())), Filter(length, found))
}
