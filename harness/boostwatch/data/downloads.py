"""Published files: fetched once, checked before each use, and never seen half written."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from boostwatch.caching import holding, make_once, no_room
from boostwatch.data.flaws import find_flaw
from boostwatch.data.shelves import Shelf
from boostwatch.data.sums import file_sum, fresh_sum
from boostwatch.data.unpacking import ArchiveError, unpack
from boostwatch.errors import CannotMeasureError
from boostwatch.folders import cache_folder
from boostwatch.sealing import is_whole
from boostwatch.spec.datasets import Download

Watch = Callable[[str, int, int | None], None]
"""Is told a file's name, its bytes so far, and its size if that is known."""

_Show = Callable[[int, int | None], None]
_BLOCK = 2**22
_FETCH_IT = "`boostwatch run` or `boostwatch data fetch NAME` does that."


class NotFetchedError(CannotMeasureError):
    """A published file is not there, or is not what it should be."""


class _RefusedError(NotFetchedError):
    """The file's bytes are of no use."""


class Fetched(NamedTuple):
    folder: Path
    """Holds the file alone, or what it unpacks to."""
    name: str
    sha256: str


def find(download: Download) -> Fetched:
    """Uses no network, and copies nothing."""
    shelf = Shelf(download)
    with _explaining_disk_errors(shelf):
        if (file := shelf.file()) is None:
            raise _absent(shelf)
        sha256 = _checked_sum(shelf, file, str(file), file_sum)
        if download.unpack and not is_whole(shelf.unpacked(sha256)):
            raise NotFetchedError(f"{shelf.name} is not unpacked yet. {_FETCH_IT}")
        if shelf.expected_sum() is None:
            with holding(shelf.folder):
                shelf.keep_pin(sha256)
    return Fetched(shelf.unpacked(sha256) if download.unpack else file.parent, shelf.name, sha256)


def fetch(download: Download, watch: Watch) -> Fetched:
    with contextlib.suppress(NotFetchedError):
        return find(download)
    shelf = Shelf(download)
    show = partial(watch, shelf.name)
    with (
        _explaining_disk_errors(shelf),
        holding(shelf.folder, lambda: show(shelf.partial_bytes(), None)),
    ):
        if sha256 := _settle_what_is_there(shelf):
            file = shelf.file() or shelf.stored
        else:
            file, sha256 = shelf.stored, _bring(shelf, show)
    return Fetched(shelf.unpacked(sha256) if download.unpack else file.parent, shelf.name, sha256)


def verify(download: Download) -> str | None:
    """Reads every byte again. Returns the sum, or None for a file that is not there."""
    shelf = Shelf(download)
    with _explaining_disk_errors(shelf):
        file = shelf.file()
        return _checked_sum(shelf, file, str(file), fresh_sum) if file else None


def _settle_what_is_there(shelf: Shelf) -> str | None:
    """The user or another process may have brought the file."""
    if (file := shelf.file()) is None:
        return None
    try:
        sha256 = _checked_sum(shelf, file, str(file), file_sum)
    except _RefusedError:
        if file == shelf.by_hand:
            raise
        return None
    _accept(shelf, file, str(file), sha256)
    return sha256


def _bring(shelf: Shelf, show: _Show) -> str:
    mirror = os.environ.get("BOOSTWATCH_MIRROR")
    if shelf.download.by_hand and not mirror:
        raise _absent(shelf)
    try:
        if mirror and not re.match("https?://", mirror):
            origin = str(Path(mirror).expanduser().absolute() / shelf.name)
            sha256 = _copy(shelf, Path(origin), show)
        else:
            url = f"{mirror.rstrip('/')}/{quote(shelf.name)}" if mirror else shelf.download.url
            origin, sha256 = url, _download(shelf, url, show)
        _accept(shelf, shelf.partial, origin, sha256)
    except _RefusedError:
        shutil.rmtree(shelf.partial.parent, ignore_errors=True)
        raise
    with shelf.partial.open("rb") as file:
        os.fsync(file.fileno())
    shelf.stored.parent.mkdir(exist_ok=True)
    shelf.partial.replace(shelf.stored)
    shutil.rmtree(shelf.partial.parent)
    return sha256


def _copy(shelf: Shelf, original: Path, show: _Show) -> str:
    try:
        source = original.open("rb")
    except OSError as error:
        raise _unavailable(shelf, str(original), error.strerror or str(error)) from error
    with source:
        _start_afresh(shelf)
        size = original.stat().st_size
        show(0, size)
        with shelf.partial.open("wb") as copy:
            while block := source.read(_BLOCK):
                copy.write(block)
                show(copy.tell(), size)
    return _checked_sum(shelf, shelf.partial, str(original), fresh_sum)


