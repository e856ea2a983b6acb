"""A tabulated density, handed to NumPyro, PyMC or Stan."""
