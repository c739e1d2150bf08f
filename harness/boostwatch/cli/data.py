"""The command line of boostwatch data."""

from pathlib import Path
from typing import Annotated

import typer

from boostwatch.cli.options import AsJson, exiting

Target = Annotated[
    str,
    typer.Argument(
        metavar="NAME_OR_FILE", help="A catalog name, an entry's TOML file, or a data file or glob."
    ),
]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")]
Test = Annotated[str | None, typer.Option(metavar="FILE", help="The held-out rows.")]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="Each row's weight.")]
Group = Annotated[str | None, typer.Option(metavar="COLUMN", help="Each row's query, for ranking.")]
Drop = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out; repeatable.")]
Categorical = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Its numbers are categories; repeatable.")
]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether the first row names columns.")
]
TaskName = Annotated[
    str | None,
    typer.Option("--task", metavar="TASK", help="binary, multiclass, regression or ranking."),
]
COLUMNS = "A COLUMN is a name, or a position: 0 is the first, and -1 the last."


data = typer.Typer(rich_markup_mode=None)


@data.callback(invoke_without_command=True)
def data_alone(context: typer.Context, as_json: AsJson = False) -> None:
    """List, fetch, verify, show, export and clean datasets."""
    if context.invoked_subcommand is None:
        data_list(as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@data.command("list")
def data_list(as_json: AsJson = False) -> None:
    """List the catalog, and what of it is on this machine."""
    from boostwatch.commands.data import list_datasets

    with exiting(as_json):
        raise typer.Exit(list_datasets(as_json))


@data.command("fetch")
def data_fetch(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")], as_json: AsJson = False
) -> None:
    """Download and convert datasets, so that a run starts at once."""
    from boostwatch.commands.data import fetch

    with exiting(as_json):
        raise typer.Exit(fetch(names, as_json))


@data.command("verify")
def data_verify(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all that are here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read downloads again, and check their sums."""
    from boostwatch.commands.data import verify

    with exiting(as_json):
        raise typer.Exit(verify(names or [], as_json))


@data.command("show", epilog=COLUMNS)
def data_show(
    target: Target,
    label: Label = None,
    test: Test = None,
    weight: Weight = None,
    group: Group = None,
    drop: Drop = None,
    categorical: Categorical = None,
    task: TaskName = None,
    header: Header = None,
    as_json: AsJson = False,
) -> None:
    """Show how a dataset is understood: rows, columns, types and task."""
    from boostwatch.commands.data import Reading, show

    with exiting(as_json):
        reading = Reading(label, test, weight, group, drop, categorical, task, header)
        raise typer.Exit(show(target, reading, as_json))


@data.command("export", epilog=COLUMNS)
def data_export(
    target: Target,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder to write to.")],
    form: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help="parquet, csv or libsvm.")
    ] = "parquet",
    rows: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Training rows. Default: the dataset's.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="As a bench's seed.")
    ] = 0,
    label: Label = None,
    test: Test = None,
    weight: Weight = None,
    group: Group = None,
    drop: Drop = None,
    categorical: Categorical = None,
    task: TaskName = None,
    header: Header = None,
    as_json: AsJson = False,
) -> None:
    """Write a dataset's training and held-out rows as files."""
    from boostwatch.commands.data import Reading, export

    with exiting(as_json):
        reading = Reading(label, test, weight, group, drop, categorical, task, header)
        raise typer.Exit(export(target, reading, out, form, rows, seed, as_json))


@data.command("clean")
def data_clean(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every dataset.")] = False,
    pins: Annotated[
        bool, typer.Option("--pins", help="Also forget the sums of their first downloads.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove downloads and converted forms, but no file of your own."""
    from boostwatch.commands.data import clean

    with exiting(as_json):
        raise typer.Exit(clean(names or [], everything, pins, as_json))
