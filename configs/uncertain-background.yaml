# A signal over a background that has a known prior.
likelihood: Poisson(s + b)
parameters:
  s: [0, 40]
  b: Gamma(4, 0.4)
n: [1, 3, 10]
