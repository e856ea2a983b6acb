# Four decays seen at eight times, where Jeffreys' prior wastes information. Takes minutes.
likelihood: Normal((exp(-a * t) + exp(-b * t) + exp(-c * t) + exp(-d * t)) / 4, 0.1)
parameters:
  a: [0, 5]
  b: [a, 5]
  c: [b, 5]
  d: [c, 5]
constants:
  t: linspace(0.5, 4, 8)
n: 1
