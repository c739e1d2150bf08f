"""Where builds lie in the cache."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from boostwatch.caching import make_once
from boostwatch.folders import cache_folder
from boostwatch.spec.cases import digest


def folder_for(label: str, key: object) -> Path:
    return cache_folder() / "builds" / f"{label}-{digest(key)[:16]}"


def cached_folder(label: str, key: object, fill: Callable[[Path, Path], object]) -> Path:
    """`fill(folder, scratch)` runs only if no folder has been made for `key` yet."""

    def fill_draft(draft: Path) -> None:
        with tempfile.TemporaryDirectory(dir=draft) as scratch:
            fill(draft, Path(scratch))

    return make_once(folder_for(label, key), "a build", fill_draft)
