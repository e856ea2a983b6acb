"""The prior that maximises the information at a finite sample size."""
