"""The folders that hold converted datasets."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import msgspec

from boostwatch.caching import folders_in, make_once, remove
from boostwatch.data.rows import Split
from boostwatch.errors import CannotMeasureError
from boostwatch.folders import cache_folder
from boostwatch.spec.datasets import Column, Dataset

ROWS, QUERIES = "rows.arrow", "queries.npy"
_LAYOUT = "layout.json"


class Piece(msgspec.Struct, frozen=True):
    """Part of a raw taxi file: bytes of a CSV file, or all of a Parquet file."""

    file: int
    start: int
    stop: int
    fields: tuple[str, ...]
    is_parquet: bool
    rows: tuple[int, int] = (0, 0)
    """How many training and held-out rows it leaves after cleaning."""

    def count(self, split: Split) -> int:
        return self.rows[split == "holdout"]


class Layout(msgspec.Struct, frozen=True):
    """The stored rows are shuffled. Training rows come first, then the held-out ones."""

    dataset: Dataset
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    """LIBSVM files have one, which stands for all, and no names."""
    classes: tuple[str, ...] = ()
    batch_ends: tuple[int, ...] = ()
    is_split_fixed: bool = True
    pieces: tuple[Piece, ...] = ()


def folder_of(fingerprint: str) -> Path:
    return cache_folder() / "datasets" / fingerprint


def unpacked(folder: Path, file: int) -> Path:
    """Where a compressed taxi file is kept as plain text, which can be entered midway."""
    return folder / f"{file}.unpacked"


def converted(fingerprint: str, name: str, convert: Callable[[Path], Layout]) -> Layout:
    """Runs `convert` on an empty folder, unless that has been done."""

    def fill(draft: Path) -> None:
        (draft / _LAYOUT).write_bytes(msgspec.json.encode(convert(draft)))

    make_once(folder_of(fingerprint), name, fill)
    return read_layout(fingerprint)


def read_layout(fingerprint: str) -> Layout:
    folder = folder_of(fingerprint)
    try:
        return msgspec.json.decode((folder / _LAYOUT).read_bytes(), type=Layout)
    except (OSError, msgspec.DecodeError) as error:
        raise damaged(folder, error) from error


def damaged(folder: Path, error: Exception) -> CannotMeasureError:
    if folder.exists():
        return CannotMeasureError(f"The cache is damaged ({error}). Delete {folder}.")
    return CannotMeasureError(
        f"{folder} is missing. Point BOOSTWATCH_CACHE at a folder that all workers share."
    )


def forget(name: str | None) -> int:
    """Removes what has been converted under that name, or everything. Returns the bytes freed."""
    folders = folders_in(folder_of(""))
    return sum(remove(folder) for folder in folders if name is None or _name_in(folder) == name)


def _name_in(folder: Path) -> str | None:
    with contextlib.suppress(CannotMeasureError):
        return read_layout(folder.name).dataset.name
    return None
