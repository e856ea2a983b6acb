# The three solvers race to one gap on one grid.
likelihood: Bernoulli(p)
parameters:
  p: [0, 1]
n: [10, 100]
grid: 1001
tol: 1e-6
solver: [newton, blahut-arimoto, gradient]
