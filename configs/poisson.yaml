# A signal counted over a known background.
likelihood: Poisson(s + b)
parameters:
  s: [0, 20]
constants:
  b: 3
n: [1, 2, 5, 10, 100, 1000]
