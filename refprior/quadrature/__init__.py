"""Integration and interpolation of plain functions of arrays."""
