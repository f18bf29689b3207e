# Putting the session back as it was after loading, so that no task depends on an earlier one.

clean <- NULL
# Sys.setlocale() makes R forget one language's ICU collation, even if the locale is then put back.
is_tailored <- FALSE

# What is quick to read, and differs whenever something needs to be put back.
outline <- function() {
  list(
    stdout(), getAllConnections(), getwd(), .Devices, parent.env(global),
    Sys.getlocale(), if (is_tailored) icuGetCollate()
  )
}

temporary_files <- function() list.files(temporary_folder, all.files = TRUE)

temporary_folder <- tempdir()

remember_session <- function() {
  replies()
  clean <<- list(
    sinks = sink.number(), message_sink = sink.number("message"), connections = open_connections(),
    folder = getwd(), devices = grDevices::dev.list(), files = temporary_files(), options = options(),
    collation = current_collation(), dates = Sys.getlocale("LC_TIME"), attached = search(),
    variables = Sys.getenv()
  )
  # Reading all the environment variables after each function would take too long.
  for (name in c("Sys.setenv", "Sys.unsetenv", "readRenviron")) {
    replace_in_base(name, spoiling_outline(baseenv()[[name]]))
  }
  is_tailored <<- startsWith(clean$collation, "ICU ") && clean$collation != "ICU root"
  remember_outline()
}

spoiling_outline <- function(f) {
  force(f)
  function(...) {
    clean$outline <<- NULL
    f(...)
  }
}

remember_outline <- function() {
  clean$outline <<- outline()
  clean$option_list <<- as.pairlist(as.list(.Options)) # A copy, since R alters .Options in place.
}

keep_additions <- function(before) {
  added <- setdiff(names(options()), names(before$options))
  clean$options[added] <<- options()[added]
  set <- variables_unlike(Sys.getenv(), before$variables)
  clean$variables[names(set)] <<- set
  clean$files <<- union(clean$files, setdiff(temporary_files(), before$files))
}

restore_session <- function() {
  if (identical(outline(), clean$outline) && identical(.Options, clean$option_list)) return()
  while (sink.number() > clean$sinks) sink()
  if (sink.number("message") != clean$message_sink) sink(type = "message")
  for (device in setdiff(grDevices::dev.list(), clean$devices)) try(grDevices::dev.off(device), silent = TRUE)
  close_connections()
  attached <- search()
  for (position in rev(which(!attached %in% clean$attached & !startsWith(attached, "package:")))) detach(pos = position)
  setwd(clean$folder)
  if (is.null(clean$outline)) restore_variables()
  if (Sys.getlocale("LC_TIME") != clean$dates) Sys.setlocale("LC_TIME", clean$dates)
  if (current_collation() != clean$collation) set_collation(clean$collation)
  restore_options()
  remember_outline()
}

open_connections <- function() lapply(setdiff(getAllConnections(), 0:2), getConnection)

# Numbers are used again once a connection is closed, so connections are told apart by their ids.
is_among <- function(connection, others) {
  any(vapply(others, function(other) identical(attr(other, "conn_id"), attr(connection, "conn_id")), NA))
}

# A cluster's sockets stay open, and so does a connection that is kept in a global variable.
close_connections <- function() {
  own <- c(clean$connections, list(requests(), replies()))
  for (connection in open_connections()) {
    if (is_among(connection, own) || inherits(connection, c("sockconn", "servsockconn"))) next
    in_variables <- Filter(function(x) inherits(x, "connection"), as.list(global, all.names = TRUE))
    if (!is_among(connection, in_variables)) try(close(connection), silent = TRUE)
  }
}

restore_options <- function() {
  now <- options()
  for (name in union(names(now), names(clean$options))) {
    if (!identical(now[[name]], clean$options[[name]])) options(structure(list(clean$options[[name]]), names = name))
  }
}

variables_unlike <- function(variables, others) {
  before <- unclass(others)[names(variables)]
  unclass(variables)[is.na(before) | before != variables]
}

restore_variables <- function() {
  now <- Sys.getenv()
  Sys.unsetenv(setdiff(names(now), names(clean$variables)))
  lost <- variables_unlike(clean$variables, now)
  if (length(lost)) do.call(Sys.setenv, as.list(lost))
}

detach_packages <- function(kept) {
  attached <- search()
  if (identical(attached, kept)) return()
  # A package comes before those that it depends on.
  for (name in attached[!attached %in% kept & startsWith(attached, "package:")]) {
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
    replace_in_base("packageStartupMessage", function(...) invisible()) # Each task would print them again.
  }
}

# Packages and files wait for the end of a task, since its methods may use those of `generate`.
end_task <- function() {
  detach_packages(clean$attached)
  remove_temporary_files()
}

remove_temporary_files <- function() {
  found <- temporary_files()
  if (identical(found, clean$files)) return()
  if (!length(found)) dir.create(temporary_folder, showWarnings = FALSE) # Even "." is gone.
  # What a task made for later ones stays: code that it compiled and loaded, or a file that a variable names.
  named <- Filter(function(x) is.character(x) && length(x) == 1, as.list(global, all.names = TRUE))
  in_use <- paste0(c(vapply(getLoadedDLLs(), `[[`, "", "path"), unlist(named)), "/")
  for (path in file.path(temporary_folder, setdiff(found, clean$files))) {
    if (!is_within(in_use, path)) unlink(path, recursive = TRUE, force = TRUE)
  }
}
