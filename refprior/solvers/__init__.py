"""Maximisers of the information over the rows of a channel."""
