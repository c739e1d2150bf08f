"""The command line. Each command only declares its options, and passes them on to the API."""

from pathlib import Path
from typing import Annotated

import typer

from boostwatch import __version__
from boostwatch.cli.capacity import capacity
from boostwatch.cli.data import data
from boostwatch.cli.faults import hunt, repro
from boostwatch.cli.options import (
    BUILD_HELP,
    BUILDS,
    REPORT_HELP,
    RESULTS,
    SITE,
    AsJson,
    Budget,
    Build,
    Metrics,
    Only,
    Reports,
    Results,
    Scheduler,
    Site,
    SuiteName,
    SuiteOption,
    perform,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Exit codes: 0 passed, 1 failed, 2 bad input, 3 could not measure.",
)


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
        typer.Option(metavar="N", help="Time each case exactly N times; 0 only checks it."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Run only what the last such run left undone.")
    ] = False,
    scheduler: Scheduler = None,
    budget: Budget = None,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Measure a suite, store the results, and gate against the stored history."""
    perform("run", **locals())


@app.command(epilog=BUILDS)
def compare(
    base: Build,
    head: Build,
    suite: SuiteOption = "default",
    only: Only = None,
    results: Results = RESULTS,
    budget: Budget = None,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Measure two builds in turns, and gate."""
    perform("compare", **locals())


@app.command(epilog=BUILDS)
def bisect(
    good: Build,
    bad: Build,
    suite: SuiteOption = "default",
    only: Only = None,
    metrics: Metrics = None,
    results: Results = RESULTS,
    budget: Budget = None,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Name the first bad release or commit."""
    perform("bisect", **locals())


@app.command()
def report(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help=REPORT_HELP)
    ] = None,
    run_id: Annotated[
        str | None, typer.Option("--run", metavar="ID", help="Default: the latest run.")
    ] = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Report a stored run, with its shards, and exit as its gate did."""
    perform("report", **locals())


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
    perform("accept", **locals())


@app.command()
def plan(
    suite: SuiteName = "default",
    only: Only = None,
    results: Results = RESULTS,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """List cases, the memory they need, and what would be skipped."""
    perform("plan", **locals())


@app.command()
def publish(results: Results = RESULTS, html: Site = SITE, as_json: AsJson = False) -> None:
    """Make the dashboard of the stored results."""
    perform("publish", **locals())


@app.command(epilog=BUILDS)
def nightly(
    suite: SuiteName = "default",
    xgboost: Annotated[str | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    only: Only = None,
    results: Results = RESULTS,
    html: Site = SITE,
    minutes: Annotated[
        float, typer.Option(metavar="N", help="For measuring, confirming and bisecting.")
    ] = 120,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Measure only the Ith of N parts of the suite.")
    ] = "1/1",
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Measure within a time budget, gate, trace each regression to a build, and publish."""
    perform("nightly", **locals())


@app.command(epilog=BUILDS)
def doctor(
    xgboost: Annotated[str | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Check that this machine can measure, and say what to mend."""
    perform("doctor", **locals())


app.command(epilog=BUILDS)(hunt)
app.command()(repro)
app.command(epilog=BUILDS)(capacity)
app.add_typer(data, name="data")
