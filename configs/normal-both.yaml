# A normal with both its mean and its standard deviation unknown.
likelihood: Normal(mu, sigma)
parameters:
  mu: [-1, 1]
  sigma: [0.5, 2]
n: [2, 5, 20, 100]
