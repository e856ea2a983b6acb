"""What the user states: families, ranges, and the link between them."""
