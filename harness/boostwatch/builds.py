"""Turns a BUILD into something that a worker can import."""

import sys
from dataclasses import dataclass
from pathlib import Path

from boostwatch.errors import BadInputError

INSTALLED = "installed"


@dataclass(frozen=True)
class Installation:
    spec: str
    python: str = sys.executable
    folder: Path | None = None
    """Goes first on the worker's import path."""


def install(spec: str) -> Installation:
    if spec == INSTALLED:
        return Installation(spec)
    folder = Path(spec).expanduser().absolute()
    if (folder / "xgboost" / "__init__.py").is_file():
        return Installation(spec, folder=folder)
    if folder.name == "xgboost" and (folder / "__init__.py").is_file():
        return Installation(spec, folder=folder.parent)
    raise BadInputError(
        f"--xgboost {spec}: not a folder that holds an `xgboost` package. "
        "Make one with: pip install --no-deps --target FOLDER xgboost==VERSION"
    )
