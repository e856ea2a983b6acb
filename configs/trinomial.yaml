# Three outcomes: a prior on the simplex.
likelihood: Categorical([a, b, 1 - a - b])
parameters:
  a: [0, 1]
  b: [0, 1 - a]
n: [2, 5, 10, 30]
