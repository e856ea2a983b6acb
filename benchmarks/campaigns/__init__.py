"""Seeded random problems, each answer checked against a truth that NumPy and SciPy alone provide.

A campaign is a module of this package with a function ``trial(seed) -> Verdict``.
"""
