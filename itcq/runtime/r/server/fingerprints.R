# Digests of all that each part of the study can reach: the code of its functions and the values of its variables.

digest <- function(x) {
  path <- tempfile()
  on.exit(unlink(path))
  bytes <- serialize(x, NULL, version = 2)
  bytes[7:10] <- as.raw(0) # These name the version of R.
  writeBin(bytes, path)
  unname(tools::md5sum(path))
}

is_library <- function(env) {
  identical(env, baseenv()) || identical(env, emptyenv()) || isNamespace(env) ||
    grepl("^(package:|imports:|Autoloads$)", environmentName(env))
}

# The environments in which a name is looked up from `env`, as far as they are the study's own.
scopes <- function(env) {
  found <- list()
  while (!identical(env, emptyenv()) && !isNamespace(env)) {
    if (!is_library(env)) found <- c(found, env)
    env <- parent.env(env)
  }
  found
}

value_of <- function(name, env) {
  tryCatch(if (name == "...") eval(quote(list(...)), env) else get(name, env), error = function(e) "unavailable")
}

# The variables that code can reach without naming them. The study's rules change no result.
all_variables <- function(env) {
  names <- setdiff(ls(env, all.names = TRUE, sorted = FALSE), ".Random.seed")
  if (identical(env, global)) {
    is_rule <- function(name) any(vapply(study[c("decide", "tables")], function(rule) is.function(rule) && identical(rule, env[[name]]), NA))
    names <- Filter(Negate(is_rule), setdiff(names, "study"))
  }
  sort(as.character(names), method = "radix")
}

# The canonical form of `root` and of every variable that it can reach, and the words in their code.
reach <- function(root) {
  waiting <- forms <- list()
  numbers <- new.env()
  seen <- new.env()
  words <- character()

  # Environments are numbered as they are met, which is the same in every process.
  number_of <- function(env) {
    address <- format.default(env)
    if (is.null(numbers[[address]])) numbers[[address]] <- length(numbers) + 1
    numbers[[address]]
  }

  visit <- function(names, env) {
    for (name in names) {
      key <- paste(number_of(env), name)
      if (is.null(seen[[key]])) waiting[[length(waiting) + 1]] <<- list(key = key, name = name, env = env)
      seen[[key]] <- TRUE
    }
  }

  # In a call, R passes over variables that are not functions.
  look_up <- function(names, env, functions_only = FALSE) {
    for (scope in scopes(env)) {
      here <- intersect(names, ls(scope, all.names = TRUE, sorted = FALSE))
      if (functions_only) here <- Filter(function(name) is.function(value_of(name, scope)), here)
      visit(setdiff(here, ".Random.seed"), scope)
      names <- setdiff(names, here)
    }
  }

  visit_everything <- function(env) for (scope in scopes(env)) visit(all_variables(scope), scope)

  # Text can name a function, as in sapply(x, "f"), or hold code, as a formula or a glue template does.
  read_texts <- function(texts, env) {
    texts <- unique(texts[!is.na(texts) & validUTF8(texts)])
    templates <- grep("[~{]", texts, value = TRUE)
    look_up(setdiff(c(texts, unlist(strsplit(templates, "[^[:alnum:]._]+"))), "study"), env)
    if (any(grepl("~", templates, fixed = TRUE) & !vapply(templates, is_formula, NA))) visit_everything(env)
    files <- if (length(texts) <= 1000) Filter(function(path) utils::file_test("-f", path), grep("^[^/~].{0,200}$", texts, value = TRUE))
    if (length(files)) forms[[length(forms) + 1]] <<- unname(tools::md5sum(files))
  }

  # A name such as paste0("fit_", model) may be that of any function that starts or ends with the piece.
  read_pieces <- function(pieces, env) {
    pieces <- Filter(nzchar, unlist(strsplit(pieces, "%[a-z]|[{][^}]*[}]")))
    for (scope in if (length(pieces)) scopes(env)) {
      fits <- function(name) any(startsWith(name, pieces) | endsWith(name, pieces))
      look_up(Filter(fits, all_variables(scope)), scope, functions_only = TRUE)
    }
  }

  canonical_code <- function(code, env) {
    read <- read_code(code, function(x) if (is.character(x)) enc2utf8(x) else canonical(x))
    words <<- union(words, c(read$variables, read$functions, read$texts, read$words))
    look_up(read$variables, env)
    look_up(read$functions, env, functions_only = TRUE)
    read_texts(read$texts, env)
    read_pieces(read$pieces, env)
    is_computed <- !vapply(read$looked_up, function(name) is.function(value_of(name, env)), NA)
    if (read$is_untraceable || any(is_computed)) visit_everything(env)
    read$form
  }

  canonical_function <- function(f) {
    if (is.primitive(f)) return(deparse(f))
    env <- environment(f)
    if (!isNamespace(topenv(env))) return(canonical_code(f, env))
    # The study may have moved a function of its own into a package's namespace.
    if (!is.null(attr(f, "srcref"))) canonical_code(f, global)
    # A package's own code is not traced, but one that it made, as Vectorize() does, holds the user's values.
    visit_everything(env)
    list(environmentName(topenv(env)), read_code(f, typeof)$form)
  }

  canonical_environment <- function(env) {
    if (is_library(env)) return(environmentName(env))
    for (scope in scopes(env)) {
      if (identical(scope, global) && !identical(env, global)) break
      visit(all_variables(scope), scope)
    }
    number_of(env)
  }

  canonical <- function(x) {
    kept <- attributes(x)
    kept[c("srcref", "srcfile", "wholeSrcref", ".internal.selfref", ".Environment")] <- NULL
    if (is.character(x)) read_texts(as.vector(unclass(x)), global)
    form <- switch(typeof(x),
      closure = , builtin = , special = canonical_function(x),
      environment = canonical_environment(x),
      language = , symbol = canonical_code(x, either(attr(x, ".Environment"), global)),
      list = , expression = , pairlist = lapply(`attributes<-`(as.list(unclass(x)), NULL), canonical),
      character = enc2utf8(`attributes<-`(x, NULL)),
      if (is.atomic(x)) `attributes<-`(x, NULL) else typeof(x)
    )
    labels <- sort(as.character(names(kept)), method = "radix")
    list(form, labels, lapply(labels, function(label) {
      # Names and dimensions are labels, and call nothing.
      if (label %in% c("names", "dimnames", "row.names", "class")) kept[[label]] else canonical(kept[[label]])
    }))
  }

  form <- canonical(root)
  done <- 0
  while (done < length(waiting)) {
    done <- done + 1
    variable <- waiting[[done]]
    value <- canonical(value_of(variable$name, variable$env))
    forms[[length(forms) + 1]] <- list(variable$key, value)
  }
  list(digest = digest(list(form, forms)), words = words)
}

