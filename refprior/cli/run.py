"""The steps of ``refprior run``."""

from collections.abc import Callable
from functools import partial
from typing import Any

from refprior.cli import report
from refprior.cli.answers import Answers
from refprior.cli.build import Job
from refprior.cli.config import Solver
from refprior.errors import InputError
from refprior.inference.likelihood import checked_data
from refprior.likelihood.link import Link
from refprior.optimum.study import Study
from refprior.optimum.sweep import Comparison, Row, Sweep
from refprior.priors.reference import groups_of
from refprior.store.results import Results


def run(job: Job, results: Results, plots: bool) -> list[str]:
    """Do all that the config asks. Returns a line for each tolerance that was missed."""
    config, data, sizes = job.config, None, job.config.n
    # What can be refused at once is refused before any long work.
    with job.placed("likelihood"):
        if job.order or config.data is not None or config.coverage:
            groups_of(job.model, job.order)
        studies = {_label(solver): job.study(solver) for solver in config.solver} if config.n else {}
    with job.placed("data"):
        if config.data is not None:
            data = job.data()
            observed = len(checked_data(Link.of(job.model), data)[0])
            sizes = sizes or [observed]
    with job.placed("coverage"):
        if config.coverage and not (sizes := config.coverage.n or sizes):
            raise InputError("coverage needs n, the number of observations")
    with job.placed("grid"):
        grid = job.by_name(config.grid) if isinstance(config.grid, dict) else config.grid
    job.tell_notes()

    figures: dict[str, Callable[[], Any]] = {}
    missed: list[str] = []
    with job.placed("likelihood"):
        rows = _sweep(studies, config.n, grid, results, figures, missed) if config.n else None
        answers = Answers(job, results, next(iter(studies.values()), None))
        answers.priors()
    with job.placed("data"):
        if data is not None:
            answers.posteriors(data, observed)
    with job.placed("coverage"):
        if config.coverage and sizes:
            answers.coverage(sizes)
    job.tell_notes()
    if plots:
        import matplotlib

        matplotlib.use("agg")
        for name, figure in rows.figures().items() if rows else ():
            results.figure(name, figure)
        for name, draw in (figures | answers.figures).items():
            results.figure(name, draw())
    return missed


def _label(solver: Solver) -> str:
    settings = solver.model_dump(exclude_none=True, exclude={"name"})
    return " ".join([solver.name, *(f"{key}={value}" for key, value in settings.items())])


def _sweep(
    studies: dict[str, Study], sizes: list[int], grid: Any, results: Results, figures: dict[str, Any], missed: list[str]
) -> Sweep:
    """The first solver's rows are the stored ones; any others race it, each from a cold start."""
    (first, study), rows = next(iter(studies.items())), Sweep()
    race: dict[int, dict[str, Row]] = {n: {} for n in sizes}
    comparison = Comparison(study)
    try:
        for row in comparison.rows(sizes, grid, progress=True, warm=len(studies) == 1):
            results.add(row)
            rows.append(row)
            race[row.n][first] = row
    finally:
        if rows:
            report.sweep(rows, comparison.limit.label if comparison.limit else "Jeffreys")
    rows.limit = comparison.limit
    if study.cost is not None and rows.limit is None:
        report.warn(
            "note: no tilt of Jeffreys' prior that meets the budget was found, so none is compared. The affordable "
            "points may have no volume, or the cost may be too rough to integrate"
        )
    for label, other in list(studies.items())[1:]:
        for row in Comparison(other, compare=False).rows(sizes, grid, progress=True, warm=False):
            race[row.n][label] = row
    entries = [(n, label, row) for n in race for label, row in race[n].items()]
    missed += [f"at n={n:,}, {label} {row.optimum.shortfall}" for n, label, row in entries if not row.optimum.converged]
    if len(studies) > 1:
        report.race(race)
        results.record(race=[_race_entry(label, row) for _, label, row in entries])
        figures["race"] = partial(_race_figure, race)
    return rows


def _race_entry(label: str, row: Row) -> dict[str, Any]:
    fields = {key: getattr(row.optimum, key) for key in ("n", "information", "gap", "converged")}
    return {"solver": label, **fields, "steps": len(row.optimum.history), "seconds": row.seconds}


def _race_figure(race: dict[int, dict[str, Row]]) -> Any:
    from refprior.optimum.views import race_figure

    return race_figure({n: {label: row.optimum for label, row in rows.items()} for n, rows in race.items()})
