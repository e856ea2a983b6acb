"""The search of D over the whole range, and the refinement of the grid that follows it."""
