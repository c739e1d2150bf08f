"""The command line. Commands import their modules late, so that --help answers at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from boostwatch import __version__
from boostwatch.errors import BoostwatchError, Exit

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Exit codes: 0 passed, 1 failed, 2 bad input, 3 could not measure.",
)

SuiteName = Annotated[
    str, typer.Argument(metavar="[SUITE]", help="A shipped suite's name, or a TOML file.")
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATTERN", help="Keep cases by name, id or axis (rows=1000); * is a wildcard."
    ),
]
Results = Annotated[Path, typer.Option(metavar="DIR", help="Where results are stored.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document on standard output.")]
SuiteOption = Annotated[
    str, typer.Option("--suite", metavar="SUITE", help="A shipped suite's name, or a TOML file.")
]
Budget = Annotated[
    float | None,
    typer.Option(min=1, metavar="SECONDS", help="Time for each comparison of two builds."),
]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", metavar="NAME", help="A metric, or: time, memory, leak, outcome."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run Dask cases on this cluster of yours.")
]
Build = Annotated[str, typer.Argument(show_default=False)]
BUILDS = (
    'A BUILD is a release (3.2.0), requirements ("xgboost-cpu==3.2.0 pandas==2.2.3"), a wheel, '
    "a folder that holds an xgboost package, CHECKOUT@REV, a Python interpreter, or: installed."
)
BUILD_HELP = "The build to measure. Default: the installed XGBoost."
RESULTS = Path("results")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"boostwatch {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Benchmarks XGBoost's trainer: time, memory and accuracy, on the GPU or the CPU."""


@app.command(epilog=BUILDS)
def run(
    suite: SuiteName = "default",
    xgboost: Annotated[list[str] | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    only: Only = None,
    results: Results = RESULTS,
    samples: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Time each case exactly N times; 0 only checks it."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Run only what the last such run left undone.")
    ] = False,
    scheduler: Scheduler = None,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Measure a suite, store the results, and gate against the stored history."""
    from boostwatch.commands.run import run
    from boostwatch.commands.shared import Frame

    with _exiting(as_json):
        frame = Frame(suite, only or [], results, as_json, samples, budget, scheduler)
        raise typer.Exit(run(frame, xgboost or [], resume))


@app.command(epilog=BUILDS)
def compare(
    base: Build,
    head: Build,
    suite: SuiteOption = "default",
    only: Only = None,
    results: Results = RESULTS,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Measure two builds in turns, and gate."""
    from boostwatch.commands.compare import compare
    from boostwatch.commands.shared import Frame

    with _exiting(as_json):
        frame = Frame(suite, only or [], results, as_json, budget=budget)
        raise typer.Exit(compare(frame, base, head))


@app.command(epilog=BUILDS)
def bisect(
    good: Build,
    bad: Build,
    suite: SuiteOption = "default",
    only: Only = None,
    metrics: Metrics = None,
    results: Results = RESULTS,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Name the first bad release or commit."""
    from boostwatch.commands.bisect import bisect
    from boostwatch.commands.shared import Frame

    with _exiting(as_json):
        frame = Frame(suite, only or [], results, as_json, budget=budget)
        raise typer.Exit(bisect(frame, good, bad, metrics or []))


@app.command()
def accept(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the change is acceptable.")],
    suite: Annotated[str | None, typer.Argument(metavar="[SUITE]", help="Default: all.")] = None,
    only: Only = None,
    metrics: Metrics = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Accept the regressions that run has found, as the new baseline."""
    from boostwatch.commands.accept import accept

    with _exiting(as_json):
        raise typer.Exit(accept(suite, reason, only or [], metrics or [], results, as_json))


@app.command()
def plan(
    suite: SuiteName = "default",
    only: Only = None,
    results: Annotated[Path, typer.Option(hidden=True)] = RESULTS,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """List cases, the memory they need, and what would be skipped."""
    from boostwatch.commands.plan import plan

    with _exiting(as_json):
        raise typer.Exit(plan(suite, only or [], scheduler, as_json))


@app.command(epilog=BUILDS)
def doctor(
    xgboost: Annotated[str | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Check that this machine can measure, and say what to mend."""
    from boostwatch.commands.doctor import doctor

    with _exiting(as_json):
        raise typer.Exit(doctor(xgboost, results, as_json))


@contextmanager
def _exiting(as_json: bool) -> Iterator[None]:
    from boostwatch.report.console import make_console, say
    from boostwatch.report.document import error_document, print_document

    try:
        yield
        return
    except BoostwatchError as error:
        message, code = str(error), error.exit_code
    except typer.Exit:
        raise
    except Exception as error:
        # Python's own exit code, 1, would read as a regression.
        import traceback

        traceback.print_exc()
        message, code = f"boostwatch itself failed: {error!r}", Exit.NOT_MEASURED
    say(make_console(stderr=True), f"error: {message}", "red")
    if as_json:
        print_document(error_document(message, code))
    raise typer.Exit(code)
