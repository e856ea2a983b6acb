"""A config's formulas, parsed and walked but never run."""
