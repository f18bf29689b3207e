# All that a value can reach: the code of its functions, and the values of their variables.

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

# Those of them that come before the global one.
enclosures <- function(env) {
  found <- scopes(env)
  found[seq_len(Position(function(scope) identical(scope, global), found, nomatch = length(found) + 1) - 1)]
}

value_of <- function(name, env) {
  tryCatch(if (name == "...") eval(quote(list(...)), env) else get(name, env), error = function(e) "unavailable")
}

# The variables that code can reach without naming them. The study's rules change no result.
all_variables <- function(env) {
  names <- setdiff(ls(env, all.names = TRUE, sorted = FALSE), ".Random.seed")
  if (identical(env, global)) {
    rules <- c(study[["decide"]], study[["tables"]])
    is_rule <- function(name) any(vapply(rules, identical, NA, value_of(name, env)))
    names <- Filter(Negate(is_rule), setdiff(names, "study"))
  }
  sort(as.character(names), method = "radix")
}

# The canonical form of `root` and of every variable that it can reach, and the words in their code.
reach <- function(root) {
  waiting <- forms <- list()
  numbers <- new.env()
  seen <- new.env()
  words <- labels <- character()
  uses_study <- FALSE

  # Environments are numbered as they are met, which is the same in every process.
  number_of <- function(env) {
    address <- format.default(env)
    if (is.null(numbers[[address]])) numbers[[address]] <- length(numbers) + 1
    numbers[[address]]
  }

  visit <- function(names, env) {
    if (identical(env, global) && "study" %in% names) {
      uses_study <<- TRUE
      names <- setdiff(names, "study")
    }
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
    texts_and_words <- c(texts, unlist(strsplit(templates, "[^[:alnum:]._]+")))
    look_up(texts_and_words, env)
    labels <<- union(labels, intersect(texts_and_words, names(study)))
    if (any(grepl("~", templates, fixed = TRUE) & !vapply(templates, is_formula, NA))) visit_everything(env)
    paths <- if (length(texts) <= 1000) grep("^[^/~].{0,200}$", texts, value = TRUE)
    files <- Filter(function(path) utils::file_test("-f", path), paths)
    if (length(files)) forms[[length(forms) + 1]] <<- unname(tools::md5sum(files))
  }

  # A name such as paste0("fit_", model) may be that of any function that starts or ends with the piece.
  read_pieces <- function(pieces, env) {
    if (any(grepl("~", pieces, fixed = TRUE))) visit_everything(env) # The rest of a formula is computed.
    pieces <- Filter(nzchar, unlist(strsplit(pieces, "%[a-z]|[{][^}]*[}]")))
    for (scope in if (length(pieces)) scopes(env)) {
      fits <- function(name) any(startsWith(name, pieces) | endsWith(name, pieces))
      look_up(Filter(fits, all_variables(scope)), scope, functions_only = TRUE)
    }
  }

  canonical_constant <- function(x) if (is.character(x)) enc2utf8(x) else canonical(x)

  canonical_code <- function(code, env) {
    read <- read_code(code, canonical_constant)
    words <<- union(words, c(read$variables, read$functions, read$texts, read$words))
    labels <<- union(labels, c(read$words, intersect(read$variables, names(study))))
    look_up(read$variables, env)
    look_up(read$functions, env, functions_only = TRUE)
    # Any function with a dot in its name may be an S3 method. Those that are global count for every part.
    for (scope in enclosures(env)) look_up(grep(".", all_variables(scope), fixed = TRUE, value = TRUE), scope, TRUE)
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
    list(environmentName(topenv(env)), read_code(f, canonical_constant)$form)
  }

  canonical_environment <- function(env) {
    if (is_library(env)) return(environmentName(env))
    for (scope in c(env, enclosures(env))) visit(all_variables(scope), scope)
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
    names <- sort(as.character(names(kept)), method = "radix")
    list(form, names, lapply(names, function(name) {
      # Text in these attributes names no function.
      if (name %in% c("names", "dimnames", "row.names", "class")) kept[[name]] else canonical(kept[[name]])
    }))
  }

  # `study` is also a usual name for a column, as in y ~ study. So of the list, only the elements that the
  # code names are reached. Returns whether there are new ones.
  elements <- list2env(study, parent = emptyenv())
  visit_study <- function() {
    before <- length(waiting)
    named <- names(study)[stats::na.omit(pmatch(labels, names(study), duplicates.ok = TRUE))]
    if (uses_study) visit(named, elements)
    length(waiting) > before
  }

  form <- canonical(root)
  done <- 0
  while (done < length(waiting) || visit_study()) {
    done <- done + 1
    variable <- waiting[[done]]
    value <- canonical(value_of(variable$name, variable$env))
    forms[[length(forms) + 1]] <- list(variable$key, value)
  }
  list(digest = digest(list(form, forms)), words = words)
}

# Whether the text is a whole formula, and not the start of one.
is_formula <- function(text) tryCatch(length(str2lang(text)) == 3, error = function(e) FALSE)
