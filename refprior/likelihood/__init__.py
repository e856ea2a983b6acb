"""The compiled model, and the numerical laws of the families that have no closed forms."""
