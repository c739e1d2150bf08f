"""Consoles on which users' text stays text."""

import io
import os
import re
import sys
from typing import TextIO

from rich.console import Console
from rich.text import Text

from boostwatch.errors import BadInputError
from boostwatch.units import printable

# CI runners obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere.
_CI_COMMAND = re.compile(r"(?<![\w>)]):(?=:)|#(?=#\w*\[)")


def make_console(stream: TextIO | None) -> Console:
    """Silent without a stream. Plain in CI, even on a pseudo-terminal."""
    if stream is not None and not hasattr(stream, "write"):  # or it would fail after the work
        raise BadInputError(f"`summary` cannot be {stream!r}. Give a stream, such as sys.stdout.")
    is_plain = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return Console(
        file=stream or io.StringIO(),
        force_terminal=False if is_plain else None,
        markup=False,
        emoji=False,
        highlight=False,
    )


def text(content: str, style: str = "") -> Text:
    return Text(_CI_COMMAND.sub(r"\\\g<0>\\", printable(content)), style)


def say(console: Console, content: str, style: str = "") -> None:
    """One line, which the terminal wraps, so that paths and commands can be copied."""
    console.print(text(content, style), soft_wrap=True)


def tell(message: str, style: str = "") -> None:
    """Progress and warnings."""
    say(make_console(sys.stderr), message, style)
