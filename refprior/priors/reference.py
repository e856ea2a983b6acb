"""The reference prior: the smooth limit of the optimum, for the parameters of interest."""

from typing import Any

from refprior import checks, limits
from refprior.density.smooth import Smooth
from refprior.errors import InputError
from refprior.model.affine import reordered
from refprior.model.model import Model, check_model
from refprior.priors.irregular import irregular_formula
from refprior.priors.jeffreys import fisher_of, jeffreys_formula, require_identified
from refprior.priors.ordered import ordered_formula


def groups_of(model: Model, order: Any) -> list[list[str]]:
    """The order as groups. Parameters that it leaves out follow as one group, which
    makes the prior independent of how they are written.
    """
    if order is None:
        if len(check_model(model).names) > 1:
            raise InputError(
                "with several parameters the reference prior depends on which is of interest: "
                f"pass order, such as order={model.names!r}",
                "order",
            )
        return [model.names]
    if not isinstance(order, str | list | tuple) or not order:
        raise InputError(f"order must be a list of parameter names, not {checks.brief(order)}", "order")
    groups = [check_model(model).chosen("order", group) for group in ([order] if isinstance(order, str) else order)]
    named = model.chosen("order", [name for group in groups for name in group])
    rest = [name for name in model.names if name not in named]
    return [*groups, rest] if rest else groups


def reference(model: Model, order: Any = None) -> Smooth:
    """Berger and Bernardo's reference prior. For one regular parameter it is Jeffreys' prior.

    ``order`` lists the parameters, the one of most interest first; a nested list is a group.

    >>> prior = reference(rp.Model(rp.Normal, mu=(-1, 1), sigma=(1, 4)), order=["mu", "sigma"])
    >>> round(float(prior.pdf(mu=0, sigma=1) / prior.pdf(mu=0, sigma=2)), 6)
    2.0
    """
    groups = groups_of(model, order)
    if len(groups) > 1 and len(model.names) > limits.GRID_PARAMETERS:
        raise InputError(f"an ordered reference prior takes up to {limits.GRID_PARAMETERS} parameters", "order")
    names = [name for group in groups for name in sorted(group, key=model.space.names.index)]
    space = reordered(model.space, names)
    fisher = fisher_of(model, space)
    formula = irregular_formula(fisher) if fisher.geometry.has_moving_support else None
    if formula is None and len(groups) == 1:
        formula = jeffreys_formula(fisher, space)
    elif formula is None:
        require_identified(fisher, space)
        formula = ordered_formula(fisher, space, [len(group) for group in groups])
    return Smooth("reference", formula, model.names)