is_formula <- function(text) tryCatch(length(str2lang(text)) == 3, error = function(e) FALSE)

# Whether R may call this global function by dispatch, as it calls print.trial or Ops.money.
is_s3_method <- function(name) {
  dots <- setdiff(gregexpr(".", name, fixed = TRUE)[[1]], c(-1, 1))
  is_generic <- function(prefix, env) {
    f <- get0(prefix, env, mode = "function")
    is.primitive(f) || (is.function(f) && any(c("UseMethod", ".Internal", "standardGeneric") %in% all.names(body(f))))
  }
  homes <- c(global, lapply(loadedNamespaces(), asNamespace))
  is_dispatched <- function(prefix) {
    prefix %in% c("Ops", "Math", "Summary", "Complex", "matrixOps") || any(vapply(homes, is_generic, NA, prefix = prefix))
  }
  length(dots) && is.function(global[[name]]) && any(vapply(substring(name, 1, dots - 1), is_dispatched, NA))
}

# What these do at the top level shows in the values of variables, or not at all.
harmless <- c(
  "<-", "=", "<<-", "function", "source", "sys.source", "load", "set.seed", "rm", "assign", "list2env",
  "print", "cat", "message", "warning", "stop", "stopifnot", "str", "summary", "head", "gc"
)

# Whether a top-level statement may change something that no variable holds.
has_side_effect <- function(statement) {
  if (!is.call(statement)) return(FALSE)
  parts <- as.list(statement)[-1]
  name <- function_name(statement[[1]])
  switch(name,
    `if` = !deparse(parts[[1]])[[1]] %in% c("FALSE", "interactive()") && has_side_effect(parts[[2]]) ||
      (length(parts) == 3 && has_side_effect(parts[[3]])),
    `for` = , `while` = has_side_effect(parts[[length(parts)]]),
    `{` = , `(` = , invisible = any(vapply(parts, has_side_effect, NA)),
    !name %in% harmless
  )
}

changed <- function(now, before) {
  names <- sort(names(now), method = "radix")
  now[Filter(function(name) !identical(now[name], before[name]), names)]
}

# Packages keep their own functions and state among the options too.
is_setting <- function(x) is.atomic(x) || (is.function(x) && !isNamespace(topenv(environment(x))))

# What every part depends on, whatever it names.
shared_state <- function() {
  statements <- unlist(lapply(sourced, function(path) as.list(parsed(path, keep.source = FALSE))))
  list(
    prepare = study[["prepare"]],
    statements = Filter(has_side_effect, statements),
    options = Filter(is_setting, changed(options(), before_loading$options)),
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

fingerprints <- function() {
  shared <- shared_state()
  # The packages that the code names may hold the generics of its S3 methods.
  load_named_packages()
  is_method <- function(name) startsWith(name, ".__") || is_s3_method(name) # S4 keeps its own under ".__".
  shared$methods <- mget(Filter(is_method, all_variables(global)), global)
  parts <- lapply(c(list(shared, study[["per_cell"]], either(study[["generate"]], study[["run"]])), study[["methods"]]), reach)
  digests <- vapply(parts, `[[`, "", "digest", USE.NAMES = FALSE)
  rules <- reach(study[["decide"]])
  list(
    shared = digests[[1]], per_cell = digests[[2]], task = digests[[3]], methods = digests[-(1:3)],
    cells = cell_digests(with_levels = any(c("levels", "nlevels") %in% unlist(lapply(parts, `[[`, "words")))),
    rules = rules$digest, rule_words = enc2utf8(rules$words[!is.na(rules$words)])
  )
}
