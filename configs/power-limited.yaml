# The Gaussian channel with a limit on mean power: the capacity is log(1 + n) / 2.
likelihood: Normal(mu, 1)
parameters:
  mu: [-12, 12]
cost: mu**2
budget: 1
n: [1, 3]
