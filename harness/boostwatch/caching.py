"""Folders in the cache: made once, by one process at a time, and never seen half made."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from boostwatch.errors import CannotMeasureError

_DRAFT = ".draft"
_LOOK_SECONDS = 0.25


def make_once(folder: Path, what: str, fill: Callable[[Path], object]) -> Path:
    """Runs `fill` on an empty draft, which becomes `folder`, unless that has been done."""
    if folder.exists():
        return folder
    draft = _draft_of(folder)
    try:
        with holding(folder):
            if not folder.exists():  # otherwise another run has just made it
                shutil.rmtree(draft, ignore_errors=True)
                try:
                    draft.mkdir()
                    fill(draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise CannotMeasureError(no_room(what, folder.parent, error)) from error
    return folder


def remove(folder: Path) -> int:
    """With any draft that a killed run has left. Returns the bytes freed."""
    draft = _draft_of(folder)
    if not (folder.exists() or draft.exists()):
        return 0
    with holding(folder):
        paths = [*folder.rglob("*"), *draft.rglob("*")]
        freed = sum(path.stat().st_size for path in paths if path.is_file())
        shutil.rmtree(draft, ignore_errors=True)
        if folder.exists():
            shutil.rmtree(folder.rename(draft))  # a rename is one step
    return freed


def folders_in(parent: Path) -> set[Path]:
    """Also those of which there is only a draft."""
    return {path.with_name(path.name.removesuffix(_DRAFT)) for path in parent.glob("*/")}


@contextmanager
def holding(folder: Path, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder.with_name(f"{folder.name}.lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_LOOK_SECONDS)
        except filelock.Timeout:
            while_waiting()
    try:
        yield
    finally:
        lock.release()


def no_room(what: str, place: Path, error: OSError) -> str:
    return (
        f"Cannot keep {what} in {place}: {error.strerror or error}. "
        "Make room there, or set BOOSTWATCH_CACHE to another folder."
    )


def _draft_of(folder: Path) -> Path:
    return folder.with_name(folder.name + _DRAFT)
