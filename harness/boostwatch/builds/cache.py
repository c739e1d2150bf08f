"""Where builds lie in the cache."""

from collections.abc import Callable
from pathlib import Path

from boostwatch.caching import make_once
from boostwatch.folders import cache_folder
from boostwatch.spec.cases import digest


def folder_for(label: str, key: object) -> Path:
    return cache_folder() / "builds" / f"{label}-{digest(key)[:16]}"


def cached_folder(label: str, key: object, fill: Callable[[Path], object]) -> Path:
    return make_once(folder_for(label, key), "a build", fill)
