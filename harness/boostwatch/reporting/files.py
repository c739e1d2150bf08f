"""Writes a report to files, whose suffixes pick the format."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.folders import is_there
from boostwatch.reporting.csv import render_csv
from boostwatch.reporting.html import render_html
from boostwatch.reporting.junit import render_junit
from boostwatch.reporting.markdown import render_markdown
from boostwatch.reporting.model import Report

FORMATS: dict[str, Callable[[Report], str]] = {
    ".html": render_html,
    ".md": render_markdown,
    ".xml": render_junit,
    ".csv": render_csv,
}


def check_places(paths: Sequence[Path]) -> None:
    """It changes nothing on the disk."""
    for path in paths:
        if path.suffix.lower() not in FORMATS:
            raise BadInputError(f"The report {path} must end in one of {', '.join(FORMATS)}")
        try:
            nearest = next(filter(is_there, (path, *path.absolute().parents)))
        except OSError as error:
            raise BadInputError(f"Cannot write the report {path}: {error.strerror}") from error
        if nearest.is_dir() == (nearest == path):
            kind = "a folder" if nearest.is_dir() else "not a folder"
            raise BadInputError(f"Cannot write the report {path}: {nearest} is {kind}")
        if not os.access(nearest, os.W_OK):
            raise BadInputError(f"Cannot write the report {path}: {nearest} is read-only")


def clear_places(paths: Sequence[Path]) -> None:
    """Or the last command's report would be taken for that of one which was killed."""
    for path in paths:
        with contextlib.suppress(OSError):
            os.truncate(path, 0)


def write_reports(report: Report, paths: Sequence[Path]) -> None:
    # A cancelled job has only seconds left, and the page is the slowest to make.
    for path in sorted(paths, key=lambda path: path.suffix.lower() == ".html"):
        save(path, FORMATS[path.suffix.lower()](report))


def save(path: Path, content: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="backslashreplace"))
    except OSError as error:
        raise CannotMeasureError(
            f"Cannot write the report {path}: {error.strerror}. "
            "Mend that, and repeat the command, or use `boostwatch report` for a stored run."
        ) from error
