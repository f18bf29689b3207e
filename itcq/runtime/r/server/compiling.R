# Compiling the functions that run for each part. R leaves these alone, since they are small and not global.

small_functions <- c(
  "as_bytes", "attempt", "end_if_forked", "end_part", "end_task", "evaluate", "final_state", "lap",
  "numbers_of", "outline", "random_seed", "replies", "run_plain", "send", "set_state", "shape_of",
  "temporary_files", "user_code"
)
parts_until_compiling <- 2000 # It takes about as long as it saves in that many, so a short study goes without.

compile_when_worthwhile <- function(parts) {
  parts_until_compiling <<- parts_until_compiling - parts
  if (parts_until_compiling > 0) return()
  for (name in small_functions) server[[name]] <- compiler::cmpfun(server[[name]])
  parts_until_compiling <<- Inf
}
