# An irregular model: the support moves, so there is a reference prior but no Jeffreys prior.
likelihood: Uniform(theta, theta**2)
parameters:
  theta: [1.5, 3]
n: [1, 2, 5]
