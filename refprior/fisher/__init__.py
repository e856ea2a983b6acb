"""Fisher information, held as a root."""
