"""What the commands take from their callers, and what they give back."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from boostwatch.errors import BadInputError, Exit
from boostwatch.reporting.document import Document

Place = str | os.PathLike[str]
Places = Place | Sequence[Place] | None
SuiteOrBench = Place | Mapping[str, Any]
Words = str | Sequence[str] | None


class Completed:
    """How a command ended. docs/results.md has the keys of its document."""

    def __init__(self, exit_code: Exit, content: Document) -> None:
        self.exit_code, self._content = exit_code, content

    def to_json(self) -> bytes:
        return msgspec.json.encode({"exit_code": self.exit_code} | self._content)

    @cached_property
    def document(self) -> dict[str, Any]:
        """What --json prints."""
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    @property
    def cases(self) -> list[dict[str, Any]]:
        return list(self.document.get("cases", []))

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.document.get("findings", []))

    def __repr__(self) -> str:
        counts = f"cases={len(self.cases)}, findings={len(self.findings)}"
        return f"<Completed {self.exit_code.name}: {counts}>"


def text_of(given: object) -> str:
    if not isinstance(given, str | os.PathLike):
        raise BadInputError(f"{given!r} is neither text nor a path")
    return str(os.fspath(given))


def texts(given: Places) -> list[str]:
    """Of an option that can be repeated."""
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [text_of(item) for item in given]
    return [text_of(given)]


def paths(given: Places) -> list[Path]:
    return [Path(text) for text in texts(given)]


def check_number(name: str, value: float | None, least: int, is_whole: bool = False) -> None:
    is_number = isinstance(value, int if is_whole else int | float) and not isinstance(value, bool)
    if value is not None and not (is_number and least <= value < math.inf):
        kind = "whole number" if is_whole else "number"
        raise BadInputError(f"--{name} cannot be {value!r}. It must be a {kind}, at least {least}.")
