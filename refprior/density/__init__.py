"""Smooth densities: where their mass is, their tables, and their marginals."""
