"""The Fisher root of the families that know their information, through the Jacobian of the user's function."""

from typing import Any

import jax
import jax.numpy as jnp

from refprior.arrays import Value
from refprior.families.probability import ProbabilityFamily, TwoCells
from refprior.fisher.cell_rows import Cells, Predictor, cell_roots, predictor_root
from refprior.fisher.root import Root
from refprior.likelihood.link import Group, Link
from refprior.tracing.graph import with_safe_powers


def closed_roots(link: Link, groups: list[Group], theta: Value) -> tuple[Root, Root]:
    """The root at one point; and the root as it could be instead, if probabilities have lost digits.

    Args:
        link: the model.
        groups: those of its groups that have a closed form.
        theta: the point, in JAX.
    """
    families: list[Any] = []

    def arguments(point: Value) -> tuple[Any, Any]:
        families[:] = link.distributions(point)
        values = [_differentiated(families[group.index]) for group in groups]
        return values, values

    jacobians, values = jax.jacfwd(with_safe_powers(arguments), has_aux=True)(theta)
    pairs = [(Root(jnp.zeros((0, len(theta)))),) * 2]
    for group, value, jacobian in zip(groups, values, jacobians, strict=True):
        if isinstance(value, Predictor):
            pairs.append((predictor_root(families[group.index].spelling, value, jacobian),) * 2)
        elif issubclass(group.kind, ProbabilityFamily):
            pairs.append(cell_roots(group.kind, value, jacobian, theta))
        else:
            pairs += [(Root(rows),) * 2 for rows in _family_rows(group, value, jacobian)]
    likely, possible = zip(*pairs, strict=True)
    return Root.stacked(likely), Root.stacked(possible)


def _differentiated(family: Any) -> Any:
    """The arrays in which a closed-form family knows its information."""
    if isinstance(family, TwoCells) and family.spelling != "p":
        return Predictor.of(family)
    return Cells.of(family) if isinstance(family, ProbabilityFamily) else [a.ravel() for a in family.arguments()]


def _family_rows(group: Group, values: list[Value], slopes: list[Value]) -> list[Value]:
    """The family's own root times the Jacobian of its arguments."""
    pairs = zip(values, group.kind.domains, strict=True)
    values = [jnp.maximum(value, 0) if domain.low == 0 else value for value, domain in pairs]
    rows = []
    for row in group.kind.fisher_root(*values) or []:
        terms = [
            _times(entry[:, None], slope)
            for entry, slope, varies in zip(row, slopes, group.varies, strict=False)
            if varies and not isinstance(entry, float)
        ]
        rows += [sum(terms[1:], terms[0])] if terms else []
    return rows


def _times(entry: Value, slope: Value) -> Value:
    """A component that has stopped moving tells nothing, even where its family's information is infinite."""
    return jnp.where(slope == 0, jnp.where(jnp.isinf(entry), 0, entry), entry) * slope
