"""What the catalog names, and how much of it is on this machine."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from boostwatch.data.downloads import NotFetchedError, verify
from boostwatch.data.shelves import Shelf
from boostwatch.redacting import without_credentials
from boostwatch.spec.catalog import shipped_entries
from boostwatch.spec.datasets import Download, FileSource, Origin, Recipe, Task

State = Literal["synthetic", "local", "fetched", "partial", "to fetch", "by hand", "broken"]


class Chosen(NamedTuple):
    name: str
    source: Origin
    entry: Path | None
    """None for data files that were named directly."""


class PublishedFile(Struct, frozen=True):
    name: str
    url: str
    state: State
    bytes: int
    path: str
    """Where it is, or will be."""
    sha256: str | None
    is_pinned: bool


class Listing(Struct, frozen=True):
    name: str
    state: State
    entry: str | None = None
    is_shipped: bool = False
    shadows_shipped: bool = False
    task: Task | None = None
    shape: tuple[int, int] | None = None
    description: str = ""
    credit: str = ""
    downloads: tuple[PublishedFile, ...] = ()
    error: str | None = None


class Verdict(Struct, frozen=True):
    dataset: str
    file: str
    status: Literal["ok", "absent", "failed"]
    detail: str
    sha256: str | None = None


def listing_of(chosen: Chosen) -> Listing:
    name, source, entry = chosen
    is_shipped = entry is not None and entry == shipped_entries().get(name)
    listing = Listing(
        name,
        "synthetic",
        entry=str(entry) if entry else None,
        is_shipped=is_shipped,
        shadows_shipped=not is_shipped and name in shipped_entries(),
        description=source.description,
    )
    if isinstance(source, Recipe):
        return structs.replace(listing, task=source.task, shape=(source.rows, source.cols))
    if not isinstance(source, FileSource):
        return structs.replace(listing, task="regression")
    files = tuple(map(_published_file, source.download))
    worst_first: list[State] = ["by hand", "partial", "to fetch", "fetched"]
    state = min((file.state for file in files), key=worst_first.index, default="local")
    return structs.replace(
        listing,
        state=state,
        task=source.task,
        shape=source.shape,
        credit=source.credit,
        downloads=files,
    )


def _published_file(download: Download) -> PublishedFile:
    shelf = Shelf(download)
    file, sha256 = shelf.file(), shelf.expected_sum()
    size = file.stat().st_size if file else shelf.partial_bytes()
    lack: State = "partial" if size else "by hand" if download.by_hand else "to fetch"
    return PublishedFile(
        name=shelf.name,
        url=without_credentials(download.url),
        state="fetched" if file else lack,
        bytes=size,
        path=str(file or (shelf.by_hand if download.by_hand else shelf.stored)),
        sha256=sha256,
        is_pinned=bool(sha256 and not download.sha256),
    )


def verdict_on(name: str, download: Download) -> Verdict:
    shelf = Shelf(download)
    try:
        sha256 = verify(download)
    except NotFetchedError as error:
        return Verdict(name, shelf.name, "failed", str(error))
    if sha256 is None:
        return Verdict(name, shelf.name, "absent", "it has not been fetched")
    if shelf.expected_sum() is None:
        return Verdict(name, shelf.name, "ok", "it has no sum until its first use", sha256)
    basis = "entry's" if download.sha256 else "pinned"
    return Verdict(name, shelf.name, "ok", f"it has the {basis} sum", sha256)
