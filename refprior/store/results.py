"""Format 1 of the output folder. docs/configs.md describes it."""

import csv
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

import refprior
from refprior import checks
from refprior.arrays import Array
from refprior.errors import InputError
from refprior.optimum.result import Optimum, history_of
from refprior.optimum.sweep import Row, Sweep
from refprior.store.folder import Folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
_SUMMARY = "summary.json"
_FIGURES = "atoms cdfs certificate information distances race priors posteriors coverage coverage_n[0-9]*"
_PATTERNS = [_SUMMARY, "optimum_n[0-9]*.csv", "details_n[0-9]*.npz", "jeffreys.csv", "reference.csv"]
_PATTERNS += [f"{name}.png" for name in _FIGURES.split()]
_OF_OPTIMUM = ("information", "upper_bound", "bound", "converged", "standard_error", "tol", "objective")
_OF_ROW = ("jeffreys_information", "asymptote", "kolmogorov", "wasserstein", "seconds")


def plain(value: Any) -> Any:
    """As strict JSON can hold it: infinities and NaN become the words that ``float`` reads."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class Results:
    """The folder can be loaded after every step."""

    def __init__(self, path: Path, config: Mapping[str, Any]) -> None:
        self.folder = Folder(path, _PATTERNS, _SUMMARY)
        self._summary = {"format": FORMAT, "version": refprior.__version__, "config": plain(config), "runs": []}

    def record(self, **entries: Any) -> None:
        """Set keys of the summary."""
        self._summary |= plain(entries)
        text = json.dumps(self._summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        self.folder.write(_SUMMARY, lambda stream: stream.write(text.encode()))

    def add(self, row: Row) -> None:
        optimum = row.optimum
        self.table(f"optimum_n{row.n}", {**optimum.points, "weight": optimum.weights})
        details: dict[str, Any] = {"information": optimum.history.information, "gap": optimum.history.gap}
        if optimum.resolved is not None:
            details["resolved"] = optimum.resolved
        if optimum.risk is not None:
            details["risk"] = np.stack(list(optimum.risk.values()))
        self.folder.write(f"details_n{row.n}.npz", lambda stream: np.savez(stream, **details))
        run = {"n": row.n, **{key: getattr(optimum, key) for key in _OF_OPTIMUM}, "gap": optimum.gap}
        run |= {"atoms": optimum.atoms, **{key: getattr(row, key) for key in _OF_ROW}}
        self._summary["runs"].append(plain(run))
        self.record(finished=False)

    def table(self, name: str, columns: Mapping[str, Array]) -> None:
        """The names are identifiers, and so need no quotes and cannot be formulas."""
        rows = (",".join(map(repr, row)) for row in np.column_stack(list(columns.values())).tolist())
        text = "\n".join([",".join(columns), *rows, ""])
        self.folder.write(f"{name}.csv", lambda stream: stream.write(text.encode()))

    def figure(self, name: str, figure: "Figure") -> None:
        from matplotlib import pyplot

        self.folder.write(f"{name}.png", lambda stream: figure.savefig(stream, format="png", dpi=120))
        pyplot.close(figure)

    def finish(self) -> Path | None:
        self.record(finished=True)
        return self.folder.finish()


def load(folder: str | os.PathLike[str]) -> Sweep:
    """The rows of the sweep that ``refprior run`` wrote to a folder, or as many as it had finished."""
    path = Path(folder)
    try:
        summary = json.loads((path / _SUMMARY).read_bytes())
        if summary["format"] != FORMAT:
            found = checks.brief(summary["format"])
            raise InputError(f"{path} has format {found}, but this refprior reads {FORMAT}: upgrade it", "folder")
        return Sweep(_row(path, run) for run in summary["runs"])
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing: folder must be the output of refprior run", "folder") from None
    except (OSError, ValueError, LookupError, TypeError, BadZipFile) as error:
        raise InputError(f"the results in {path} cannot be read: {error!r}", "folder") from error


def _row(path: Path, run: dict[str, Any]) -> Row:
    n = checks.count("n", run["n"])
    with (path / f"optimum_n{n}.csv").open(encoding="utf-8-sig", newline="") as stream:
        names, *rows = csv.reader(stream)
    points = dict(zip(names, np.array([row for row in rows if row], dtype=float).T.copy(), strict=True))
    weights = points.pop("weight")
    if not abs(weights.sum() - 1) < 1e-6:
        raise ValueError(f"the weights in optimum_n{n}.csv sum to {weights.sum():g}")
    details = {"information": np.zeros(0), "gap": np.zeros(0)}
    if (file := path / f"details_n{n}.npz").exists():
        with np.load(file, allow_pickle=False) as arrays:
            details = dict(arrays)
    fields: dict[str, Any] = {
        key: float(run[key]) if run[key] in ("inf", "nan") else run[key] for key in _OF_OPTIMUM + _OF_ROW
    }
    optimum = Optimum(
        points,
        weights,
        n=n,
        history=history_of(details["information"], details["gap"]),
        resolved=details.get("resolved"),
        risk=dict(zip(names, details["risk"], strict=True)) if "risk" in details else None,
        **{key: fields[key] for key in _OF_OPTIMUM},
    )
    return Row(n, optimum, **{key: fields[key] for key in _OF_ROW})
