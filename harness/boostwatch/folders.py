"""Where boostwatch keeps what is not a result, and whether a place exists."""

import os
from pathlib import Path

import platformdirs


def is_there(path: Path) -> bool:
    """Raises if that cannot be told. From Python 3.14, `Path.exists` would say no."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def cache_folder() -> Path:
    if chosen := os.environ.get("BOOSTWATCH_CACHE"):
        return Path(chosen).absolute()
    return platformdirs.user_cache_path("boostwatch")


def catalog_folders() -> list[Path]:
    """The user's own, of which the first that has a name wins."""
    if chosen := os.environ.get("BOOSTWATCH_CATALOG"):
        return [Path(part).expanduser().absolute() for part in chosen.split(os.pathsep) if part]
    return [platformdirs.user_config_path("boostwatch") / "datasets"]


def lock_folder() -> Path:
    # Not TMPDIR: jobs that share a GPU often each have their own.
    return Path(os.environ.get("BOOSTWATCH_LOCKS") or "/tmp")
