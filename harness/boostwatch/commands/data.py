"""boostwatch data. The readers are imported late, as listing and cleaning need none."""

import contextlib
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from msgspec import structs
from rich.console import Console

from boostwatch.commands.calling import (
    Completed,
)
from boostwatch.data import downloads
from boostwatch.data.downloads import NotFetchedError
from boostwatch.data.inventory import Chosen, Listing, listing_of, verdict_on
from boostwatch.data.shelves import Shelf, clear, own_copies
from boostwatch.errors import BadInputError, BoostwatchError, CannotMeasureError, Exit
from boostwatch.folders import cache_folder, catalog_folders
from boostwatch.reporting import datasets as report
from boostwatch.reporting.console import make_console, say, tell
from boostwatch.reporting.document import Document, print_json
from boostwatch.reporting.transfers import showing_transfers
from boostwatch.spec.catalog import catalog_entries, downloads_of, find_source, read_entry
from boostwatch.spec.datasets import Dataset, ExportFormat
from boostwatch.spec.strict import suggest
from boostwatch.units import format_bytes


class Reading(NamedTuple):
    """The options that say how to read a data file, named as the keys of an entry."""

    label: str | None = None
    test: str | None = None
    weight: str | None = None
    group: str | None = None
    drop: list[str] | None = None
    categorical: list[str] | None = None
    task: str | None = None
    header: bool | None = None


def list_datasets(as_json: bool) -> Exit:
    listings = []
    for name, entry in catalog_entries().items():
        try:
            listings.append(listing_of(Chosen(name, read_entry(entry), entry)))
        except BadInputError as error:
            listings.append(Listing(name, "broken", str(entry), error=str(error)))
    if as_json:
        return _finish({"datasets": listings}, Exit.PASSED, as_json)
    report.print_catalog(make_console(sys.stdout), listings, catalog_folders())
    return Exit.PASSED


def fetch(names: Sequence[str], as_json: bool) -> Exit:
    """One that fails does not hold up the others."""
    from boostwatch.reporting.terminal import dataset_line

    outcomes: list[Document] = []
    code = Exit.PASSED
    for chosen in [_choose_entry(name) for name in dict.fromkeys(names)]:
        try:
            dataset = _prepare(chosen)
        except BoostwatchError as error:
            outcomes.append({"name": chosen.name, "error": str(error)})
            code = code if code == Exit.BAD_INPUT else error.exit_code
            tell(f"error: {chosen.name}: {error}", "red")
        else:
            outcomes.append(_facts(dataset))
            say(_console(as_json), dataset_line(dataset))
    return _finish({"datasets": outcomes}, code, as_json)


def verify(names: Sequence[str], as_json: bool) -> Exit:
    """Without names, it passes over what has not been fetched."""
    choices = [_choose_entry(name) for name in dict.fromkeys(names)]
    for name in () if names else catalog_entries():
        with contextlib.suppress(BadInputError):
            choices.append(_choose_entry(name))
    console, verdicts, seen = _console(as_json), [], set()
    for chosen in choices:
        for download in downloads_of(chosen.source):
            if download not in seen and (names or Shelf(download).file()):
                seen.add(download)
                verdicts.append(verdict_on(chosen.name, download))
                report.print_verdict(console, verdicts[-1])
    if not verdicts:
        say(console, "There is no download to verify.")
    statuses = {verdict.status for verdict in verdicts}
    code = Exit.NOT_MEASURED if "absent" in statuses else Exit.PASSED
    return _finish({"files": verdicts}, Exit.FAILED if "failed" in statuses else code, as_json)


def show(target: str, reading: Reading, as_json: bool) -> Exit:
    """Leaves an absent dataset unfetched: a look should not cost gigabytes."""
    from boostwatch.data.sources import class_names, columns_of
    from boostwatch.reporting.terminal import dataset_line

    chosen, console = _choose(target, reading), make_console(sys.stdout)
    is_here = listing_of(chosen).state in ("synthetic", "local", "fetched")
    dataset = _prepare(chosen) if is_here else None
    listing = listing_of(chosen)  # a first use may have pinned its files
    if as_json:
        document = structs.asdict(listing) | (_facts(dataset) if dataset else {})
        if dataset:
            named = [{"name": name} | structs.asdict(kind) for name, kind in columns_of(dataset)]
            document |= {"columns": named, "class_names": class_names(dataset)}
        return _finish(document, Exit.PASSED, as_json)
    if chosen.entry:
        report.print_entry(console, listing)
    if dataset:
        say(console, dataset_line(dataset))
        report.print_columns(console, columns_of(dataset), class_names(dataset))
    else:
        report.print_published_shape(console, listing)
        say(console, f"To see its columns, first run `boostwatch data fetch {target}`.")
    return Exit.PASSED


