"""boostwatch capacity"""

from typing import Annotated

import typer

from boostwatch.cli.options import BUILD_HELP, RESULTS, AsJson, Only, Results, perform

_MEMORY_HELP = (
    "Such as 16GiB: for each GPU, or on the CPU in all. Default: the whole GPU, or 80% of the host."
)


def capacity(
    suite: Annotated[
        str | None,
        typer.Argument(metavar="[SUITE]", help="Ask about its cases, in place of the options'."),
    ] = None,
    cols: Annotated[int | None, typer.Option(metavar="N", help="Default: the dataset's.")] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="From the catalog. Default: binary.")
    ] = None,
    params: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="K=V", help="A parameter of XGBoost. Repeatable."),
    ] = None,
    matrix: Annotated[
        str | None, typer.Option(metavar="KIND", help="plain, quantile (default) or external.")
    ] = None,
    input: Annotated[
        str | None,
        typer.Option("--input", metavar="KIND", help="Such as cudf. Default: the device's array."),
    ] = None,
    batch_rows: Annotated[
        int | None, typer.Option(metavar="N", help="Stream the data. Default: hold it all.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="KIND", help="cpu or cuda. Default: the GPU, if any.")
    ] = None,
    devices: Annotated[
        int | None, typer.Option(metavar="N", help="GPUs, or CPU workers. Default: 1.")
    ] = None,
    memory: Annotated[str | None, typer.Option(metavar="SIZE", help=_MEMORY_HELP)] = None,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", help="Default: 3, or the suite's.")
    ] = None,
    xgboost: Annotated[str | None, typer.Option(metavar="BUILD", help=BUILD_HELP)] = None,
    only: Only = None,
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Find the most rows that fit in memory, and the phase that runs out."""
    perform("capacity", **locals())
