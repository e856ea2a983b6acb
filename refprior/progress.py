"""A progress bar for work whose measure is a gap that falls to a tolerance."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[float], None]


def silent(gap: float) -> None:
    """Report to nobody."""


@contextmanager
def gap_bar(label: str, tol: float, shown: bool) -> Iterator[Report]:
    """Yield a function to call with each new gap. The bar fills with the digits gained."""
    if not shown:
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(label), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)

        def report(gap: float) -> None:
            done = math.log(min(max(gap, tol), 1)) / math.log(min(tol, 0.5))
            bar.update(task, completed=done, description=f"gap {gap:.1e}, to reach {tol:.0e}")

        yield report
