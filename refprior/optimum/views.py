"""Optima and sweeps as sections of a figure."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from refprior.arrays import Array, evenly
from refprior.density.smooth import Smooth
from refprior.density.views import curve_of, field_of
from refprior.optimum.result import Optimum
from refprior.optimum.search.faint import FAINT
from refprior.plots import panels
from refprior.plots.page import Section, page

_TIGHT = 5e-3  # points this close, as a share of the distance to any others, are drawn as one atom


def overview(named: dict[str, Section]) -> Figure:
    return page(list(named.values()))


def _title(optimum: Optimum) -> str:
    return "" if optimum.n is None else f"n = {optimum.n:,}"


def _as_drawn(optimum: Optimum, name: str) -> dict[str, Array]:
    """The points on a line, less the faint ones, with an atom for each tight cluster of those that share one's mass."""
    x, weights = optimum.points[name], optimum.weights
    visible = weights > FAINT * weights.max()
    if optimum.resolved is None:
        return {"x": x, "weights": weights, "resolved": visible}
    x, weights, resolved = x[visible], weights[visible], optimum.resolved[visible]
    starts = np.flatnonzero(np.diff(x, prepend=-np.inf) > _TIGHT * np.ptp(x))
    ends = np.append(starts[1:], len(x)) - 1
    gaps = np.concatenate([[np.inf], x[starts[1:]] - x[ends[:-1]], [np.inf]])
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.ptp(x))
    is_tight = (ends > starts) & (x[ends] - x[starts] < _TIGHT * room)
    loose = np.repeat(~is_tight, ends - starts + 1)
    masses = np.add.reduceat(weights, starts)
    centres = np.add.reduceat(weights * x, starts) / masses
    return {
        "x": np.append(x[loose], centres[is_tight]),
        "weights": np.append(weights[loose], masses[is_tight]),
        "resolved": np.append(resolved[loose], is_tight[is_tight]),
    }


def sections(optima: list[Optimum], limit: Smooth | None, rows: Sequence[Any] = ()) -> dict[str, Section]:
    """Every figure that applies, by name. At most twelve sizes get panels of their own."""
    shown = [optima[index] for index in evenly(np.arange(len(optima)), 12)]
    names = list(optima[0].points)
    curves = {name: curve_of(limit, name) if limit else None for name in names}
    against = "" if limit is None else f", and the {limit.label} prior"
    found = {}
    if len(names) == 1:
        found["atoms"] = Section(
            f"The prior of most information{against}",
            [
                partial(
                    panels.atoms,
                    title=_title(o),
                    name=names[0],
                    **_as_drawn(o, names[0]),
                    curve=curves[names[0]],
                    legend=o is shown[-1] or o is shown[0],
                )
                for o in shown
            ],
        )
    elif len(names) == 2:
        field = field_of(limit, names) if limit and len(limit.names) == 2 else None
        drawn = [partial(panels.plane, title=_title(o), points=o.points, weights=o.weights, field=field) for o in shown]
        found["atoms"] = Section(f"The optimum's atoms (area is mass){against}", list(drawn))
    if optima[0].n is not None:
        found["cdfs"] = Section(
            f"Cumulative distribution of the optimum{against}",
            [
                partial(
                    panels.cdfs,
                    title=_title(o),
                    name=name,
                    x=o.points[name],
                    weights=o.weights,
                    curve=curves[name],
                    legend=o is shown[0],
                )
                for o in shown
                for name in names
            ],
            columns=3 if len(names) == 1 else len(names),
        )
    if all(o.risk for o in shown):
        found["certificate"] = Section(
            "The certificate: D stays under its ceiling, and touches it at the atoms",
            [
                partial(
                    panels.risk,
                    title=_title(o),
                    name=names[0],
                    curve=(o.risk[names[0]], o.risk["weight"]),
                    ceiling=o.upper_bound,
                    legend=o is shown[0],
                    touching=o.points[names[0]][
                        o.weights > 1e-3 * o.weights.max() if o.resolved is None else o.resolved
                    ],
                )
                for o in shown
                if o.risk and o.upper_bound is not None
            ],
        )
    return found | (_trends(rows, limit.label if limit else "Jeffreys") if rows else {})


def _trends(rows: Sequence[Any], label: str) -> dict[str, Section]:
    sizes = [row.n for row in rows]
    information = {
        "optimum (the capacity)": [row.optimum.information for row in rows],
        f"{label} prior": [row.jeffreys_information for row in rows],
        "asymptote": [row.asymptote for row in rows],
    }
    draw = partial(
        panels.against_n, sizes=sizes, lines=information, ylabel="mutual information (nats)", logarithmic=False
    )
    found = {"information": Section("Information in n observations", [draw])}
    if rows[0].kolmogorov is not None:
        lines = {
            "Kolmogorov": [row.kolmogorov for row in rows],
            "Wasserstein, in quantiles": [row.wasserstein for row in rows],
        }
        draw = partial(panels.against_n, sizes=sizes, lines=lines, ylabel="distance", logarithmic=True)
        found["distances"] = Section(f"Distance from the optimum to the {label} prior", [draw])
    return found


def race_figure(results: dict[int, dict[str, Optimum]]) -> Figure:
    drawn = [
        partial(panels.gaps, title=f"n = {n:,}", histories={label: o.history.gap for label, o in entrants.items()})
        for n, entrants in list(results.items())[:12]
    ]
    return page([Section("The solvers' gaps, step by step", list(drawn))])
