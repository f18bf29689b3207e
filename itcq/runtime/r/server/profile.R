# R runs this in place of the user's profile, so that what that profile reads can be observed.
source(file.path(Sys.getenv("ITCQ_R_SERVER"), "setup.R"))
getOption("itcq.server")$run_profile()
