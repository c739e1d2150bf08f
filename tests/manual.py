"""Finds the commands and the TOML in the README and the docs."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_COMMAND = re.compile(
    r"^(?:\$ |exec |\w+=\S+ )*boostwatch (?P<words>.*)"
    r"|nox -s (?P<session>bench|nightly)(?: -- (?P<arguments>.*))?",
    re.MULTILINE,
)
PLACEHOLDER = re.compile(r"[A-Z_]+|I/N")


@dataclass(frozen=True)
class Command:
    page: str
    words: tuple[str, ...]
    is_inline: bool
    """In a sentence, it may leave out what is required."""

    @property
    def has_placeholders(self):
        return any(map(PLACEHOLDER.fullmatch, self.words))

    def __str__(self):
        return f"{self.page}: {shlex.join(self.words)}"


def tokens_of(page):
    for token in MarkdownIt("commonmark").enable("table").parse(page.read_text()):
        yield from [token, *(token.children or [])]


def commands():
    found = (
        Command(page.name, _words(match), token.type == "code_inline")
        for page in PAGES
        for token in tokens_of(page)
        if token.type == "code_inline" or (token.type == "fence" and token.info != "python")
        for match in _COMMAND.finditer(token.content.replace("\\\n", ""))
    )
    return [command for command in dict.fromkeys(found) if command.words]


def toml_blocks():
    """Each with its page. A block that sets `dataset` several times is a list of examples."""
    for page in PAGES:
        for token in tokens_of(page):
            if token.type == "fence" and token.info == "toml":
                lines = token.content.splitlines()
                is_list = all(line.startswith("dataset =") for line in lines)
                yield from ((page.name, text) for text in (lines if is_list else [token.content]))


def python_files():
    """The blocks that start with their file's name, which suites may refer to."""
    for token in (token for page in PAGES for token in tokens_of(page)):
        if token.type == "fence" and (named := re.match(r"# (\w+\.py)\n", token.content)):
            yield named[1], token.content


def _words(match):
    """Without a synopsis's brackets and dots, or what follows the command."""
    text = match["words"]
    if match["session"]:
        text = f"{match['session'].replace('bench', 'run')} {match['arguments'] or ''}"
    text = re.sub(r"(?<= )\[([^]]*)\]", r"\1", re.sub(r"\$\w+", "1", text)).replace("...", "")
    return tuple(shlex.split(re.split(r" (?:\|\|?|&&|>) ", text)[0], comments=True))
