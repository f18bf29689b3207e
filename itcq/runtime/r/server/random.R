# Filling the whole state of R's generator from 624 words.

# The first element of .Random.seed. 10403 is Mersenne-Twister with Inversion and Rejection.
generator <- 10403L
is_twister <- TRUE
is_box_muller <- FALSE

# Go on with the kinds that the user's code has chosen.
adopt_generator <- function() {
  kinds <- RNGkind()
  if (!kinds[[1]] %in% c("Mersenne-Twister", "L'Ecuyer-CMRG") || kinds[[2]] == "user-supplied") {
    refuse(
      "itcq cannot seed the generator that RNGkind() has chosen (", toString(kinds[1:2]), "). ",
      "Use Mersenne-Twister or L'Ecuyer-CMRG."
    )
  }
  if (is.null(globalenv()$.Random.seed)) stats::runif(1)
  generator <<- globalenv()$.Random.seed[[1]]
  is_twister <<- kinds[[1]] == "Mersenne-Twister"
  is_box_muller <<- kinds[[2]] == "Box-Muller"
}

random_seed <- function(words) {
  # Position 624 makes the twister start a new block. L'Ecuyer's six words must be positive.
  if (is_twister) c(generator, 624L, words) else c(generator, pmax(abs(words[1:6]), 1L, na.rm = TRUE))
}

set_state <- function(words) {
  if (is_box_muller) RNGkind(normal.kind = "Box-Muller") # It keeps a spare draw outside .Random.seed.
  global$.Random.seed <- random_seed(words)
}

global <- globalenv()

# Enough of the state to tell whether two tasks left the generator in the same place.
final_state <- function() {
  state <- global$.Random.seed
  if (length(state) >= 4L) state[3:4] else c(NA, NA)
}
