"""Where boostwatch keeps what is not a result."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    if chosen := os.environ.get("BOOSTWATCH_CACHE"):
        return Path(chosen).absolute()
    return platformdirs.user_cache_path("boostwatch")


def lock_folder() -> Path:
    # Not TMPDIR: jobs that share a GPU often each have their own.
    return Path(os.environ.get("BOOSTWATCH_LOCKS") or "/tmp")
