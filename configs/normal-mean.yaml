# The mean of a normal: the amplitude-limited Gaussian channel.
likelihood: Normal(mu, 1)
parameters:
  mu: [-1, 1]
n: [1, 4, 25, 100, 1000, 10000]
