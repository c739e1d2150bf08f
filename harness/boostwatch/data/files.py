"""Converts a file once into the cache, and gives ranges of its rows from there."""

import hashlib
import importlib.util
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from boostwatch.data.backend import Array, Backend
from boostwatch.data.rows import Rows, Split
from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.folders import cache_folder
from boostwatch.spec.cases import digest
from boostwatch.spec.datasets import Column, Dataset, FileSource, Task

READER_VERSION = 1
"""Part of every file's fingerprint: raise it when a file would give other rows."""
_GOLDEN_RATIO = 0.6180339887498949


class _Layout(msgspec.Struct, frozen=True):
    """The cached arrays hold the training rows, then the held-out rows."""

    task: Task
    classes: int
    rows: int
    holdout_rows: int
    columns: tuple[Column, ...]


def prepare_file(name: str, source: FileSource) -> Dataset:
    path = _locate(source)
    try:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    fingerprint = digest([READER_VERSION, content, source.label, source.task, source.header])[:32]
    if not _folder(fingerprint).exists():
        _convert(path, source, _folder(fingerprint))
    layout = _read_layout(fingerprint)
    return Dataset(
        name=name,
        fingerprint=fingerprint,
        task=layout.task,
        classes=layout.classes,
        rows=layout.rows,
        cols=len(layout.columns),
        holdout_rows=layout.holdout_rows,
    )


class CachedFile:
    """The seed turns the shuffled rows like a wheel, so that others are held out."""

    def __init__(self, dataset: Dataset, cols: int, seed: int, backend: Backend) -> None:
        self.cols = cols
        self.columns: Sequence[Column] = _read_layout(dataset.fingerprint).columns[:cols]
        self._dataset, self._xp = dataset, backend.xp
        self._turn = int(seed * _GOLDEN_RATIO % 1 * (dataset.rows + dataset.holdout_rows))

    def rows(self, split: Split, start: int, stop: int) -> Rows:
        first = self._turn + start + (self._dataset.rows if split == "holdout" else 0)

        def load(name: str) -> Array:
            stored = np.load(_folder(self._dataset.fingerprint) / name, mmap_mode="r")
            # A copy, so that reading the file is not counted as XGBoost's time and memory.
            return np.asarray(stored).take(np.arange(first, first + stop - start), 0, mode="wrap")

        values = np.ascontiguousarray(load("values.npy")[:, : self.cols])
        return Rows(self._xp.asarray(values), self._xp.asarray(load("labels.npy")))


def _folder(fingerprint: str) -> Path:
    return cache_folder() / "datasets" / fingerprint


def _read_layout(fingerprint: str) -> _Layout:
    folder = _folder(fingerprint)
    try:
        return msgspec.json.decode((folder / "layout.json").read_bytes(), type=_Layout)
    except (OSError, msgspec.DecodeError) as error:
        if not folder.exists():
            raise CannotMeasureError(
                f"{folder} is missing. Point BOOSTWATCH_CACHE at a folder that all workers share."
            ) from error
        raise CannotMeasureError(f"The cache is damaged ({error}). Delete {folder}.") from error


def _locate(source: FileSource) -> Path:
    if source.package is None:
        return Path(source.path)
    package = importlib.util.find_spec(source.package) if source.package.isidentifier() else None
    if package is None or package.origin is None:
        raise BadInputError(f"the package {source.package!r} is not installed")
    return Path(package.origin).parent / source.path


def _convert(path: Path, source: FileSource, folder: Path) -> None:
    from boostwatch.data.table import read_table

    table = read_table(path, source)
    total = len(table.labels)
    holdout_rows = max(total // 5, 1)
    # Files are often sorted by label or date. RandomState's stream is frozen across NumPy versions.
    order = np.random.RandomState(0).permutation(total)
    layout = _Layout(table.task, table.classes, total - holdout_rows, holdout_rows, table.columns)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            np.save(draft / "values.npy", table.features[order])
            np.save(draft / "labels.npy", table.labels[order])
            (draft / "layout.json").write_bytes(msgspec.json.encode(layout))
            draft.rename(folder)
    except OSError as error:
        if not folder.exists():  # otherwise another run has just converted the same file
            raise CannotMeasureError(
                f"Cannot cache {path.name} in {folder.parent}: {error.strerror or error}. "
                "Make room there, or set BOOSTWATCH_CACHE to another folder."
            ) from error
