"""Consoles on which users' text stays text."""

import os
import re
import sys

from rich.console import Console
from rich.text import Text

from boostwatch.units import printable

# CI runners obey `::name::` at the start of a line, and `##[name]` or `##vso[name]` anywhere.
_CI_COMMAND = re.compile(r"(?<![\w>)]):(?=:)|#(?=#\w*\[)")


def make_console(stderr: bool = False) -> Console:
    """Plain in CI, even on a pseudo-terminal."""
    is_plain = os.environ.get("CI", "").lower() not in ("", "0", "false")
    (sys.stderr if stderr else sys.stdout).reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return Console(
        stderr=stderr,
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
