// Multilevel network meta-regression (ML-NMR) with a binary, a normal or an M-spline survival outcome.
//
// Arms 1 and 2 (P and A) have individual data. Every later pair of arms (P and B) is a study that
// reports only the mean and SD of each covariate, so its likelihood is averaged over Q points.
// Within an arm, the people who had an event come first.
//
// The speed depends on `stanc --O1` storing every vector and matrix of the model block as a struct
// of arrays. Indexing one element inside a loop silently loses that, hence the slices such as [a:a].
data {
  int<lower=0, upper=1> survival;
  int<lower=0, upper=1 - survival> continuous; // With neither, the outcome is binary.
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

  vector[continuous * (people[1] + people[2])] y;
  vector[continuous * 2 * S] y_mean; // of each aggregate arm
  vector<lower=0>[continuous * 2 * S] y_se;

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

  array[arms + 1] int people_before = append_array({0}, cumulative_sum(people));
  array[arms + 1] int events_before = append_array({0}, cumulative_sum(events));
  array[arms] int study;
  matrix[arms, 2] treatment = rep_matrix(0, arms, 2); // indicators of A and B
  for (a in 1 : arms) {
    study[a] = (a + 1) %/% 2;
    treatment[a, min(study[a], 2)] = a % 2 == 0;
  }
  vector[arms] active = treatment * ones_vector(2);

  // An arm's linear predictor is (1, v) times K + 1 coefficients of its own, where v is a person's
  // centred covariates or an integration point. So all the aggregate arms share one small matrix.
  matrix[N, K + 1] individuals = append_col(ones_vector(N), (x - rep_matrix(centre', N))[ : , 1 : K]);
  matrix[nodes, K + 1] grid = append_col(ones_vector(nodes), points[1 : nodes, 1 : K]);
  // The arm's centred covariates are shift + spread .* v.
  matrix[arms, p] shift = append_row(rep_matrix(0, 2, p), x_mean' - rep_matrix(centre', 2 * S));
  matrix[arms, p] spread = append_row(rep_matrix(1, 2, p), x_sd');
  matrix[arms, 2] modifier_shift = diag_pre_multiply(shift[ : , 1], treatment);
  matrix[arms, 2] modifier_spread = diag_pre_multiply(spread[ : , 1], treatment);
  // Rows are stacked by multiplication, because append_row has no struct-of-arrays form.
  vector[K + 1] intercept_row = one_hot_vector(K + 1, 1);
  vector[K + 1] modifier_row = one_hot_vector(K + 1, 1 + regression);
  matrix[K + 1, K] slope_rows = identity_matrix(K + 1)[ : , 2 : (K + 1)];
  matrix[K + 1, arms] slope_scale = append_row(zeros_row_vector(arms), spread')[1 : (K + 1)];

  // An event at eta is as likely as none at -eta, so the binary likelihood needs no vector of outcomes.
  matrix[N, K + 1] signed_individuals = individuals;
  for (a in 1 : 2) {
    for (i in (people_before[a] + 1) : (people_before[a] + events[a])) {
      signed_individuals[i] = -individuals[i];
    }
  }
  vector[nodes] equal_weights = uniform_simplex(nodes);

  // Running sums of a random walk's steps, below a first row of zeros that identifies the softmax.
  matrix[B, B - 1] running_sum = rep_matrix(0, B, B - 1);
  for (s in 2 : B) {
    running_sum[s, 1 : (s - 1)] = ones_row_vector(s - 1);
  }
  matrix[B, cols(walk_location)] constant_hazard = append_row(zeros_row_vector(cols(walk_location)),
                                                              walk_location);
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
  array[2 * continuous] real<lower=0> residual_sd; // of each arm with individual data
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

  matrix[K + 1, arms] coefficients;
  if (regression) {
    beta ~ normal(0, 10);
    gamma ~ normal(0, 10);
    coefficients = intercept_row * (level + shift * beta + modifier_shift * gamma)'
                   + diag_pre_multiply(slope_rows * beta, slope_scale)
                   + modifier_row * (modifier_spread * gamma)';
  } else {
    coefficients = intercept_row * level';
  }

  if (continuous) {
    for (a in 1 : 2) {
      residual_sd[a] ~ normal(0, 5);
      y[(people_before[a] + 1) : people_before[a + 1]] ~ normal_id_glm(
        individuals[(people_before[a] + 1) : people_before[a + 1]], 0, coefficients[ : , a], residual_sd[a]);
    }
    // The identity link would allow one point at the mean. All are used, as any other link needs.
    matrix[nodes, 2 * S] eta = grid * coefficients[ : , 3 : arms];
    y_mean ~ normal(equal_weights' * eta, y_se);
  } else if (!survival) {
    for (a in 1 : 2) {
      0 ~ bernoulli_logit_glm(signed_individuals[(people_before[a] + 1) : people_before[a + 1]], 0,
                              coefficients[ : , a]);
    }
    matrix[nodes, 2 * S] eta = grid * coefficients[ : , 3 : arms];
    row_vector[2 * S] risk = equal_weights' * inv_logit(eta);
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

    for (a in 1 : arms) {
      int n = people[a];
      int D = events[a];
      int before = people_before[a];
      vector[B] spline = softmax(walk[ : , study[a]]);
      target += sum(log(hazard_basis[(events_before[a] + 1) : events_before[a + 1]] * spline));
      // Each person's log survival probability, were eta zero.
      vector[n] baseline = cumulative_basis[(before + 1) : (before + n)] * -spline;

      if (a <= 2) {
        vector[n] eta = individuals[(before + 1) : (before + n)] * coefficients[ : , a];
        target += sum(eta[1 : D]) + dot_product(baseline, exp(eta));
      } else {
        // A person's likelihood is averaged over the points, relative to its value at one point k.
        // That makes one term of each sum 1, so no sum underflows. Nor does any term overflow, if
        // the cumulative hazards at k are modest, or else k is the point of lowest hazard.
        vector[nodes] eta = grid * coefficients[ : , a];
        real total = sum(baseline);
        real eta_k = sum(eta[1 : 1]);
        if (-total * exp(eta_k) > 300) {
          array[K + 1] real w;
          for (c in 1 : (K + 1)) {
            w[c] = sum(coefficients[c : c, a]);
          }
          eta_k = min(grid * to_vector(w));
        }
        vector[nodes] ratio = exp(eta - eta_k);
        vector[nodes] excess = exp(eta_k) * (ratio - 1);
        target += D * (eta_k - log(nodes)) + total * exp(eta_k)
                  + sum(log(exp(baseline[1 : D] * excess') * ratio))
                  + sum(log(exp(baseline[(D + 1) : n] * excess') * equal_weights));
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
