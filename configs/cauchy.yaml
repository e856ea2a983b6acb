# A Cauchy location has no sufficient statistic: quadrature at small n, sampling beyond.
likelihood: Cauchy(mu, 1)
parameters:
  mu: [-3, 3]
n: [1, 2, 5, 20]
