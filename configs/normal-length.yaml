# The length of a normal mean in three dimensions, which Jeffreys' prior overstates.
likelihood: Normal(r * [sin(theta) * cos(phi), sin(theta) * sin(phi), cos(theta)], 1)
parameters:
  r: [0, inf]
  theta: [0, pi]
  phi: [-pi, pi]
order: [r]
data: [[1, 2, 2]]
derived:
  r_squared: r**2
