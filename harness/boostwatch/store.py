"""Keeps results in JSON Lines files that are only ever added to. See docs/results.md."""

import contextlib
import io
import itertools
import os
import re
import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.folders import is_there
from boostwatch.spec.findings import Bout, Comparison, Exhibit, Finding, Judgement, Ruling
from boostwatch.spec.records import Record, Run

FORMAT = 1
_USUAL_START = re.compile(rb'\{"format":%d,"crc32":([1-9]\d{0,9}),"data":' % FORMAT)

Header = TypeVar("Header", Run, Comparison, Judgement, Ruling)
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
    """A new file, which no other process writes. An entry is on disk when `add` returns."""

    def __init__(
        self, folder: Path, header: Run | Comparison | Judgement | Ruling, *entries: Finding
    ) -> None:
        is_later = isinstance(header, Run) and header.cut  # it has to sort after the records
        moment = datetime.now(UTC) if is_later else header.started
        stamp = f"{_time_in_name(moment)}-{secrets.token_hex(4)}"
        self.path = folder / f"{stamp}{_suffix(type(header))}"
        with self._explaining_errors():
            folder.mkdir(parents=True, exist_ok=True)
            # Under another name until it has a header, so that only damage leaves it without.
            self._file = (draft := self.path.with_suffix(".draft")).open("xb", buffering=0)
            try:
                self._append([header, *entries])
                draft.rename(self.path)
            finally:
                draft.unlink(missing_ok=True)
            os.fsync(self._file.fileno())
            descriptor = os.open(folder, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    def add(self, *entries: Record | Bout | Finding | Exhibit) -> None:
        with self._explaining_errors():
            self._append(entries)
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _append(self, values: Iterable[object]) -> None:
        lines = (
            _Line(FORMAT, zlib.crc32(d), msgspec.Raw(d)) for d in map(msgspec.json.encode, values)
        )
        content, end = msgspec.json.Encoder().encode_lines(lines), self._file.tell()
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError:
            with contextlib.suppress(OSError):
                self._file.truncate(end)
            raise

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CannotMeasureError(
                f"Cannot write results to {self.path.parent}: {error.strerror}. Finished cases are "
                "safe. Mend that and try again (`run` with --resume), or name another folder with "
                "--results."
            ) from error


class Store:
    def __init__(self, folder: Path, on_damage: Callable[[str], None]) -> None:
        try:
            if is_there(folder):
                os.scandir(folder).close()  # a glob would take an unreadable history for none
        except NotADirectoryError:
            raise BadInputError(f"--results {folder}: not a folder") from None
        except OSError as error:
            raise BadInputError(f"--results {folder}: {error.strerror}") from error
        self.folder, self._on_damage = folder, on_damage
        self._reported: set[str] = set()
        self._headless: set[Path] = set()

    def create(self, header: Run | Comparison | Judgement | Ruling) -> Journal:
        return Journal(self.folder, header)

    def save(self, header: Judgement, findings: Sequence[Finding]) -> None:
        """They appear all at once."""
        header = msgspec.structs.replace(header, count=len(findings))
        Journal(self.folder, header, *findings).close()

    def read(
        self, kind: type[Header], entry: type[T], is_wanted: Callable[[Header], bool]
    ) -> Iterator[tuple[Header, list[T]]]:
        """Oldest first. The entries of an unwanted file are not read."""
        for path, header in self.files(kind, is_wanted):
            with explaining_read_errors(path):
                text = path.read_bytes()
            entries = [found for found in self.entries(path, text, entry) if found]
            if isinstance(header, Judgement) and len(entries) < header.count:
                self._report(f"{path} has lost findings")
            yield header, entries

    def files(
        self, kind: type[Header], is_wanted: Callable[[Header], bool]
    ) -> Iterator[tuple[Path, Header]]:
        """Oldest first."""
        for path in sorted(self.folder.glob(f"*{_suffix(kind)}")):
            with explaining_read_errors(path), path.open("rb") as file:
                header = self._decode(file.readline(), kind, path, 1)
            if header is None:
                self._headless.add(path)
            elif is_wanted(header):
                yield path, header

    def headless_since(self, run: Run) -> list[Path]:
        """Of the files that have been looked at, the later runs' whose first line is damaged."""
        later = (path for path in self._headless if path.name > _time_in_name(run.started))
        return [path for path in later if path.name.endswith(_suffix(Run))]

    def entries(self, path: Path, text: bytes, kind: type[T]) -> list[T | None]:
        """The lines of a file's `text` after its header, with None for each damaged one."""
        lines = itertools.islice(enumerate(io.BytesIO(text), 1), 1, None)
        return [self._decode(line, kind, path, number) for number, line in lines]

    def runs(self, is_wanted: Callable[[Run], bool]) -> list[StoredRun]:
        """Oldest first. A resumed run has a file for each sitting, and its last one's header."""
        runs: dict[str, StoredRun] = {}
        for run, records in self.read(Run, Record, is_wanted):
            earlier = runs.pop(run.id, StoredRun(run)).records
            runs[run.id] = StoredRun(run, earlier | {record.case.id: record for record in records})
        return list(runs.values())

    def _decode(self, text: bytes, kind: type[T], path: Path, number: int) -> T | None:
        try:
            # Where the checksum confirms the usual place of the data, the line is parsed only once.
            if (start := _USUAL_START.match(text)) and text.endswith(b"}\n"):
                data = text[start.end() : -2]
                if zlib.crc32(data) == int(start[1]):
                    return msgspec.json.decode(data, type=kind)
            line = msgspec.json.decode(text, type=_Line)
            if zlib.crc32(line.data) != line.crc32:
                raise msgspec.DecodeError("its checksum does not match")
            if line.format > FORMAT:
                raise BadInputError(
                    f"Line {number} of {path} has format {line.format}. Upgrade boostwatch for "
                    "it. If no later one wrote it, it is damaged: restore or delete the file."
                )
            return msgspec.json.decode(line.data, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            # A last line without its end is a write that is under way, or was cut.
            if text.endswith(b"\n") or number == 1 or b"\0" in text:
                self._report(f"Ignoring damaged line {number} of {path}: {error}")
            return None

    def _report(self, damage: str) -> None:
        if damage not in self._reported:
            self._reported.add(damage)
            self._on_damage(f"{damage}. Restore the file from a copy, or delete it.")


@contextlib.contextmanager
def explaining_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotMeasureError(
            f"Cannot read {path}: {error.strerror}. Mend that, or move it out of the results."
        ) from error


def _time_in_name(moment: datetime) -> str:
    return f"{moment:%Y%m%dT%H%M%S.%f}Z"


def _suffix(kind: type) -> str:
    return f".{kind.__name__.lower()}.jsonl"
