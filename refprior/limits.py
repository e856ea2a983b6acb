"""The sizes past which input is refused. docs/limits.md explains them."""

SAMPLE_SIZE = 10**12
GRID_POINTS = 5_000_000
GRID_PARAMETERS = 4  # on a self-refining grid, in a posterior, or in an ordered prior
FISHER_LENGTH = 250_000  # of one parameter's range, in standard errors
OUTCOMES = 10_000_000  # of one statistic
SAMPLED_CELLS = 2_000  # balls of 1.2 standard errors that the ranges hold, where data sets are sampled
COMPONENTS = 100_000  # of one observation

CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 20
CONFIG_VALUES = 500_000  # after aliases are expanded
EXPRESSION_LENGTH = 10_000
EXPRESSION_DEPTH = 100
EXPRESSION_VALUES = 5_000_000  # in any array along the way
SWEEP_SIZES = 2_000
TEXT_TABLE_BYTES = 2_000_000_000
