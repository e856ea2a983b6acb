"""The panels, each drawn on given axes from plain arrays."""

from itertools import cycle
from typing import Any

import numpy as np

from refprior.arrays import Array, evenly
from refprior.plots.page import GUIDE, LIMIT, OPTIMUM, Curve, is_scale, name_axis, plain

_STYLES = ("-", "--", ":", "-.")


def _shown_density(curve: Curve, logarithmic: bool) -> Array:
    return curve.density * curve.x if logarithmic else curve.density


def _ceiling(curve: Curve, density: Array) -> float:
    """A top for the axis that a pole at an end does not set."""
    finite = density[np.isfinite(density)]
    return 1.15 * min(finite.max(), 3 * np.interp([0.25, 0.5, 0.75], curve.cdf, np.nan_to_num(density)).max())


def atoms(
    axes: Any, title: str, name: str, x: Array, weights: Array, resolved: Array, curve: Curve | None, legend: bool
) -> None:
    """True atoms as stems. Points that only stand for a density are drawn as one."""
    span = x if curve is None else curve.span
    logarithmic, handles = is_scale(span), []
    if resolved.any():
        axes.vlines(x[resolved], 0, weights[resolved], color=OPTIMUM, lw=1.5)
        handles += axes.plot(x[resolved], weights[resolved], "o", ms=4, color=OPTIMUM, label="optimum: atoms")
    axes.set(title=title, ylabel="mass of an atom", ylim=(0, 1.6 * weights[resolved].max(initial=0) or 1))
    name_axis(axes, name, span)
    if curve is not None or not resolved.all():
        behind, top = axes.twinx(), 0.0
        axes.set_zorder(behind.get_zorder() + 1)
        axes.patch.set_visible(False)
        behind.spines["top"].set_visible(False)
        if weights[~resolved].sum() > 1e-3 and (~resolved).sum() > 3:
            place, mass = (np.log(x) if logarithmic else x)[~resolved], weights[~resolved].cumsum()
            weighty = int(mass[-1] ** 2 / np.square(weights[~resolved]).sum())  # so that no bin lies within one point
            count = min(len(mass) // 8 + 2, weighty + 2, 40)
            edges = np.unique(np.interp(np.linspace(mass[0], mass[-1], count), mass, place))
            heights = np.diff(np.interp(edges, place, mass)) / np.diff(edges)
            handles.append(
                behind.stairs(
                    heights,
                    np.exp(edges) if logarithmic else edges,
                    fill=True,
                    color=OPTIMUM,
                    alpha=0.25,
                    label="optimum: atoms not resolved",
                )
            )
            top = 1.3 * np.quantile(heights, 0.8) if len(heights) else 0
        if curve is not None:
            density = _shown_density(curve, logarithmic)
            handles += behind.plot(curve.x, density, color=LIMIT, label=plain(curve.label))
            top = max(top, _ceiling(curve, density))
        behind.set(ylabel=f"density of {'log ' * logarithmic}{plain(name)}", ylim=(0, 1.3 * top or 1))
    if legend:
        axes.legend(handles=handles, fontsize=8, frameon=False, loc="upper center")


def cdfs(axes: Any, title: str, name: str, x: Array, weights: Array, curve: Curve | None, legend: bool) -> None:
    order = np.argsort(x)
    steps = evenly(np.column_stack([x[order], weights[order].cumsum()]), 4000)
    axes.step(
        np.append(steps[0, 0], steps[:, 0]), np.append(0, steps[:, 1]), where="post", color=OPTIMUM, label="optimum"
    )
    if curve is not None:
        axes.plot(curve.x, curve.cdf, color=LIMIT, ls="--", label=plain(curve.label))
    axes.set(title=title, ylabel="cumulative probability")
    name_axis(axes, name, x if curve is None else curve.span)
    if legend:
        axes.legend(fontsize=8, frameon=False)


def risk(
    axes: Any, title: str, name: str, curve: tuple[Array, Array], ceiling: float, touching: Array, legend: bool
) -> None:
    x, values = curve
    axes.axhline(ceiling, color=GUIDE, lw=1, ls="--", label="ceiling: the capacity")
    axes.plot(x, values, color=OPTIMUM, lw=1.2, label="D: information gained at this value")
    axes.plot(touching, np.interp(touching, x, values), "o", ms=4, color=LIMIT, label="atoms")
    depth = max(ceiling - values.min(), 1e-6)
    axes.set(title=title, ylabel="nats", ylim=(ceiling - 1.05 * depth, ceiling + 0.5 * depth))
    axes.ticklabel_format(axis="y", useOffset=False)
    name_axis(axes, name, x if is_scale(x[[0, len(x) // 2, -1]]) else np.zeros(1))
    if legend:
        axes.legend(fontsize=8, frameon=False, loc="upper center")


def plane(
    axes: Any, title: str, points: dict[str, Array], weights: Array, field: tuple[str, Array, Array, Array] | None
) -> None:
    """Atoms in two dimensions, by area, over a smooth prior's density."""
    (first, x), (second, y) = points.items()
    if field is not None:
        label, grid_x, grid_y, density = field
        top = np.quantile(density[np.isfinite(density)], 0.95)
        shown = axes.contourf(
            grid_x, grid_y, np.minimum(density, top), np.linspace(0, top * 1.001, 21), cmap="Oranges", alpha=0.8
        )
        axes.figure.colorbar(shown, ax=axes, label=f"{plain(label)} density", format="%.2g")
    axes.scatter(
        x,
        y,
        s=np.minimum(120, 3000 / len(x) ** 0.8) * weights / weights.max(),
        color=OPTIMUM,
        clip_on=False,
        zorder=3,
        lw=0,
    )
    axes.set(title=title, xlabel=plain(first), ylabel=plain(second))


def against_n(
    axes: Any, sizes: list[int], lines: dict[str, list[float | None]], ylabel: str, logarithmic: bool
) -> None:
    order = np.argsort(sizes)
    for (label, values), style in zip(lines.items(), [(OPTIMUM, "o-"), (LIMIT, "s-"), (GUIDE, "--")], strict=False):
        if any(value is not None for value in values):
            axes.plot(
                np.array(sizes)[order],
                np.array(values, dtype=float)[order],
                style[1],
                color=style[0],
                ms=4,
                label=label,
            )
    axes.set(
        xscale="log", yscale="log" if logarithmic else "linear", xlabel="n, the number of observations", ylabel=ylabel
    )
    axes.legend(frameon=False)


def gaps(axes: Any, title: str, histories: dict[str, Array]) -> None:
    for (label, gap), style in zip(histories.items(), cycle(_STYLES)):
        axes.loglog(np.arange(1, len(gap) + 1), np.maximum(gap, 1e-16), style, label=plain(label))
    axes.set(title=title, xlabel="step", ylabel="gap to the upper bound (nats)")
    axes.legend(frameon=False)


def densities(axes: Any, name: str, curves: list[Curve], relative: bool) -> None:
    logarithmic, top = all(is_scale(curve.span) for curve in curves), 0.0
    for curve, style in zip(curves, cycle(_STYLES)):
        axes.plot(curve.x, curve.density, style, label=plain(curve.label))
        top = max(top, _ceiling(curve, curve.density))
    axes.set(xlabel=plain(name), ylabel="relative density, others fixed" if relative else "density")
    axes.set(**({"xscale": "log", "yscale": "log"} if logarithmic else {"ylim": (0, top)}))
    axes.legend(frameon=False)


def coverage(axes: Any, name: str, x: Array, level: float, lines: dict[str, tuple[Array, Array]]) -> None:
    axes.axhline(level, color=GUIDE, lw=1, ls="--", label=f"nominal {level:g}")
    for (label, (values, errors)), style in zip(lines.items(), cycle(_STYLES)):
        axes.errorbar(
            x,
            values,
            errors if errors.any() else None,
            ls=style,
            marker="o" if len(x) < 25 else None,
            ms=4,
            lw=1.2,
            capsize=2,
            label=plain(label),
        )
    axes.set(xlabel=f"true {plain(name)}", ylabel="share of intervals that hold the truth")
    axes.legend(frameon=False)
