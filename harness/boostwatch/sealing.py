"""Lists a finished folder's files beside it, so that later damage is noticed."""

import contextlib
import os
import zlib
from pathlib import Path

import msgspec

_BLOCK = 2**20


class _File(msgspec.Struct, frozen=True, array_like=True):
    checksum: int
    stamp: tuple[int, int, int]
    """While a file has it, nothing has written to the file, so it is not read."""


def seal_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.seal")


def seal(draft: Path, folder: Path) -> None:
    """For a draft that is about to be renamed to `folder`."""
    paths = (path for path in draft.rglob("*") if path.is_symlink() or path.is_file())
    _save(folder, {os.fsencode(path.relative_to(draft)): _look_at(path) for path in paths})


def is_whole(folder: Path) -> bool:
    """Files that have been added, as Python adds bytecode, do not count."""
    try:
        sealed = msgspec.msgpack.decode(seal_of(folder).read_bytes(), type=dict[bytes, _File])
        found = {name: _look_at(folder / os.fsdecode(name), file) for name, file in sealed.items()}
    except (OSError, ValueError, msgspec.DecodeError):
        return False
    if any(found[name].checksum != file.checksum for name, file in sealed.items()):
        return False
    if found != sealed:  # the cache has been copied or restored
        with contextlib.suppress(OSError):
            _save(folder, found)
    return folder.is_dir()


def _look_at(path: Path, known: _File | None = None) -> _File:
    status = path.lstat()
    stamp = status.st_ino, status.st_size, status.st_ctime_ns
    return known if known and known.stamp == stamp else _File(_checksum(path), stamp)


def _checksum(path: Path) -> int:
    if path.is_symlink():
        return zlib.crc32(bytes(path.readlink()))
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _save(folder: Path, files: dict[bytes, _File]) -> None:
    new = folder.with_name(f"{folder.name}.seal.new")
    new.write_bytes(msgspec.msgpack.encode(files))
    new.replace(seal_of(folder))
