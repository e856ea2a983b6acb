"""What the commands print. Nothing that a user wrote is read as markup or reaches the terminal as a control code."""

import math
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from refprior.optimum.result import Optimum
    from refprior.optimum.sweep import Row

BIT = math.log(2)


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def say(text: object) -> None:
    print(printable(text))


def warn(text: object) -> None:
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def table(title: str, rows: Sequence[Mapping[str, str | None]], left: int = 0) -> None:
    """A column that is None in every row is left out; the first ``left`` columns are text."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    headings = [heading for heading in rows[0] if any(row[heading] is not None for row in rows)]
    roomy = len(headings) < 9 or shutil.get_terminal_size((100, 0)).columns >= 100
    drawn = Table(box=box.SIMPLE_HEAD, padding=(0, int(roomy), 0, 0), pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        drawn.add_column("\n".join(map(printable, heading.split("\n"))), justify="left" if index < left else "right")
    for row in rows:
        drawn.add_row(*(printable(row[heading] or "-") for heading in headings))
    say(title)
    Console(markup=False, highlight=False, emoji=False, width=1000).print(drawn)
    print()


def figure(value: Any, form: str = ".6g") -> str | None:
    return None if value is None else format(value, form)


def _gap(optimum: "Optimum") -> str | None:
    return None if optimum.gap is None else f"{optimum.gap:.1e}" + " MISSED" * (not optimum.converged)


def sweep(rows: Sequence["Row"], limit: str) -> None:
    cells = []
    for row in rows:
        best = row.optimum
        unresolved = best.resolved is not None and not best.resolved.all()
        cells.append(
            {
                "n": f"{row.n:,}",
                "Hellinger\nobjective": figure(best.objective, ".7f"),
                "optimum\nnats": f"{best.information:.{4 if best.standard_error else 9}f}",
                "standard\nerror": figure(best.standard_error or None, ".0e"),
                "bits": f"{best.information / BIT:.4f}",
                "gap": _gap(best),
                "atoms": f"{best.atoms:,}" + "*" * unresolved,
                f"{limit}\nnats": figure(row.jeffreys_information, ".5f"),
                "asymp-\ntote": figure(row.asymptote, ".4f"),
                "Kolmo-\ngorov": figure(row.kolmogorov, ".4f"),
                "Wasser-\nstein": figure(row.wasserstein, ".5f"),
                "time\ns": f"{row.seconds:.2f}",
            }
        )
    table(f"The prior of most information about {', '.join(rows[0].optimum.points)}", cells)
    meanings = {
        "grid": "The gap bounds the information that any prior on the grid could add.",
        "searched": "The gap bounds the information that any prior could add, by a search of the whole range.",
        "estimated": "The gap is an estimate, from fresh draws or from many starts, and not a certificate.",
        None: "This objective has no certificate.",
    }
    notes(meanings[bound] for bound in dict.fromkeys(row.optimum.bound for row in rows))
    if any("*" in str(row["atoms"]) for row in cells):
        say("* Some of these points stand for a density: many priors lie within the gap, and agree in their CDF.")
    print()


def race(results: Mapping[int, Mapping[str, "Row"]]) -> None:
    cells = [
        {
            "solver": label,
            "n": f"{n:,}",
            "nats": f"{row.optimum.information:.9f}",
            "gap": _gap(row.optimum),
            "steps": f"{len(row.optimum.history):,}",
            "seconds": f"{row.seconds:.2f}",
        }
        for n, entrants in results.items()
        for label, row in entrants.items()
    ]
    table("The solvers, side by side (the first time of each includes compiling)", cells, left=1)


def capacity(best: "Optimum", labels: list[str] | None) -> None:
    say(f"capacity  {best.information:.10g} nats = {best.information / BIT:.10g} bits")
    say(f"gap       {_gap(best)}")
    print()
    order = sorted(best.weights.argsort()[::-1][: min(best.atoms, 40)])
    cells = [
        {"row": str(k + 1), "label": labels[k] if labels else None, "weight": f"{best.weights[k]:.9f}"} for k in order
    ]
    rest = f" (the {len(order)} heaviest; --json has all)" * (best.atoms > len(order))
    table(f"{best.atoms:,} of the {len(best.weights):,} rows carry weight{rest}", cells)


def notes(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)
