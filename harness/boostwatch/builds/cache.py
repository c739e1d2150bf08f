"""Folders that are made once, and are never seen half made."""

import shutil
from collections.abc import Callable
from pathlib import Path

import filelock

from boostwatch.errors import CannotMeasureError
from boostwatch.folders import cache_folder
from boostwatch.spec.cases import digest


def folder_for(label: str, key: object) -> Path:
    return cache_folder() / "builds" / f"{label}-{digest(key)[:16]}"


def cached_folder(label: str, key: object, fill: Callable[[Path, Path], object]) -> Path:
    """`fill(folder, scratch)` runs only if no folder has been made for `key` yet."""
    folder = folder_for(label, key)
    if folder.exists():
        return folder
    workshop = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_name(f"{folder.name}.lock")):
            if not folder.exists():
                shutil.rmtree(workshop, ignore_errors=True)
                try:
                    (workshop / "draft").mkdir(parents=True)
                    fill(workshop / "draft", workshop / "scratch")
                    (workshop / "draft").rename(folder)
                finally:
                    shutil.rmtree(workshop, ignore_errors=True)
    except OSError as error:
        raise CannotMeasureError(
            f"Cannot keep a build in {folder.parent}: {error.strerror or error}. "
            "Make room there, or set BOOSTWATCH_CACHE to another folder."
        ) from error
    return folder
