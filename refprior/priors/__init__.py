"""Jeffreys', ordered, irregular and maximum-entropy priors."""
