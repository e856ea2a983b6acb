# A normal mean with the standard deviation as a nuisance.
likelihood: Normal(mu, sigma)
parameters:
  mu: [-1, 1]
  sigma: [0.5, 2]
interest: [mu]
n: [2, 10, 100]
