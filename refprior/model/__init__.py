"""What the user states: a likelihood, and the ranges of its parameters."""
