"""The commands, and the configs that they read."""
