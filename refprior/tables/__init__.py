"""Data and matrices from text files."""
