"""What `boostwatch data` prints."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from boostwatch.data.inventory import Listing, Verdict
from boostwatch.reporting.console import say, text
from boostwatch.spec.datasets import Column
from boostwatch.units import format_bytes

_STYLES = {"fetched": "green", "by hand": "yellow", "broken": "red"}
_STYLES |= {"ok": "green", "absent": "yellow", "failed": "red"}
_MOST_RUNS, _MOST_CLASSES = 60, 30


def print_catalog(console: Console, listings: Sequence[Listing], folders: Sequence[Path]) -> None:
    table = _table("name", "task", "rows x cols", "files", "from")
    table.columns[2].justify = "right"
    for listing in sorted(listings, key=lambda listing: listing.state == "synthetic"):
        table.add_row(
            text(listing.name),
            listing.task or "",
            "{:,} x {:,}".format(*listing.shape) if listing.shape else "",
            text(listing.state, _STYLES.get(listing.state, "")),
            "shipped" if listing.is_shipped else "yours",
        )
    console.print(table)
    for listing in listings:
        if listing.error:
            say(console, f"{listing.name}: {listing.error}", "red")
        elif not listing.is_shipped:
            instead = ", in place of the shipped one" if listing.shadows_shipped else ""
            say(console, f"{listing.name} is from {listing.entry}{instead}")
    for folder in folders:
        lack = "" if folder.is_dir() else " (no such folder)"
        say(console, f"Your own entries: {folder}{lack}", "dim")
    say(console, "`boostwatch data show NAME` says more.", "dim")


def print_entry(console: Console, listing: Listing) -> None:
    say(console, ": ".join(filter(None, [listing.name, listing.description])), "bold")
    if listing.credit:
        say(console, f"Credit: {listing.credit}")
    for file in listing.downloads:
        size = f", {format_bytes(file.bytes)}" if file.bytes else ""
        say(console, f"{file.name} ({file.state}{size})")
        say(console, f"  from {file.url}")
        if file.state in ("fetched", "by hand"):
            say(console, f"  {'at' if file.state == 'fetched' else 'put it at'} {file.path}")
        if file.sha256:
            say(console, f"  {'pinned' if file.is_pinned else 'SHA-256'} {file.sha256}")


def print_published_shape(console: Console, listing: Listing) -> None:
    if listing.shape:
        rows, cols = listing.shape
        task = f", {listing.task}" if listing.task else ""
        say(console, f"As published: {rows:,} rows x {cols:,} columns{task}")


def print_columns(
    console: Console, columns: Sequence[tuple[str, Column]], classes: Sequence[str]
) -> None:
    """A long run of neighbours of one type takes one line."""
    if classes:
        more = ", ..." if len(classes) > _MOST_CLASSES else ""
        say(console, f"Classes: {', '.join(classes[:_MOST_CLASSES])}{more}")
    lines = []
    for column, run in groupby(columns, key=lambda named: named[1]):
        names = [name for name, _ in run]
        kind = f"category of {column.levels:,}" if column.kind == "category" else column.kind
        if len(columns) > _MOST_RUNS and len(names) > 2:
            names = [f"{names[0]} to {names[-1]} ({len(names):,} columns)"]
        lines += [(name, kind) for name in names]
    table = _table("feature", "type")
    for name, kind in lines[:_MOST_RUNS]:
        table.add_row(text(name), kind)
    console.print(table)
    if len(lines) > _MOST_RUNS:
        say(console, "There are more; --json lists them all.", "dim")


def print_verdict(console: Console, verdict: Verdict) -> None:
    line = f"{verdict.dataset}: {verdict.file}: {verdict.status}: {verdict.detail}"
    say(console, line, _STYLES[verdict.status])


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, no_wrap=True)
    return table
