"""Where in the ranges the model and the cost change, and how fast."""
