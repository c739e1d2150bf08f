"""Folders in the cache: made by one process at a time, and never used half made or damaged."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from boostwatch.errors import CannotMeasureError
from boostwatch.sealing import is_whole, seal, seal_of

_DRAFT = ".draft"
_LOOK_SECONDS = 0.25


def make_once(folder: Path, what: str, fill: Callable[[Path], object]) -> Path:
    """Runs `fill` on an empty draft, which becomes `folder`, unless that is there and whole."""
    if is_whole(folder):
        return folder
    draft = _draft_of(folder)
    try:
        with holding(folder):
            if not is_whole(folder):  # otherwise another run has just made it
                _discard(folder)
                _discard_abandoned_drafts(folder.parent)
                try:
                    draft.mkdir()
                    fill(draft)
                    seal(draft, folder)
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
        _discard(folder)
    return freed


def folders_in(parent: Path) -> set[Path]:
    """Also those of which there is only a draft."""
    return {path.with_name(path.name.removesuffix(_DRAFT)) for path in parent.glob("*/")}


@contextmanager
def holding(folder: Path, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = _lock_of(folder)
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


def _discard(folder: Path) -> None:
    shutil.rmtree(draft := _draft_of(folder), ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(draft))  # a rename is one step
    seal_of(folder).unlink(missing_ok=True)


def _discard_abandoned_drafts(parent: Path) -> None:
    """What a killed run was making may never be asked for again."""
    for draft in parent.glob(f"*{_DRAFT}"):
        with suppress(OSError), _lock_of(draft.with_suffix("")).acquire(blocking=False):
            shutil.rmtree(draft)


def _lock_of(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder.with_name(f"{folder.name}.lock"))


def _draft_of(folder: Path) -> Path:
    return folder.with_name(folder.name + _DRAFT)
