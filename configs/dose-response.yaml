# A logistic response at four doses, with n subjects at each.
likelihood: Bernoulli(expit(a + b * dose))
parameters:
  a: [-4, 4]
  b: [0, 10]
constants:
  dose: [-0.86, -0.3, -0.05, 0.73]
n: [1, 2, 5]
