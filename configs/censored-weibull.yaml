# Weibull lifetimes in a test that ends at time 2.
likelihood: Censored(Weibull(shape, scale), above=2)
parameters:
  shape: [0.8, 3]
  scale: [0.5, 3]
n: [1, 5]
