"""Posteriors and their frequentist coverage."""