def _download(shelf: Shelf, url: str, show: _Show) -> str:
    from boostwatch.data.transfer import Transfer, TransferError

    transfer = Transfer(url, shelf.partial, show, is_gzip=shelf.name.endswith((".gz", ".tgz")))
    has_sum = shelf.expected_sum() is not None
    shelf.partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        transfer.run(has_sum)
        if transfer.was_continued:
            with contextlib.suppress(_RefusedError):
                return _checked_sum(shelf, shelf.partial, url, fresh_sum)
            _start_afresh(shelf)  # the fault may lie in the part that was kept
            transfer.run(has_sum)
    except TransferError as error:
        raise _unavailable(shelf, url, str(error)) from error
    return _checked_sum(shelf, shelf.partial, url, fresh_sum, transfer.has_sure_end)


def _start_afresh(shelf: Shelf) -> None:
    shutil.rmtree(shelf.partial.parent, ignore_errors=True)
    shelf.partial.parent.mkdir(parents=True)


def _checked_sum(
    shelf: Shelf, file: Path, origin: str, sum_of: Callable[[Path], str], has_sure_end: bool = True
) -> str:
    found, expected = sum_of(file), shelf.expected_sum()
    if found == expected:
        return found
    if flaw := find_flaw(file, shelf.name, has_sure_end):
        raise _refused(shelf, file, origin, flaw)
    if expected is None:
        return found
    if shelf.download.sha256:
        basis, change = "that the entry gives", "correct the entry's `sha256`"
    else:
        basis = "that was pinned at its first use"
        change = "drop the pin with `boostwatch data clean --pins NAME`"
    flaw = f"has the SHA-256 {found}, not the {expected} {basis}"
    raise _refused(shelf, file, origin, flaw, f" If it has changed for a good reason, {change}.")


def _accept(shelf: Shelf, file: Path, origin: str, sha256: str) -> None:
    """The pin comes last, so that an archive that cannot be unpacked leaves none."""
    if shelf.download.unpack:
        try:
            make_once(shelf.unpacked(sha256), shelf.name, partial(unpack, file))
        except ArchiveError as error:
            raise _refused(shelf, file, origin, str(error)) from error
        except CannotMeasureError as error:
            raise NotFetchedError(str(error)) from error
    shelf.keep_pin(sha256)


def _absent(shelf: Shelf) -> NotFetchedError:
    if shelf.download.by_hand:
        return NotFetchedError(f"{shelf.name} has to be fetched by hand. {_by_hand_steps(shelf)}")
    return NotFetchedError(f"{shelf.name} is not fetched yet. {_FETCH_IT}")


def _unavailable(shelf: Shelf, origin: str, cause: str) -> NotFetchedError:
    if shelf.download.by_hand:
        remedy = _by_hand_steps(shelf)
    elif os.environ.get("BOOSTWATCH_MIRROR"):
        remedy = f"Put it in the mirror, from {shelf.download.url}, or unset BOOSTWATCH_MIRROR."
    else:
        remedy = f"Try again, or set BOOSTWATCH_MIRROR to a folder or URL that holds {shelf.name}."
    return NotFetchedError(f"Cannot fetch {shelf.name} from {origin}: {cause}. {remedy}")


def _refused(shelf: Shelf, file: Path, origin: str, flaw: str, aside: str = "") -> _RefusedError:
    if file == shelf.by_hand:
        remedy = f"Replace it with a good copy from {shelf.download.url}."
    elif file == shelf.stored:
        remedy = "Run `boostwatch data clean NAME`, and fetch it again."
    elif os.environ.get("BOOSTWATCH_MIRROR"):
        remedy = "Put a good copy in the mirror."
    else:
        remedy = "Try again later, or set BOOSTWATCH_MIRROR to a folder that holds a good copy."
    return _RefusedError(f"{origin} cannot be used: it {flaw}. {remedy}{aside}")


def _by_hand_steps(shelf: Shelf) -> str:
    with contextlib.suppress(OSError):
        shelf.by_hand.parent.mkdir(parents=True, exist_ok=True)  # so that a plain `mv` works
    steps = " ".join(shelf.download.by_hand.split()).rstrip(".")
    return f"Open {shelf.download.url} in a browser. {steps}. Put the file at {shelf.by_hand}"


@contextlib.contextmanager
def _explaining_disk_errors(shelf: Shelf) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NotFetchedError(no_room(shelf.name, cache_folder(), error)) from error
