"""boostwatch hunt and boostwatch repro"""

from pathlib import Path
from typing import Annotated

import typer

from boostwatch.cli.options import BUILD_HELP, RESULTS, AsJson, Metrics, Only, Results, perform

_BASE_HELP = "Report only the faults that this build does not have."
_ONLY_HELP = "Try only cases with this setting, such as input=pandas. Repeatable."


def hunt(
    xgboost: Annotated[str | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    base: Annotated[str | None, typer.Option(metavar="BUILD", help=_BASE_HELP)] = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="For searching and shrinking.")
    ] = 110,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the cases.")] = 0,
    faults: Annotated[
        int | None, typer.Option(metavar="N", help="Stop once it has so many.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="KIND", help="cpu, cuda or auto.")] = "auto",
    only: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help=_ONLY_HELP)] = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Search for a broken invariant, a crash or a hang, and shrink each."""
    perform("hunt", **locals())


def repro(
    only: Only = None,
    metrics: Metrics = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the scripts go.")] = Path("repro"),
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Write a script and a bug report for each of the latest findings, and try the scripts."""
    perform("repro", **locals())
