"""The commands. Each imports what it needs when it runs, so that help and early errors come at once."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import refprior
from refprior.cli import report
from refprior.errors import ConvergenceError, InputError

FAILED, BAD_INPUT, MISSED, INTERRUPTED = 1, 2, 3, 130

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        print(f"refprior {refprior.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Find the prior that maximises the mutual information between parameter and data.

    Exit status: 0 done, 2 bad input, 3 a gap was not reached, 1 the results could not be written.
    """


@contextmanager
def _plain_errors(verb: str, status: int) -> Iterator[None]:
    """``verb`` and ``status`` are for a failure of the file system."""
    try:
        yield
    except InputError as error:
        message, status = str(error), BAD_INPUT
    except ConvergenceError as error:
        message, status = str(error), MISSED
    except MemoryError:
        message, status = "out of memory: lower n, narrow the ranges, or set memory to fewer bytes", BAD_INPUT
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot {verb} {error.filename or 'a file'}: {error.strerror or error}"
    except KeyboardInterrupt:
        message, status = "interrupted", INTERRUPTED
    else:
        return
    report.warn(f"error: {message}")
    raise typer.Exit(status)


@app.command()
def run(
    config: Annotated[Path, typer.Argument(help="A YAML file; `refprior example` prints some.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/ and the config's name.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in n=[1,10].")
    ] = None,
    no_plots: Annotated[bool, typer.Option("--no-plots", help="Draw no figures.")] = False,
) -> None:
    """Solve a config's model, print the tables, and write arrays and figures."""
    from refprior.cli.config import Config, checked
    from refprior.cli.document import Document

    out = out or Path("results", config.stem)
    with _plain_errors("read", BAD_INPUT):
        document = Document.read(config)
        for assignment in assignments or ():
            document.set(assignment, list(Config.model_fields))
        settings = checked(document)
        if not (nearest := next(path for path in (out, *out.absolute().parents) if path.exists())).is_dir():
            raise InputError(f"--out needs a folder, but {nearest} is a file")

        from refprior.cli import run as steps
        from refprior.cli.build import Job
        from refprior.store.results import Results

        job, results = Job(settings, document), Results(out, settings.model_dump(exclude_none=True))
    try:
        with _plain_errors("write", FAILED):
            missed = steps.run(job, results, plots=not no_plots)
            earlier = results.finish()
    except typer.Exit:
        if "summary.json" in results.folder.written:
            report.warn(f"What was finished is in {results.folder.current}")
        raise
    finally:
        results.folder.release()
    report.say(f"Results are in {out}" + (f"; the earlier ones are now in {earlier}" if earlier else ""))
    for line in missed:
        report.warn(f"NOT CONVERGED: {line}")
    raise typer.Exit(MISSED if missed else 0)


@app.command()
def capacity(
    matrix: Annotated[Path, typer.Argument(help="A .csv or .npy file with a row for each input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print information, gap and weights as JSON.")] = False,
    solver: Annotated[str, typer.Option(help="newton, blahut-arimoto or gradient.")] = "newton",
    tol: Annotated[float | None, typer.Option(help="The gap to reach, in nats.")] = None,
) -> None:
    """Find the capacity of a channel matrix, and the input distribution that reaches it."""
    from refprior.tables.matrix_file import read_matrix

    with _plain_errors("read", BAD_INPUT):
        file = read_matrix(matrix)
        best = refprior.capacity(file.matrix, solver.casefold(), tol, strict=False, progress=sys.stderr.isatty())
    if as_json:
        fields = {key: getattr(best, key) for key in ("information", "upper_bound", "gap", "converged")}
        print(json.dumps(fields | {"bits": best.information / report.BIT, "weights": best.weights.tolist()}))
    else:
        report.capacity(best, file.labels)
    for note in file.notes:
        report.warn(f"note: {note}")
    if not best.converged:
        report.warn(f"NOT CONVERGED: {solver} {best.shortfall}")
        raise typer.Exit(MISSED)


@app.command()
def example(name: Annotated[str | None, typer.Argument(help="Leave it out for the list.")] = None) -> None:
    """List the shipped configs, or print one."""
    from refprior import checks

    package = Path(refprior.__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"  # wheel, or checkout
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.yaml"))}
    if name is None:
        for key, text in texts.items():
            print(f"{key:<22}{text.splitlines()[0].lstrip('# ')}")
        return
    with _plain_errors("read", BAD_INPUT):
        if (key := name.casefold().removesuffix(".yaml").replace("_", "-")) not in texts:
            raise InputError(f"there is no example {checks.brief(name)}: {checks.choices(name, texts)}")
    print(texts[key], end="")


def main() -> None:
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    app(prog_name="refprior")
