# A 95% upper limit on a signal, from 20 counts over a background of 10 +- 5.
likelihood: Poisson(s + b)
parameters:
  s: [0, 40]
  b: Gamma(4, 0.4)
data: [20]
side: upper
