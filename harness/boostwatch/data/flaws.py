"""What shows, without a sum, that a file is not the dataset that it is named for."""

import os
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*"
    rb"(<(!|\?xml|(html|head|body|title|meta|script|center|div|pre|p|br|h\d|error)\b)"
    rb'|\[?\s*\{\s*"|version \S+git-lfs)',
    re.IGNORECASE,
)
_HEAD_BYTES = 4096
_BZIP2_END = f"{0x177245385090:048b}"


def find_flaw(path: Path, name: str, has_sure_end: bool) -> str | None:
    """The words that follow "it", such as "is empty"."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head.strip():
        return "is empty"
    if _PAGE.match(head):
        return "is a web page or a server's message, not data"
    suffix = Path(name).suffix.lower()
    if suffix in _FORMATS:
        signature, is_whole = _FORMATS[suffix]
        if not head.startswith(signature):
            return f"is not a {suffix} file"
        return None if is_whole(path) else "is cut short or damaged"
    if len(head) < _HEAD_BYTES and len(head.strip().splitlines()) == 1:
        return f"is one line of text: {head.strip()[:60].decode(errors='replace')!r}"
    if not has_sure_end:
        return "came without its length, so it may be cut short"
    return None


def _tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
        return file.read()


def _has_bzip2_end(path: Path) -> bool:
    """Reading it all could take an hour. The mark need not start at a byte's edge."""
    return _BZIP2_END in f"{int.from_bytes(_tail(path, 11)):088b}"


def _decompresses(path: Path, codec: str) -> bool:
    import pyarrow

    try:
        with pyarrow.input_stream(path, compression=codec) as stream:
            while stream.read(2**22):
                pass
    except OSError:
        return False
    return True


_FORMATS: dict[str, tuple[bytes, Callable[[Path], bool]]] = {
    ".gz": (b"\x1f\x8b", lambda path: _decompresses(path, "gzip")),
    ".tgz": (b"\x1f\x8b", lambda path: _decompresses(path, "gzip")),
    ".zst": (b"", lambda path: _decompresses(path, "zstd")),  # its first frame may be of any kind
    ".bz2": (b"BZh", _has_bzip2_end),
    ".xz": (b"\xfd7zXZ", lambda path: _tail(path, 64).rstrip(b"\0").endswith(b"YZ")),
    ".zip": (b"PK", zipfile.is_zipfile),
    ".parquet": (b"PAR1", lambda path: _tail(path, 4) == b"PAR1"),
}
