"""What the figures share: colours, labels, and the layout of a page."""

from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from refprior.arrays import Array

OPTIMUM, LIMIT, GUIDE = "#0b5394", "#d55e00", "0.45"


class Curve(NamedTuple):
    """A smooth prior's marginal."""

    label: str
    x: Array
    density: Array
    cdf: Array


class Section(NamedTuple):
    """A titled row or grid of panels, each drawn by a function of its axes."""

    title: str
    panels: list[Callable[[Any], None]]
    columns: int = 3

    @property
    def shape(self) -> tuple[int, int]:
        columns = min(len(self.panels), 2 if len(self.panels) == 4 else self.columns)
        return -(-len(self.panels) // columns), columns


def plain(text: str) -> str:
    """Keep a user's name from being read as mathematics."""
    return text.replace("$", r"\$")


def name_axis(axes: Any, name: str, x: Array) -> None:
    axes.set_xlabel(plain(name))
    if is_scale(x):
        axes.set_xscale("log")


def is_scale(x: Array) -> bool:
    """Whether values are better shown on a logarithmic axis."""
    return bool(
        x.min() > 0
        and x.max() / x.min() > 30
        and np.median(x) < x.max() / 6
        and x.min() > 1e-4 * np.median(x) ** 2 / x.max()
    )


def page(sections: list[Section]) -> Figure:
    heights = [0.4 + (2.9 if len(section.panels) > 1 else 4) * section.shape[0] for section in sections]
    width = max(6.8, 4.3 * max(section.shape[1] for section in sections))
    figure = plt.figure(figsize=(width, sum(heights)), layout="constrained")
    for section, canvas in zip(
        sections, figure.subfigures(len(sections), height_ratios=heights, squeeze=False)[:, 0], strict=True
    ):
        canvas.suptitle(plain(section.title), fontweight="bold", fontsize=11)
        for index, draw in enumerate(section.panels):
            axes = canvas.add_subplot(*section.shape, index + 1)
            axes.spines[["top", "right"]].set_visible(False)
            draw(axes)
    return figure
