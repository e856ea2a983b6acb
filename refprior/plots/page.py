"""What the figures share: colours, labels, and the layout of a page."""

from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from refprior.arrays import Array

OPTIMUM, LIMIT, GUIDE = "#0b5394", "#d55e00", "0.45"
_HEAD = 0.3  # inches, for a section's title


class Curve(NamedTuple):
    """A smooth prior's marginal."""

    label: str
    x: Array
    density: Array
    cdf: Array

    @property
    def span(self) -> Array:
        """The ends, and the median."""
        return np.array([self.x[0], np.interp(0.5, self.cdf, self.x), self.x[-1]])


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
        and x.max() / 30 > x.min()
        and np.median(x) < x.max() / 6
        and x.min() > 1e-2 * np.median(x) ** 2 / x.max()
    )


def page(sections: list[Section]) -> Figure:
    """Laid out in inches, which takes a third of the time of Matplotlib's own layout."""
    cells = [(4.4, 3.0) if len(section.panels) > 1 else (6.8, 4.2) for section in sections]
    heights = [_HEAD + section.shape[0] * high for section, (_, high) in zip(sections, cells, strict=True)]
    width = max(section.shape[1] * wide for section, (wide, _) in zip(sections, cells, strict=True))
    figure = plt.figure(figsize=(width, top := sum(heights)))
    scale = np.array([width, top, width, top])
    for section, (wide, high), height in zip(sections, cells, heights, strict=True):
        figure.text(0.5, (top - 0.25) / scale[1], plain(section.title), ha="center", fontweight="bold", fontsize=11)
        left = (width - section.shape[1] * wide) / 2
        for index, draw in enumerate(section.panels):
            row, column = divmod(index, section.shape[1])
            box = left + column * wide + 0.85, top - _HEAD - (row + 1) * high + 0.55, wide - 1.5, high - 0.9
            axes = figure.add_axes(tuple(box / scale))
            axes.spines[["top", "right"]].set_visible(False)
            draw(axes)
        top -= height
    return figure
