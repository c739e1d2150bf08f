"""Keeps records: one JSON Lines file for each sitting of a run, only ever added to."""

import contextlib
import os
import re
import secrets
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec

from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.spec.records import Record, Run

FORMAT = 1
_FILE_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{8}\.jsonl")

T = TypeVar("T")


class _Line(msgspec.Struct, frozen=True):
    format: int
    crc32: int
    data: msgspec.Raw


@dataclass
class StoredRun:
    run: Run
    records: dict[str, Record] = field(default_factory=dict)
    """By case id."""

    def in_order(self) -> list[Record]:
        return [self.records[key] for key in self.run.planned if key in self.records]


class Journal:
    """A new file, which no other process writes. A record is on disk when `add` returns."""

    def __init__(self, folder: Path, run: Run) -> None:
        self.path = folder / f"{run.started:%Y%m%dT%H%M%S.%f}Z-{secrets.token_hex(4)}.jsonl"
        with self._explaining_errors():
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb", buffering=0)
            self._append(run)
            descriptor = os.open(folder, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    def add(self, record: Record) -> None:
        with self._explaining_errors():
            self._append(record)

    def close(self) -> None:
        self._file.close()

    def _append(self, value: Run | Record) -> None:
        data = msgspec.json.encode(value)
        line = msgspec.json.encode(_Line(FORMAT, zlib.crc32(data), msgspec.Raw(data))) + b"\n"
        end = self._file.tell()
        try:
            while line:
                line = line[self._file.write(line) :]
            os.fsync(self._file.fileno())
        except OSError:
            with contextlib.suppress(OSError):
                self._file.truncate(end) if end else self.path.unlink()
            raise

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CannotMeasureError(
                f"Cannot write results to {self.path.parent}: {error.strerror}. Finished cases are "
                "safe. Mend that and add --resume, or name another folder with --results."
            ) from error


class Store:
    def __init__(self, folder: Path, on_damage: Callable[[str], None]) -> None:
        if folder.exists() and not folder.is_dir():
            raise BadInputError(f"--results {folder}: not a folder")
        self.folder, self._on_damage = folder, on_damage

    def latest(self, is_wanted: Callable[[Run], bool]) -> StoredRun | None:
        """The newest wanted run, with the records of all its sittings."""
        found: StoredRun | None = None
        for path in reversed(self._paths()):
            run = next(self._read(path, Run, slice(0, 1)), None)
            if run and (run.id == found.run.id if found else is_wanted(run)):
                found = found or StoredRun(run)
                earlier = {r.case.id: r for r in self._read(path, Record, slice(1, None))}
                found.records = earlier | found.records
        return found

    def _paths(self) -> list[Path]:
        """Oldest first."""
        return sorted(p for p in self.folder.glob("*.jsonl") if _FILE_NAME.fullmatch(p.name))

    def _read(self, path: Path, kind: type[T], lines: slice) -> Iterator[T]:
        try:
            with path.open("rb") as file:
                for number, text in islice(enumerate(file, start=1), lines.start, lines.stop):
                    try:
                        yield _decode(text, kind, path)
                    except msgspec.DecodeError as error:
                        # A last line without its end is a write that is under way, or was cut.
                        if text.endswith(b"\n"):
                            self._on_damage(f"Ignoring damaged line {number} of {path}: {error}")
        except OSError as error:
            raise CannotMeasureError(f"Cannot read {path}: {error.strerror}") from error


def _decode(text: bytes, kind: type[T], path: Path) -> T:
    line = msgspec.json.decode(text, type=_Line)
    if zlib.crc32(line.data) != line.crc32:
        raise msgspec.DecodeError("its checksum does not match")
    if line.format > FORMAT:
        raise BadInputError(f"{path} has format {line.format}. Upgrade boostwatch to read it.")
    return msgspec.json.decode(line.data, type=kind)
