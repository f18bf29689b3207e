# Messages to and from Python, on pipes of their own. process.py describes their format.

pipe_paths <- paste0("/dev/fd/", strsplit(Sys.getenv("ITCQ_R_PIPES"), " ")[[1]])
process_id <- Sys.getpid()

# Gives a function that returns the connection, and opens it again if the user's code has closed it.
lasting_pipe <- function(path, mode) {
  connection <- NULL
  number <- -1L
  function() {
    is_open <- any(getAllConnections() == number) &&
      identical(attr(getConnection(number), "conn_id"), attr(connection, "conn_id"))
    if (!is_open) {
      connection <<- file(path, mode, raw = TRUE)
      number <<- as.integer(connection)
    }
    connection
  }
}

requests <- lasting_pipe(pipe_paths[[1]], "rb")
replies <- lasting_pipe(pipe_paths[[2]], "wb")

receive <- function() {
  size <- readBin(requests(), "double")
  if (length(size)) unserialize(readBin(requests(), "raw", size))
}

send <- function(numbers, bytes = NULL) {
  end_if_forked()
  pipe <- replies()
  writeBin(as.double(c(length(numbers), length(bytes), numbers)), pipe)
  if (length(bytes)) writeBin(bytes, pipe)
  flush.connection(pipe)
}

send_value <- function(value) send(NULL, serialize(value, NULL, version = 2))

# A forked process must neither answer, nor end as R does, which removes the temporary folder that it shares.
end_if_forked <- function() {
  if (Sys.getpid() != process_id) tools::pskill(Sys.getpid(), tools::SIGKILL)
}
