# The digests of a study's parts, and what all of those depend on.

# Whether R may call this global function by dispatch, as it calls print.trial or Ops.money.
is_s3_method <- function(name) {
  dots <- setdiff(gregexpr(".", name, fixed = TRUE)[[1]], c(-1, 1))
  is_generic <- function(prefix, env) {
    f <- get0(prefix, env, mode = "function")
    is.primitive(f) || (is.function(f) && any(c("UseMethod", ".Internal", "standardGeneric") %in% all.names(body(f))))
  }
  homes <- c(global, lapply(loadedNamespaces(), asNamespace))
  is_dispatched <- function(prefix) {
    prefix %in% c("Ops", "Math", "Summary", "Complex", "matrixOps") ||
      any(vapply(homes, is_generic, NA, prefix = prefix))
  }
  length(dots) && is.function(global[[name]]) && any(vapply(substring(name, 1, dots - 1), is_dispatched, NA))
}

# What these do at the top level shows in the values of variables, or not at all.
harmless <- c(
  "<-", "=", "<<-", "function", "source", "sys.source", "load", "set.seed", "rm", "assign", "list2env",
  "print", "cat", "message", "warning", "stop", "stopifnot", "str", "summary", "head", "gc"
)

# These count wherever they stand, even in a function or an assignment.
altering_packages <- c("registerS3method", ".S3method", "s3_register", "assignInNamespace", "unlockBinding", "setHook")

# The conditions of code that is meant for the author's own session.
never_true <- c("FALSE", "interactive()", "sys.nframe() == 0", "sys.nframe() == 0L")

# Whether a top-level statement may change something that no variable holds.
has_side_effect <- function(statement) {
  if (!is.call(statement)) return(FALSE)
  if (any(all.names(statement) %in% altering_packages)) return(TRUE)
  parts <- as.list(statement)[-1]
  name <- function_name(statement[[1]])
  switch(name,
    `if` = any(vapply(parts[-c(1, if (deparse(parts[[1]])[[1]] %in% never_true) 2)], has_side_effect, NA)),
    `for` = , `while` = has_side_effect(parts[[length(parts)]]),
    `{` = , `(` = , invisible = , suppressMessages = , suppressWarnings = any(vapply(parts, has_side_effect, NA)),
    lapply = , sapply = , mapply = , Map = , map = , walk = !any(vapply(parts, is_harmless_function, NA)),
    `%>%` = !is.call(parts[[2]]) || has_side_effect(parts[[2]]),
    !name %in% harmless
  )
}

is_harmless_function <- function(f) {
  is_written_out <- is.call(f) && function_name(f[[1]]) == "function"
  if (is_written_out) !has_side_effect(f[[3]]) else function_name(f) %in% c("source", "sys.source")
}

changed <- function(now, before) {
  names <- sort(names(now), method = "radix")
  settings_in(now[Filter(function(name) !identical(now[name], before[name]), names)])
}

# Packages keep their own state among the options too, and the temporary folder differs in every process.
settings_in <- function(x) {
  if (is.list(x)) return(Filter(Negate(is.null), lapply(unclass(x), settings_in)))
  is_temporary <- is.character(x) && any(startsWith(x, temporary_folder), na.rm = TRUE)
  home <- if (is.function(x)) environment(x)
  holds_state <- is.environment(x) || (!is.null(home) && !isNamespace(home) && isNamespace(topenv(home)))
  if (!is_temporary && !holds_state) x
}

# What every part depends on, whatever it names.
shared_state <- function() {
  # The code of a package is not traced, even if pkgload::load_all() has read it from the study's files.
  in_package <- vapply(normalizePath(sourced), is_within, NA, file.path(package_folders(), "R"))
  statements <- unlist(lapply(sourced[!in_package], function(path) as.list(parsed(path, keep.source = FALSE))))
  list(
    prepare = study[["prepare"]],
    files = unname(tools::md5sum(c(from_profile, sourced[in_package]))),
    statements = Filter(has_side_effect, statements),
    options = changed(options(), before_loading$options),
    variables = changed(as.list(Sys.getenv()), as.list(before_loading$variables)),
    packages = search(), generator = generator, locale = current_locale()
  )
}

# A cell's key has its values, but neither their types nor the functions that its text may name.
cell_digests <- function(with_levels) {
  variables <- all_variables(global)
  types <- lapply(cells, lapply, function(x) {
    named <- if (is.character(x) || is.factor(x)) intersect(as.character(x), variables)
    kept <- attributes(x)
    if (!with_levels) kept$levels <- NULL
    list(typeof(x), kept, if (is.factor(x)) as.integer(x), named)
  })
  distinct <- unique(types)
  digests <- vapply(distinct, function(type) reach(type[sort(as.character(names(type)), method = "radix")])$digest, "")
  as_text <- function(type) rawToChar(serialize(type, NULL, ascii = TRUE, version = 2))
  digests[match(vapply(types, as_text, ""), vapply(distinct, as_text, ""))]
}

# Code with one of these words may read a file by a path that it computes.
reading_words <- "^f?read($|[._A-Z])|^(load|scan|vroom|import|open|here)($|_)|file|path|source|system|[cC]onnect"

fingerprints <- function() {
  shared <- shared_state()
  # The packages that the code names may hold the generics of its S3 methods.
  load_named_packages()
  is_method <- function(name) startsWith(name, ".__") || is_s3_method(name) # S4 keeps its own under ".__".
  shared$methods <- mget(Filter(is_method, all_variables(global)), global)
  task <- either(study[["generate"]], study[["run"]])
  parts <- lapply(list(shared = shared, per_cell = study[["per_cell"]], task = task), reach)
  methods <- lapply(study[["methods"]], reach)
  words <- unlist(lapply(c(parts, methods), `[[`, "words"))
  rules <- reach(c(study[["decide"]], measures))
  list(
    shared = parts$shared$digest, per_cell = parts$per_cell$digest, task = parts$task$digest,
    methods = vapply(methods, `[[`, "", "digest"),
    cells = cell_digests(with_levels = any(c("levels", "nlevels") %in% words)),
    may_read_files = any(grepl(reading_words, words, useBytes = TRUE)),
    rules = rules$digest, rule_words = enc2utf8(rules$words[!is.na(rules$words)])
  )
}
