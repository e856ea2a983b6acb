"""A model observed n times, with its outcomes listed or sampled."""
