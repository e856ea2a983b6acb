# A coin tossed n times: the optimum tends to Jeffreys' Beta(1/2, 1/2).
likelihood: Bernoulli(p)
parameters:
  p: [0, 1]
n: [1, 2, 5, 10, 100, 1000, 10000, 100000, 1000000]
