# Code without its comments and layout, and the names that it may look up.

# With any of these, code can reach a variable that it does not name.
untraceable <- c(
  "get", "get0", "mget", "dynGet", "exists", "do.call", "match.fun", "getFunction", "getAnywhere", "getS3method",
  "eval", "evalq", "eval.parent", "parse", "str2lang", "str2expression", "as.name", "as.symbol", "call",
  "as.formula", "reformulate", "source", "sys.source", "globalenv", ".GlobalEnv", "environment", "parent.frame",
  "parent.env", "topenv", "sys.frame", "sys.frames", "as.environment", "pos.to.env", "ls", "objects", "rm",
  "sym", "syms", "exec", "invoke", "invoke_map", "call2", "eval_tidy", "parse_expr", "parse_exprs", "as_function",
  "global_env", "caller_env", "current_env"
)
# These are traceable after all if their first argument is plain text or a function.
lookups <- c("get", "get0", "dynGet", "exists", "do.call", "match.fun", "getFunction", "call", "exec")
pasting <- c("paste", "paste0", "sprintf", "str_c", "glue")
# These take a function or its name, as the argument in this place.
applying <- c(
  Map = 1, Reduce = 1, Filter = 1, mapply = 1, mcmapply = 1, lapply = 2, sapply = 2, vapply = 2, mclapply = 2,
  apply = 3, tapply = 3, by = 3, aggregate = 3, outer = 3, sweep = 4
)

# The canonical form of `code`, and the names in it. `canonical_value` is for objects within the code.
read_code <- function(code, canonical_value) {
  found <- list(
    variables = character(), functions = character(), texts = character(), pieces = character(),
    looked_up = character(), words = character(), applied = character(), defined = character(),
    makes_names = FALSE, is_untraceable = FALSE
  )
  add <- function(kind, names) found[[kind]] <<- union(found[[kind]], names)

  # `local` has the names that are surely local variables at this point.
  walk <- function(x, local) {
    if (is.symbol(x)) {
      name <- as.character(x)
      if (nzchar(name) && !name %in% local) {
        # ..1 is one of the dots, and data.table reads ..x as the variable x.
        add("variables", if (grepl("^[.][.][0-9]+$", name)) "..." else c(name, sub("^[.][.]([^.])", "\\1", name)))
        if (name %in% setdiff(untraceable, "call")) found$is_untraceable <<- TRUE
      }
      return(list(symbol = name))
    }
    if (is.character(x)) add("texts", x)
    if (!is.call(x)) return(list(value = canonical_value(x)))
    name <- function_name(x[[1]])
    arguments <- as.list(x)[-1]
    add("words", names(arguments))
    if (name %in% untraceable) note_lookup(name, arguments, local)
    if (name %in% c("...elt", "...length", "...names")) add("variables", "...")
    if (name %in% pasting) note_pieces(Filter(is.character, arguments))
    if (name %in% c("names", "colnames", "rownames")) found$makes_names <<- TRUE
    if (name %in% names(applying)) note_applied(applied_function(name, arguments), local)
    if (length(assigned(x)) && is_plain_function(x[[3]])) add("defined", assigned(x))
    if (is.symbol(x[[1]])) add("functions", c(name, paste0(name, "<-")))
    head <- if (is.symbol(x[[1]])) sub("^=$", "<-", name) else walk(x[[1]], local)
    switch(if (is.symbol(x[[1]])) name else "",
      `function` = walk_function(x[[2]], x[[3]], local),
      `{` = walk_block(arguments, local),
      `::` = , `:::` = deparse(x),
      `$` = , `@` = {
        add("words", as.character(x[[3]]))
        if (function_name(x[[2]]) == ".env") walk(as.name(x[[3]]), local) # The tidyverse names a variable so.
        list(head, walk(x[[2]], local), deparse(x[[3]]))
      },
      `<-` = , `=` = list(head, walk(x[[2]], c(local, assigned(x))), walk(x[[3]], local)),
      `for` = list(head, deparse(x[[2]]), walk(x[[3]], local), walk(x[[4]], c(local, as.character(x[[2]])))),
      # Quoted code and formulas may be evaluated anywhere, and `<<-` skips the local variables.
      `<<-` = , `~` = , quote = , bquote = , expression = , substitute = list(head, lapply(arguments, walk, NULL)),
      list(head, lapply(arguments, walk, local))
    )
  }

  walk_function <- function(arguments, body, local) {
    local <- c(local, names(arguments))
    list("function", lapply(as.list(arguments), walk, local), walk(body, local))
  }

  walk_block <- function(statements, local) {
    forms <- vector("list", length(statements))
    for (i in seq_along(statements)) {
      forms[[i]] <- walk(statements[[i]], local)
      local <- c(local, assigned(statements[[i]]))
    }
    if (length(forms) == 1) forms[[1]] else list("{", forms)
  }

  note_lookup <- function(name, arguments, local) {
    is_first <- length(arguments) && (is.null(names(arguments)) || names(arguments)[[1]] %in% c("", "what", "x", "FUN"))
    first <- if (name %in% lookups && is_first && !identical(arguments[[1]], quote(expr = ))) arguments[[1]]
    if (is.symbol(first) && !as.character(first) %in% local) add("looked_up", as.character(first))
    else if (!is.character(first) && !is_plain_function(first)) found$is_untraceable <<- TRUE
  }

  note_pieces <- function(texts) {
    add("pieces", unlist(texts))
    if (length(texts) == sum(names(texts) %in% c("sep", "collapse"))) found$makes_names <<- TRUE
  }

  # match.fun() passes over a local variable that is no function.
  note_applied <- function(f, local) {
    if (is.symbol(f)) add("functions", as.character(f))
    if (is.symbol(f) && as.character(f) %in% local) add("applied", as.character(f))
    if (is.call(f) && !is_plain_function(f)) add("applied", deparse(f)[[1]])
  }

  form <- if (is.function(code)) walk_function(formals(code), body(code), NULL) else walk(code, NULL)
  # Code that makes up names, and applies something other than a function of its own, may call any function.
  if (found$makes_names && !all(found$applied %in% found$defined)) found$is_untraceable <- TRUE
  c(found, list(form = form))
}

is_plain_function <- function(x) is.call(x) && function_name(x[[1]]) %in% c("function", "::")

# The argument that a call such as sapply(x, f) takes as its function.
applied_function <- function(name, arguments) {
  arguments <- arguments[!vapply(arguments, identical, NA, quote(expr = ))]
  labels <- either(names(arguments), character(length(arguments)))
  place <- applying[[name]] - sum(labels %in% c("X", "x", "Y", "MARGIN", "INDEX", "by", "data"))
  c(arguments[labels %in% c("FUN", "f")], arguments[!nzchar(labels)][max(place, 1)])[[1]]
}

# The name of the function in `f(x)` or `package::f(x)`.
function_name <- function(head) {
  if (is.call(head) && is.symbol(head[[1]]) && as.character(head[[1]]) %in% c("::", ":::")) head <- head[[3]]
  if (is.symbol(head)) as.character(head) else ""
}

# The variable that a statement such as `x <- 1` makes.
assigned <- function(statement) {
  is_assignment <- is.call(statement) && function_name(statement[[1]]) %in% c("<-", "=")
  if (is_assignment && is.symbol(statement[[2]])) as.character(statement[[2]])
}
