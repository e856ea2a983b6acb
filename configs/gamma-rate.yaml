# The reference prior of a gamma distribution when its rate is of interest.
likelihood: Gamma(shape, rate)
parameters:
  shape: [0.1, 10]
  rate: [0.1, 10]
order: [rate, shape]
