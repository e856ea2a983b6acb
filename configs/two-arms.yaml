# The difference between two arms of a trial: 5 of 8 against 2 of 9.
likelihood:
  - Binomial(8, p + d)
  - Binomial(9, p)
parameters:
  d: [-1, 1]
  p:
    - max(0, -d)
    - min(1, 1 - d)
order: [d, p]
data: [[5], [2]]  # a list for each arm
