"""Reading a user's formula from its JAX trace, to evaluate it without losing digits."""