def export(
    target: str,
    reading: Reading,
    folder: Path,
    form: str,
    rows: int | None,
    seed: int,
    as_json: bool,
) -> Exit:
    from boostwatch.data.export import export_dataset

    forms: dict[str, ExportFormat] = {known: known for known in get_args(ExportFormat)}
    if form not in forms:
        raise BadInputError(f"--format cannot be {form!r}. {suggest(form, forms)}")
    if folder.exists() and not folder.is_dir():
        raise BadInputError(f"{folder} is a file. OUT is a folder for the training and test files.")
    files = export_dataset(_prepare(_choose(target, reading)), folder, forms[form], rows, seed)
    for file in files:
        say(_console(as_json), f"Wrote {file} ({format_bytes(file.stat().st_size)})")
    return _finish({"files": list(map(str, files))}, Exit.PASSED, as_json)


def clean(names: Sequence[str], everything: bool, pins_too: bool, as_json: bool) -> Exit:
    from boostwatch.data.cache import forget

    if bool(names) == everything:
        raise BadInputError("Name the datasets to clean, or else give --all.")
    choices = [_choose(name, Reading()) for name in names]
    shelves = [Shelf(download) for chosen in choices for download in downloads_of(chosen.source)]
    try:
        freed = clear(None if everything else shelves, pins_too)
        freed += forget(None) if everything else sum(forget(chosen.name) for chosen in choices)
    except OSError as error:
        raise CannotMeasureError(f"Cannot clean {cache_folder()}: {error}") from error
    console = _console(as_json)
    say(console, f"Freed {format_bytes(freed)}" + (", and dropped the pins." if pins_too else "."))
    kept = own_copies(None if everything else shelves)
    for file in kept:
        say(console, f"Kept your own {file}")
    return _finish({"freed_bytes": freed, "kept": list(map(str, kept))}, Exit.PASSED, as_json)


def _choose_entry(target: str) -> Chosen:
    entries, path = catalog_entries(), Path(target)
    if target in entries:
        return Chosen(target, read_entry(entries[target]), entries[target])
    if path.suffix == ".toml":
        return Chosen(path.stem, read_entry(path), path.absolute())
    raise BadInputError(f"The catalog has no dataset {target!r}. {suggest(target, entries)}")


def _choose(target: str, reading: Reading) -> Chosen:
    """A catalog name, an entry's TOML file, or else data files that are read as `reading` says."""
    given = {key: value for key, value in reading._asdict().items() if value not in (None, [])}
    is_entry = target in catalog_entries() or target.endswith(".toml")
    if is_entry and given:
        raise BadInputError(
            f"{target} has its own settings. Options such as --label are for data files."
        )
    if is_entry or not (set(target) & set("./*?[") or os.path.lexists(target)):
        return _choose_entry(target)
    for key in given.keys() & {"label", "weight", "group"}:
        given[key] = _column(given[key])
    for key in given.keys() & {"drop", "categorical"}:
        given[key] = list(map(_column, given[key]))
    return Chosen(*find_source(given | {"path": target}, Path(), target), entry=None)


def _column(written: str) -> str | int:
    return int(written) if re.fullmatch("-?[0-9]{1,9}", written) else written


def _prepare(chosen: Chosen) -> Dataset:
    from boostwatch.data.sources import describe

    fetched, problems = {}, []
    with showing_transfers(make_console(sys.stderr)) as watch:
        for download in downloads_of(chosen.source):
            try:
                fetched[download] = downloads.fetch(download, watch)
            except NotFetchedError as error:
                problems.append(str(error))
    if problems:  # all at once, so that one trip is enough for files that come by hand
        raise NotFetchedError(" Also: ".join(problems))
    return describe(chosen.name, chosen.source, fetched.__getitem__)


def _facts(dataset: Dataset) -> Document:
    keys = ("name", "task", "rows", "holdout_rows", "cols", "classes", "fingerprint", "sums")
    return {key: getattr(dataset, key) for key in keys}


def _console(as_json: bool) -> Console:
    return make_console(sys.stderr if as_json else sys.stdout)


def _finish(document: Document, code: Exit, as_json: bool) -> Exit:
    if as_json:
        print_json(Completed(code, document).to_json())
    return code
