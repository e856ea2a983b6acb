"""Sufficient statistics, each on finitely many outcomes."""
