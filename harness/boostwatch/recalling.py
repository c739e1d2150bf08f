"""Reads stored runs as summaries, which the cache keeps so that a file is decoded only once."""

import contextlib
import os
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from boostwatch.data.sums import is_settled, stamp_of
from boostwatch.folders import cache_folder
from boostwatch.judge.ledger import Ledger
from boostwatch.judge.summary import BareRecord, PastCase, Summary
from boostwatch.planning import PlannedCase
from boostwatch.spec.findings import Finding, Judgement
from boostwatch.spec.records import Run
from boostwatch.store import FORMAT, Store, explaining_read_errors

_LAYOUT = 1
"""Raise it when a summary of the same file would differ."""
_UNUSED_SECONDS = 30 * 24 * 3600


class _Note(msgspec.Struct, frozen=True):
    stamp: str | None
    """While the run's file has this stamp, it need not even be read."""
    content: tuple[int, int]
    """Its size and checksum, by which a copy or a fresh checkout of it is known."""
    summary: Summary


def recall(store: Store, is_wanted: Callable[[Run], bool]) -> list[tuple[Run, Summary]]:
    """What `Store.runs` gives, in a small part of the time and memory."""
    runs: dict[str, tuple[Run, Summary]] = {}
    shared: dict[PastCase, PastCase] = {}
    files, notes = dict(store.files(Run, is_wanted)), cache_folder() / "summaries"

    def summarise(path: Path) -> Summary:
        with explaining_read_errors(path):
            summary = _summary_of(path, store, notes / f"{path.stem}.{FORMAT}.{_LAYOUT}")
        summary.cases[:] = map(shared.setdefault, summary.cases, summary.cases)
        return summary

    with ThreadPoolExecutor(2) as pool:  # reading and checksums do not hold the GIL
        for run, summary in zip(files.values(), pool.map(summarise, files), strict=True):
            earlier = runs.pop(run.id, None)
            runs[run.id] = run, earlier[1].continued_by(summary) if earlier else summary
    _prune(notes)
    return list(runs.values())


def ledger_of(
    store: Store,
    history: Sequence[tuple[Run, Summary]],
    ids: set[str],
    new: Run,
    cases: Sequence[PlannedCase],
) -> Ledger:
    """Of those runs, with their verdicts and acceptances."""
    judgements = list(store.read(Judgement, Finding, lambda past: past.run in ids))
    runs = [(run, summary) for run, summary in history if run.id in ids]
    # A case that --only has left out must not pass for a renamed one.
    return Ledger(runs, judgements, new.suite, [] if new.only else [p.case.id for p in cases])


def _prune(notes: Path) -> None:
    """By their last use, as other folders of results share the cache."""
    for place in notes.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - place.stat().st_mtime > _UNUSED_SECONDS:
                place.unlink()


def _summary_of(path: Path, store: Store, place: Path) -> Summary:
    note, stamp = _load(place), stamp_of(path.absolute())
    if note and note.stamp == stamp:
        with contextlib.suppress(OSError):
            os.utime(place)
        return note.summary
    lasting_stamp = stamp if is_settled(path) else None
    text = path.read_bytes()
    content = len(text), zlib.crc32(text)
    if note and note.content == content:
        summary = note.summary
    else:
        records = store.entries(path, text, BareRecord)
        summary = Summary.of(filter(None, records))
        if not all(records):  # without a note, the damage is found and reported every time
            return summary
    _save(place, _Note(lasting_stamp, content, summary))
    return summary


def _load(place: Path) -> _Note | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        checksum, packed = msgspec.msgpack.decode(place.read_bytes(), type=tuple[int, bytes])
        if zlib.crc32(packed) == checksum:
            return msgspec.msgpack.decode(packed, type=_Note)
    return None


def _save(place: Path, note: _Note) -> None:
    """No lock is needed: a note that is cut, or mixed with another's, fails its checksum."""
    packed = msgspec.msgpack.encode(note)
    with contextlib.suppress(OSError):
        place.parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)  # ext4 flushes a file that is written over
        place.write_bytes(msgspec.msgpack.encode((zlib.crc32(packed), packed)))
