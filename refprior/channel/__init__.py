"""A likelihood matrix as an operator, however it is stored. It knows no model."""
