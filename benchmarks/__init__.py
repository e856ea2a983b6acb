"""refprior's benchmark suite: ``python -m benchmarks``."""
