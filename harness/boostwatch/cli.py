"""The command line. Commands import their modules late, so that --help answers at once."""

from collections.abc import Callable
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
BUILD_HELP = "A folder that holds an xgboost package. Default: the installed XGBoost."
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


@app.command()
def run(
    suite: SuiteName = "default",
    xgboost: Annotated[list[str] | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    only: Only = None,
    results: Results = RESULTS,
    samples: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Time each case exactly N times.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Run only what the last such run left undone.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure a suite and store the results."""
    from boostwatch.commands.run import run

    _finish(
        lambda: run(suite, xgboost or [], only or [], results, samples, resume, as_json), as_json
    )


@app.command()
def plan(
    suite: SuiteName = "default",
    only: Only = None,
    results: Annotated[Path, typer.Option(hidden=True)] = RESULTS,
    as_json: AsJson = False,
) -> None:
    """List cases, the memory they need, and what would be skipped."""
    from boostwatch.commands.plan import plan

    _finish(lambda: plan(suite, only or [], as_json), as_json)


@app.command()
def doctor(
    xgboost: Annotated[str | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Check that this machine can measure, and say what to mend."""
    from boostwatch.commands.doctor import doctor

    _finish(lambda: doctor(xgboost, results, as_json), as_json)


def _finish(command: Callable[[], Exit], as_json: bool) -> None:
    from boostwatch.report.console import make_console, say
    from boostwatch.report.document import error_document, print_document

    try:
        raise typer.Exit(command())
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
