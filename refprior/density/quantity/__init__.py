"""The distribution and the moments of a function of the parameters."""
