"""Smooth priors, their densities and their marginals."""
