# Answers requests until Python closes the pipe. A request names a function, and gives its arguments.

# profile.R has not run if an .Renviron names another profile.
if (is.null(getOption("itcq.server"))) source(file.path(Sys.getenv("ITCQ_R_SERVER"), "setup.R"))

local(envir = getOption("itcq.server"), {
  options(itcq.server = NULL)
  while (!is.null(request <- receive())) do.call(server[[request$action]], request$arguments)
})
