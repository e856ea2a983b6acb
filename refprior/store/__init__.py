"""The output folder of a run, written and loaded."""
