"""The distributions of one observation."""
