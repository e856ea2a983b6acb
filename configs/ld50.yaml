# The dose that kills half, from five animals at each of four log doses.
likelihood: Binomial(5, expit(exp(c) * (dose - m)))
parameters:
  m: [-2, 2]  # the log LD50
  c: [-4, 6]  # the log slope
constants:
  dose: [-0.86, -0.3, -0.05, 0.73]
order: [m, c]
data: [[0, 1, 3, 5]]
derived:
  ld50: exp(m)
