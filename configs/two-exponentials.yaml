# A sloppy model: two decays seen at two times. The optimum sits on edges and corners.
likelihood: Normal((exp(-a * t) + exp(-b * t)) / 2, 0.1)
parameters:
  a: [0, 5]
  b: [a, 5]  # in order, as swapping the rates changes nothing
constants:
  t: [1, 3]
n: [1, 4, 16]
