# The standard deviation of a normal: the optimum tends to 1/sigma.
likelihood: Normal(0, sigma)
parameters:
  sigma: [0.1, 10]
n: [1, 2, 5, 10, 100, 1000]
