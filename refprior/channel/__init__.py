"""A model, a sample size and a set of points as an operator from priors to outcomes."""
