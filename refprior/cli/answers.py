"""The smooth priors of a config, and the posteriors and coverage under each."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from refprior import limits
from refprior.arrays import Array, product
from refprior.cli import report
from refprior.cli.build import Job
from refprior.density.smooth import Smooth
from refprior.errors import InputError, NotApplicableError
from refprior.optimum.study import Study
from refprior.priors.jeffreys import flat, jeffreys
from refprior.priors.reference import groups_of, reference
from refprior.store.results import Results


class Answers:
    """Each step prints its table and writes its results. A prior that does not apply is left out, with the reason."""

    def __init__(self, job: Job, results: Results, study: Study | None) -> None:
        self._job, self._results = job, results
        self.figures: dict[str, Callable[[], Any]] = {}
        model, config = job.model, job.config
        self._reasons: dict[str, str] = {}
        self._priors: dict[str, Smooth] = {}
        limit = study.limit if study else None
        joint = limit if limit and limit.label == "Jeffreys" else None
        self._priors |= self._each({"jeffreys": lambda: joint or jeffreys(model)}, self._reasons)
        if len(model.names) == 1 and "jeffreys" in self._priors:
            self._priors["reference"] = self._priors["jeffreys"].named("reference")
        elif len(model.names) == 1 or job.order:
            made = limit if limit and not joint and config.order is None else None
            self._priors |= self._each({"reference": lambda: made or reference(model, job.order)}, self._reasons)
        if not self._priors and config.n is None and config.data is None and config.coverage is None:
            raise InputError(self._reasons["reference"], "likelihood")

    @staticmethod
    def _each(actions: dict[str, Callable[[], Any]], reasons: dict[str, str]) -> dict[str, Any]:
        done = {}
        for key, action in actions.items():
            try:
                done[key] = action()
            except NotApplicableError as error:
                if key == "reference" and error.subject in ("data", "n"):  # an improper posterior
                    raise
                reasons[key] = str(error)
        return done

    def _under_each_prior(self, action: Callable[[Smooth], Any]) -> tuple[dict[str, Any], dict[str, str]]:
        priors, reasons = self._priors | {"flat": flat(self._job.model)}, dict(self._reasons)
        keys = [key for key in ("reference", "jeffreys", "flat") if key in priors]
        done = self._each({key: partial(action, priors[key]) for key in keys}, reasons)
        if not done:
            raise InputError(next(iter(reasons.values())))
        return done, reasons

    def priors(self) -> None:
        entries: dict[str, Any] = {key: {"error": reason} for key, reason in self._reasons.items()}
        tabled = {key: prior for key, prior in self._priors.items() if len(prior.names) <= limits.GRID_PARAMETERS}
        for key, prior in tabled.items():
            self._results.table(
                key, {**prior.points, "weight": prior.weights} if prior.proper else _log_densities(prior)
            )
            entries[key] = {"proper": prior.proper}
        self._results.record(priors=entries)
        report.notes(f"Left out, {key}.csv: {reason}." for key, reason in self._reasons.items())
        if "reference" in tabled:
            self.figures["priors"] = partial(tabled.pop("reference").plot, *tabled.values())
        if self._job.config.n is None or self._job.config.order is not None:
            self._print_priors()

    def _print_priors(self) -> None:
        for key, prior in self._priors.items():
            kind = "proper" if prior.proper else "improper, so its file has log densities in place of weights"
            report.say(f"The {prior.label} prior ({key}.csv) is {kind}.")
        print()

    def posteriors(self, data: Any, n: int) -> None:
        from refprior.inference.posterior import posterior

        job, config = self._job, self._job.config
        derived = {name: job.function(expression) for name, expression in config.derived.items()}
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the notes are printed below
            found, reasons = self._under_each_prior(lambda prior: posterior(job.model, data, prior))
        summaries = {key: post.summary(config.level, config.side, derived) for key, post in found.items()}
        cells = [
            {"": name, "prior": found[key].label, **{k: report.figure(value) for k, value in summary[name].items()}}
            for name in next(iter(summaries.values()))
            for key, summary in summaries.items()
        ]
        kind = "central interval" if config.side == "central" else f"{config.side} limit"
        report.table(
            f"The posterior from n = {n:,} under each prior, with its {100 * config.level:g}% {kind}", cells, left=2
        )
        notes = [(note, found[key].label) for key, summary in summaries.items() for note in summary.notes]
        for note in dict(notes):
            report.say(f"Note ({', '.join(label for text, label in notes if text == note)}): {note}.")
        report.notes(f"No posterior under the {key} prior: {reasons[key]}." for key in reasons.keys() - self._reasons)
        entries = {key: {"quantities": summary, "notes": summary.notes} for key, summary in summaries.items()}
        self._results.record(posterior=entries | {key: {"error": reason} for key, reason in reasons.items()})
        first, *others = found.values()
        self.figures["posteriors"] = partial(first.plot, *others)

    def coverage(self, sizes: list[int]) -> None:
        from refprior.inference.coverage import coverage

        job, config, asked = self._job, self._job.config, self._job.config.coverage
        assert asked is not None
        at, level, side = job.by_name(asked.at), asked.level or config.level, asked.side or config.side
        parameter = job.names(asked.parameter) or groups_of(job.model, job.order)[0][0]
        options: dict[str, Any] = {"parameter": parameter, "side": side, "draws": asked.draws, "seed": config.seed}
        entries = []
        for n in sizes:
            found, reasons = self._under_each_prior(partial(coverage, job.model, n, at, level, **options))
            first, *others = found.values()
            columns = {name: np.broadcast_to(values, np.shape(first.value)).ravel() for name, values in at.items()}
            shown = {f"true {name}": [report.figure(x) for x in values] for name, values in columns.items()}
            for result in found.values():
                pairs = zip(np.ravel(result.value), np.ravel(result.standard_error), strict=True)
                shown[result.label] = [f"{x:.4f} ± {error:.4f}" if error else f"{x:.6f}" for x, error in pairs]
            cells = [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]
            step = -(-len(cells) // 21)
            title = f"Coverage of the {100 * level:g}% {side} interval for {parameter} at n = {n:,}"
            report.table(title + f" (one point in {step})" * (step > 1), cells[::step])
            report.notes(
                f"No coverage under the {key} prior: {reasons[key]}." for key in reasons.keys() - self._reasons
            )
            entry = {"n": n, "parameter": parameter, "level": level, "side": side, "at": at}
            entry |= {key: {"value": r.value, "standard_error": r.standard_error} for key, r in found.items()}
            entries.append(entry | {key: {"error": reason} for key, reason in reasons.items()})
            self._results.record(coverage=entries)
            self.figures[f"coverage_n{n}" if sizes[1:] else "coverage"] = partial(first.plot, *others)


def _log_densities(prior: Smooth) -> dict[str, Array]:
    """An improper prior has no masses: its log density, up to a constant, on a wide grid."""
    space = prior.space
    steps = np.linspace(-5, 5, [200, 50, 16, 10][len(space) - 1])
    theta = space.from_line(product([steps] * len(space)))[0]
    return {
        **{name: theta[:, space.names.index(name)] for name in prior.names},
        "log density": prior.unnormalised(theta),
    }
