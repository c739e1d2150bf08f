"""Brings a file over HTTP, and continues it where it broke off."""

import errno
import os
import re
import shutil
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import msgspec
import requests
import urllib3

from boostwatch import __version__
from boostwatch.spec.cases import digest
from boostwatch.units import format_bytes

CONNECT_SECONDS = 4.0
STALL_SECONDS = 30.0
PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)
"""Seconds before each new try. A try that gets further than any before starts them again."""

_BLOCK = 2**20
_PASSING = {408, 416, 425, 429, 500, 502, 503, 504}
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": f"boostwatch/{__version__}"}


class TransferError(Exception):
    """Its message is a clause that names the cause."""


class _BrokenError(TransferError):
    """Another try may do better."""


class _Version(msgspec.Struct, frozen=True):
    """What a partial file is the start of."""

    url_sum: str
    """The URL itself may hold credentials."""
    validator: str | None
    size: int | None

    def may_be(self, other: "_Version") -> bool:
        """Not every server heeds If-Range."""
        return self.validator == other.validator and self.size in (None, other.size)


class Transfer:
    """Fills `partial`, and keeps a note beside it so that a later process can go on."""

    def __init__(
        self, url: str, partial: Path, show: Callable[[int, int | None], None], is_gzip: bool
    ) -> None:
        self._url, self._partial, self._show, self._is_gzip = url, partial, show, is_gzip
        self._note = partial.with_name(f"{partial.name}.json")
        self._has_connected = False
        self.was_continued = False
        self.has_sure_end = True
        """False if only the closing of the connection marked the end, as a cut would."""

    def run(self, has_sum: bool) -> None:
        """With `has_sum`, the caller would notice a file that is joined from two versions."""
        pauses, furthest = iter(PAUSES), self._size()
        while True:
            try:
                return self._try(has_sum)
            except _BrokenError as error:
                if self._size() > furthest:
                    pauses, furthest = iter(PAUSES), self._size()
                if (pause := next(pauses, None)) is None:
                    raise TransferError(f"{error}, in each of {len(PAUSES) + 1} tries") from error
                time.sleep(pause)

    def _try(self, has_sum: bool) -> None:
        headers, begun = dict(_HEADERS), self._begun(has_sum)
        if begun and begun.size == self._size():
            self.was_continued = True
            return
        if begun:
            headers["Range"] = f"bytes={self._size()}-"
            if begun.validator:
                headers["If-Range"] = begun.validator
        timeout = (CONNECT_SECONDS, STALL_SECONDS)
        try:
            with requests.get(self._url, headers=headers, stream=True, timeout=timeout) as response:
                self._has_connected = True
                self._receive(response, begun)
        except (requests.ReadTimeout, urllib3.exceptions.ReadTimeoutError) as error:
            raise _BrokenError(f"the server sent nothing for {STALL_SECONDS:g} s") from error
        except (requests.ConnectionError, urllib3.exceptions.HTTPError) as error:
            if not isinstance(error.args[0], urllib3.exceptions.MaxRetryError):
                raise _BrokenError("the connection broke before the end") from error
            # A machine without a network should not have to sit through the pauses.
            kind = _BrokenError if self._has_connected else TransferError
            raise kind(f"the server cannot be reached ({_root_cause(error)})") from error
        except (requests.RequestException, ValueError) as error:
            raise TransferError(_root_cause(error)) from error

    def _receive(self, response: requests.Response, begun: _Version | None) -> None:
        status, headers = response.status_code, response.headers
        if status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                self._note.unlink(missing_ok=True)
            kind = _BrokenError if status in _PASSING else TransferError
            raise kind(f"the server answered {status} {response.reason}".strip())
        # Some servers call a .gz file's own compression an encoding. Its sum is of those bytes.
        is_encoded = headers.get("Content-Encoding", "identity") != "identity" and not self._is_gzip
        start, size = 0, response.raw.length_remaining
        if span := re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", "")):
            start, size = int(span[1]), int(span[2])
        version = _Version(digest(self._url), _validator(response), None if is_encoded else size)
        is_rest = begun and begun.may_be(version) and start == self._size() and not is_encoded
        if (start and not is_rest) or (status == HTTPStatus.PARTIAL_CONTENT and not span):
            self._note.unlink(missing_ok=True)
            raise _BrokenError("the server sent a part that does not continue the file")
        self.was_continued, self.has_sure_end = start > 0, size is not None or response.raw.chunked
        if not start:
            self._note.unlink(missing_ok=True)
            self._partial.write_bytes(b"")
            if not is_encoded:
                self._note.write_bytes(msgspec.json.encode(version))
        if size and size - start > shutil.disk_usage(self._partial).free:
            needed = format_bytes(size - start)
            raise OSError(errno.ENOSPC, f"{os.strerror(errno.ENOSPC)} for {needed}")
        with self._partial.open("ab") as file:
            self._show(start, version.size)
            while block := response.raw.read1(_BLOCK, decode_content=is_encoded):
                file.write(block)
                file.flush()  # a kill must not lose what has arrived
                self._show(file.tell(), version.size)
        if version.size not in (None, self._size()):
            raise _BrokenError("the connection broke before the end")

    def _begun(self, has_sum: bool) -> _Version | None:
        try:
            version = msgspec.json.decode(self._note.read_bytes(), type=_Version)
        except (OSError, msgspec.DecodeError):
            return None
        is_safe = version.url_sum == digest(self._url) and (version.validator or has_sum)
        return version if is_safe and self._size() else None

    def _size(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0


def _validator(response: requests.Response) -> str | None:
    """If-Range takes no weak ETag."""
    tag = response.headers.get("ETag", "")
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified")


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return (getattr(error, "strerror", None) or str(error)).rstrip(".")
