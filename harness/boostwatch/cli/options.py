"""What the commands share: options, and how they end."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

import boostwatch
from boostwatch.errors import BoostwatchError, Exit
from boostwatch.redacting import without_secrets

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
    typer.Option(metavar="SECONDS", help="Time for each comparison of two builds."),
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


def perform(command: str, as_json: bool, **options: Any) -> None:
    """Calls the API's function of that name, and exits as it says."""
    from boostwatch.reporting.document import print_json

    # These have no progress to sum up, and a long plan's table is slow to draw.
    beside_json = None if command in ("plan", "doctor") else sys.stderr
    with exiting(as_json):
        try:
            function = getattr(boostwatch, command)
            completed = function(**options, summary=beside_json if as_json else sys.stdout)
        except KeyboardInterrupt as interrupt:
            if not interrupt.args:  # it came before there was anything to report
                raise
            (completed,) = interrupt.args
        if as_json:
            print_json(completed.to_json())
        raise typer.Exit(completed.exit_code)


@contextmanager
def exiting(as_json: bool) -> Iterator[None]:
    from boostwatch.commands.calling import Completed
    from boostwatch.reporting.console import tell
    from boostwatch.reporting.document import print_json

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # A cancelled CI job should report what it has, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
        return
    except BoostwatchError as error:
        message, trace, code = str(error), "", error.exit_code
    except typer.Exit:
        raise
    except KeyboardInterrupt:
        # They may be blocked for good, and Python would wait to flush them.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            _discard(stream)
        raise
    # Python's own exit code, 1, would read as a regression. So would Rich's, on a closed pipe.
    except (Exception, SystemExit) as error:
        message, trace = _explained(error)
        code = Exit.NOT_MEASURED
    with _if_it_can_be_written(sys.stderr):
        sys.stderr.write(trace)
        tell(f"error: {message}", "red")
    with _if_it_can_be_written(sys.stdout):
        if as_json:
            print_json(Completed(code, {"cases": [], "findings": [], "error": message}).to_json())
    raise typer.Exit(code)


def _explained(error: BaseException) -> tuple[str, str]:
    """With a traceback, unless the machine is at fault."""
    import traceback

    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        place = error.filename or "the output, or a file in TMPDIR"
        return f"Cannot write {place}: {error.strerror}. Make room, and run it again.", ""
    if isinstance(error, BrokenPipeError | SystemExit):
        return "The output was closed before its end.", ""
    message, trace = f"boostwatch itself failed: {error!r}", traceback.format_exc()
    return without_secrets(message), without_secrets(trace)


@contextmanager
def _if_it_can_be_written(stream: TextIO) -> Iterator[None]:
    try:
        yield
        stream.flush()
    except (OSError, SystemExit):
        # Python would try again as it exits, and then give a code of its own.
        _discard(stream)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
