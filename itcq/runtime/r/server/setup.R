# All of itcq's code lives beneath base R, where the user's code can neither mask nor remove it.
local(envir = new.env(parent = baseenv()), {
  server <- environment()
  folder <- Sys.getenv("ITCQ_R_SERVER")
  include <- function(...) {
    for (name in c(...)) sys.source(file.path(folder, name), server, keep.source = FALSE)
  }
  include("pipes.R", "locale.R", "reading.R", "loading.R", "random.R", "cleaning.R", "calling.R", "rows.R")
  options(itcq.server = server)
  watch_reading()
})
