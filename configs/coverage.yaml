# How often a 95% interval for a proportion holds the truth, under each prior.
likelihood: Bernoulli(p)
parameters:
  p: [0, 1]
coverage:
  n: 20
  at:
    p: linspace(0.01, 0.5, 99)
