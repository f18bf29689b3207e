cells <- expand.grid(n = 30, shift = 0:19 / 20)

generate <- function(cell) rnorm(cell$n, cell$shift)

analyse <- function(data) {
  test <- t.test(data)
  c(estimate = test$estimate[[1]], se = test$stderr, p_value = test$p.value)
}
