# Observing which files the study reads as it loads.

study_folder <- getwd()
# By absolute path: when each had last changed as it was first opened. NA if it did not exist.
opened <- numeric()
written <- character()
unwatched <- list()

replace_in_base <- function(name, replacement) {
  unlockBinding(name, baseenv())
  assign(name, replacement, baseenv())
  lockBinding(name, baseenv())
}

is_within <- function(path, folders) any(startsWith(path, paste0(folders, "/")))

# renv looks through every file of a project for the packages that it names.
called_by_renv <- function() {
  "renv" %in% vapply(sys.frames(), function(frame) environmentName(topenv(frame)), "")
}

is_path <- function(x) is.character(x) && length(x) == 1 && !is.na(x) && nzchar(x)

changed_at <- function(path) as.double(file.info(path, extra_cols = FALSE)$ctime)

note_file <- function(name, mode = "r") {
  if (!is_path(name)) return()
  is_relative <- !grepl("^[/~]", name)
  path <- if (is_relative) file.path(getwd(), name) else unwatched$path.expand(name)
  is_code <- grepl("[.](r|cpp)$", name, ignore.case = TRUE)
  if (!(is_relative || is_code || is_within(path, study_folder)) || called_by_renv()) return()
  if (grepl("[wa]", mode)) written <<- c(written, path)
  if (!path %in% names(opened)) opened[[path]] <<- changed_at(path)
}

watch_reading <- function() {
  connections <- c("file", "gzfile", "bzfile", "xzfile", "unz")
  # Packages that read a file in compiled code, such as readxl and Rcpp, resolve its path first.
  resolvers <- c("normalizePath", "path.expand")
  unwatched <<- mget(c(connections, resolvers, "readRenviron", "dyn.load"), baseenv())
  watcher <- function(name) {
    original <- unwatched[[name]]
    if (name %in% connections) return(function(description = "", open = "", ...) {
      note_file(description, if (name != "unz") open else "r")
      if (missing(open)) original(description, ...) else original(description, open, ...)
    })
    function(...) {
      caller <- topenv(parent.frame())
      if (!name %in% resolvers || (isNamespace(caller) && !isBaseNamespace(caller))) note_file(..1)
      original(...)
    }
  }
  for (name in names(unwatched)) replace_in_base(name, watcher(name))
  for (name in c(".Renviron", "renv.lock", Sys.getenv("R_PROFILE_USER"))) if (file.exists(name)) note_file(name)
}

package_folders <- function() {
  normalizePath(vapply(setdiff(loadedNamespaces(), "base"), getNamespaceInfo, "", "path"), mustWork = FALSE)
}

# Those of the files that exist and belong to no library.
own_files <- function(paths) {
  installed <- Filter(function(package) dir.exists(file.path(package, "Meta")), package_folders())
  libraries <- normalizePath(c(R.home(), .libPaths(), installed, tempdir(), folder), mustWork = FALSE)
  libraries <- libraries[!vapply(libraries, is_within, NA, path = paste0(study_folder, "/"))]
  Filter(function(path) utils::file_test("-f", path) && !is_within(normalizePath(path), libraries), paths)
}

# Stops observing all but source(), and gives the study's own files that were read.
finish_reading <- function() {
  for (name in names(unwatched)) replace_in_base(name, unwatched[[name]])
  for (name in c("source", "sys.source")) replace_in_base(name, noting_source(baseenv()[[name]]))
  paths <- own_files(as.character(names(opened)))
  read <- setdiff(paths[!is.na(opened[paths])], written)
  list(paths = read, changed_at = unname(opened[read]), has_created = anyNA(opened[paths]))
}

# The note goes into the function's body, since source(local = TRUE) would take a wrapper for its caller.
noting_source <- function(f) {
  body(f) <- bquote({
    if (!missing(file)) .(note_source)(file)
    .(body(f))
  })
  f
}

noted_sources <- new.env() # By absolute path: when each had last changed.

# Python checks each version of a file against the study's registered code.
note_source <- function(name) {
  if (!is_path(name)) return()
  path <- if (grepl("^[/~]", name)) path.expand(name) else file.path(getwd(), name)
  stamp <- changed_at(path)
  if (identical(noted_sources[[path]], stamp) || is_within(path, temporary_folder)) return()
  noted_sources[[path]] <- stamp
  notes$sourced <<- c(notes$sourced, own_files(path))
}
