"""What the commands share: options, and how they end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from boostwatch.errors import BoostwatchError, Exit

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
    str | None, typer.Option(metavar="ADDRESS", help="Run Dask or Ray cases on your cluster.")
]
REPORT_HELP = "A report to write: .html, .md, .xml (JUnit) or .csv. Repeatable."
Reports = Annotated[list[Path] | None, typer.Option("--report", metavar="FILE", help=REPORT_HELP)]
Build = Annotated[str, typer.Argument(show_default=False)]
BUILDS = (
    'A BUILD is a release (3.2.0), requirements ("xgboost-cpu==3.2.0 pandas==2.2.3"), a wheel, '
    "a folder that holds an xgboost package, CHECKOUT@REV, a Python interpreter, or: installed."
)
BUILD_HELP = "The build to measure. Default: the installed XGBoost."
RESULTS = Path("results")
Site = Annotated[Path, typer.Option("--html", metavar="DIR", help="Where the dashboard goes.")]
SITE = Path("html")


@contextmanager
def exiting(as_json: bool) -> Iterator[None]:
    from boostwatch.reporting.console import make_console, say
    from boostwatch.reporting.document import error_document, print_document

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
