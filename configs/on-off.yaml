# Counts on a source, and off it for twice as long.
likelihood:
  - Poisson(s + b)
  - Poisson(ratio * b)
parameters:
  s: [0, 10]
  b: [0.5, 5]
constants:
  ratio: 2
n: [1, 3, 10]
