// Multilevel network meta-regression (ML-NMR) with a binary or an M-spline survival outcome.
//
// Arms 1 and 2 (P and A) have individual data. Every later pair of arms (P and B) is a study that
// reports only the mean and SD of each covariate, so its likelihood is averaged over Q points.
// Within an arm, the people who had an event come first.
//
// The speed depends on `stanc --O1` storing every vector and matrix of the model block as a struct
// of arrays. Indexing one element inside a loop silently loses that, hence the slices such as [a:a].
data {
  int<lower=0, upper=1> survival;
  int<lower=0, upper=1> random_effects;
  int<lower=0, upper=1> regression;
  int<lower=1> S; // studies with aggregate data
  int<lower=1> p; // covariates
  int<lower=1> Q; // integration points
  array[2 * S + 2] int<lower=1> people;
  array[2 * S + 2] int<lower=0> events;
  matrix[people[1] + people[2], p] x;
  matrix[p, 2 * S] x_mean;
  matrix<lower=0>[p, 2 * S] x_sd;
  matrix[Q, p] points; // on the standard normal scale
  real target_x1;

  int<lower=1> B; // spline basis functions
  matrix[survival * sum(events), B] hazard_basis; // M-splines at the event times
  matrix[survival * sum(people), B] cumulative_basis; // their integrals, at everyone's time
  matrix[B - 1, survival * (S + 1)] walk_location;
  matrix[B - 1, survival * (S + 1)] walk_weight;
}
transformed data {
  int arms = 2 * S + 2;
  int N = people[1] + people[2];
  // Without a regression nothing depends on the covariates, so there is nothing to integrate.
  int K = regression * p;
  int nodes = regression ? Q : 1;

  vector[2 * S] arm_size = to_vector(people[3 : ]);
  vector[p] centre = (x' * ones_vector(N) + x_mean * arm_size
                      + (points' * ones_vector(Q) / Q) .* (x_sd * arm_size)) / sum(people);

  // An arm's linear predictor is (1, v) times K + 1 coefficients of its own, where v is a person's
  // centred covariates or an integration point. So all the aggregate arms share one small matrix.
  matrix[N, K + 1] individuals = append_col(ones_vector(N), (x - rep_matrix(centre', N))[ : , 1 : K]);
  matrix[nodes, K + 1] grid = append_col(ones_vector(nodes), points[1 : nodes, 1 : K]);
  matrix[K, arms] shift = append_col(rep_matrix(0, p, 2), x_mean - rep_matrix(centre, 2 * S))[1 : K];
  matrix[K, arms] spread = append_col(rep_matrix(1, p, 2), x_sd)[1 : K];
  row_vector[nodes] equal_weights = rep_row_vector(1.0 / nodes, nodes);
  matrix[K, 2] modifier = append_row(ones_row_vector(2), rep_matrix(0, p - 1, 2))[1 : K];
  // These stack rows by multiplication, because append_row has no struct-of-arrays form.
  vector[K + 1] intercept_row = one_hot_vector(K + 1, 1);
  matrix[K + 1, K] sum_into_intercept = rep_matrix(intercept_row, K);
  matrix[K + 1, K] slope_rows = identity_matrix(K + 1)[ : , 2 : (K + 1)];

  array[arms] int study;
  matrix[arms, 2] treatment = rep_matrix(0, arms, 2); // indicators of A and B
  array[arms + 1] int people_before = append_array({0}, cumulative_sum(people));
  array[arms + 1] int events_before = append_array({0}, cumulative_sum(events));
  for (a in 1 : arms) {
    study[a] = (a + 1) %/% 2;
    treatment[a, min(study[a], 2)] = a % 2 == 0;
  }
  vector[arms] active = treatment * ones_vector(2);
  array[N] int y;
  for (a in 1 : 2) {
    for (i in 1 : people[a]) {
      y[people_before[a] + i] = i <= events[a];
    }
  }

  // Running sums of a random walk's steps, below a first row of zeros that identifies the softmax.
  matrix[B, B - 1] running_sum = rep_matrix(0, B, B - 1);
  for (s in 2 : B) {
    running_sum[s, 1 : (s - 1)] = ones_row_vector(s - 1);
  }
  matrix[B, cols(walk_location)] constant_hazard = append_row(zeros_row_vector(cols(walk_location)),
                                                              walk_location);
  vector[nodes] zeros = zeros_vector(nodes);
  vector[1] one = ones_vector(1);
}
parameters {
  vector[S + 1] mu;
  vector[2] d;
  vector[K] beta;
  vector[2 * regression] gamma;
  vector[random_effects * (S + 1)] z;
  array[random_effects] real<lower=0> tau;
  vector<lower=0>[survival * (S + 1)] sigma;
  matrix[B - 1, survival * (S + 1)] u;
}
model {
  mu ~ normal(0, 100);
  d ~ normal(0, 10);
  vector[arms] level = mu[study] + treatment * d;
  if (random_effects) {
    z ~ std_normal();
    tau ~ normal(0, 5);
    level = level + tau[1] * (active .* z[study]);
  }

  matrix[K + 1, arms] coefficients = intercept_row * level';
  if (regression) {
    beta ~ normal(0, 10);
    gamma ~ normal(0, 10);
    matrix[K, arms] slopes = rep_matrix(beta, arms) + diag_post_multiply(modifier, gamma) * treatment';
    coefficients = coefficients + sum_into_intercept * (shift .* slopes) + slope_rows * (spread .* slopes);
  }

  if (!survival) {
    for (a in 1 : 2) {
      int first = people_before[a] + 1;
      int last = people_before[a + 1];
      y[first : last] ~ bernoulli_logit_glm(individuals[first : last], 0, coefficients[ : , a]);
    }
    matrix[nodes, 2 * S] eta = grid * coefficients[ : , 3 : arms];
    row_vector[2 * S] risk = equal_weights * inv_logit(eta);
    if (sum(inv(risk .* (1 - risk) + 1e-9)) < 1e6) {
      events[3 : arms] ~ binomial(people[3 : arms], risk);
    } else {
      // A risk this near 0 or 1 keeps its digits only on the slower log scale.
      for (a in 3 : arms) {
        target += events[a] * log_sum_exp(-log1p_exp(-eta[ : , a - 2]))
                  + (people[a] - events[a]) * log_sum_exp(-log1p_exp(eta[ : , a - 2]))
                  - people[a] * log(nodes);
      }
    }
  } else {
    sigma ~ std_normal();
    target += -0.5 * sum(square(u));
    matrix[B, S + 1] walk = constant_hazard + diag_post_multiply(running_sum * (walk_weight .* u), sigma);

    for (j in 1 : (S + 1)) {
      int before = people_before[2 * j - 1];
      int size_j = people_before[2 * j + 1] - before;
      vector[B] spline = softmax(walk[ : , j]);
      target += sum(log(hazard_basis[(events_before[2 * j - 1] + 1) : events_before[2 * j + 1]] * spline));
      // Each person's log survival probability, were eta zero.
      matrix[size_j, 1] baseline = rep_matrix(cumulative_basis[(before + 1) : (before + size_j)] * -spline, 1);

      for (a in (2 * j - 1) : (2 * j)) {
        int first = people_before[a] - before + 1;
        int last = people_before[a + 1] - before;
        int D = events[a];
        if (j == 1) {
          vector[people[a]] eta = individuals[first : last] * coefficients[ : , a];
          target += sum(eta[1 : D]) + dot_product(baseline[first : last, 1], exp(eta));
          continue;
        }
        // Person i contributes the log of the mean over q of exp(l[i, q]), where
        //   l[i, q] = event[i] * eta[q] + baseline[i] * ratio[q].
        // A categorical GLM at any class k is l[i, k] - log_sum_exp(l[i, :]), so it gives all those
        // sums in one call: safe from underflow, and with no people x points autodiff matrix.
        vector[nodes] eta = grid * coefficients[ : , a];
        matrix[1, nodes] ratio = one * exp(eta)'; // rep_matrix of a row loses its gradient in Stan 2.39
        real total = sum(baseline[first : last]);
        int k = 1;
        if (-total * sum(ratio[ : , 1 : 1]) > 1e4) {
          // Subtracting so large an l[i, k] would cancel digits. At the lowest hazard it does not.
          array[K + 1] real w;
          for (c in 1 : (K + 1)) {
            w[c] = sum(coefficients[c : c, a]);
          }
          k = sort_indices_asc(grid * to_vector(w))[1];
        }
        target += D * sum(eta[k : k]) + total * sum(ratio[ : , k : k]) - people[a] * log(nodes);
        if (D > 0) {
          target += -categorical_logit_glm_lpmf(k | baseline[first : (first + D - 1)], eta, ratio);
        }
        if (D < people[a]) {
          target += -categorical_logit_glm_lpmf(k | baseline[(first + D) : last], zeros, ratio);
        }
      }
    }
  }
}
generated quantities {
  real contrast = d[2] - d[1]; // B against A, at target_x1 on the covariate's own scale
  if (regression) {
    contrast += (target_x1 - centre[1]) * (gamma[2] - gamma[1]);
  }
}
