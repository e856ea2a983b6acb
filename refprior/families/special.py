"""Special functions that keep their digits at large arguments, on NumPy or JAX arrays."""

from refprior.arrays import Value, namespace


def trigamma_excess(x: Value) -> Value:
    """ψ₁(x) - 1/x, by the recurrence up to x + 12 and Stirling's series there."""
    total = sum(1 / ((x + k) ** 2 * (x + k + 1)) for k in range(12))
    r = 1 / (x + 12)
    s = r * r
    return total + s * (1 / 2 + r * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66)))))


def trigamma(x: Value) -> Value:
    return trigamma_excess(x) + 1 / x


def cholesky2(first: Value, cross: Value, determinant: Value) -> list[list[Value]]:
    """The upper root of a symmetric 2 × 2 matrix, from its first row and its determinant."""
    xp = namespace(first, determinant)
    root = xp.sqrt(first)
    return [[root, cross / root], [0.0, xp.sqrt(xp.maximum(determinant, 0) / first)]]
