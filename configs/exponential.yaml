# The rate of a waiting time.
likelihood: Exponential(rate)
parameters:
  rate: [0.1, 10]
n: [1, 2, 5, 10, 100, 1000]
