# The spread between eight schools, with each school's own effect integrated out.
likelihood: Normal(mu, sqrt(s**2 + tau**2))
parameters:
  mu: [-inf, inf]
  tau: [0, inf]
constants:
  s: [15, 10, 16, 11, 9, 11, 10, 18]
order: [mu, tau]
data: [[28, 8, -3, 7, -1, 1, 18, 12]]
