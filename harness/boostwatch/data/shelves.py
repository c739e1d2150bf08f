"""Where each download, and what belongs to it, lies in the cache."""

import re
from pathlib import Path

from boostwatch.caching import folders_in, remove
from boostwatch.folders import cache_folder
from boostwatch.spec.cases import digest
from boostwatch.spec.catalog import file_name
from boostwatch.spec.datasets import Download


class Shelf:
    """Only `folder` is ever removed. The pin and the user's own copy lie outside it."""

    def __init__(self, download: Download) -> None:
        self.download, self.name = download, file_name(download)
        # The name counts too: one page may lead to several files that are fetched by hand.
        key = re.sub(r"[^\w.-]", "_", self.name[:40]) + "-" + digest([download.url, self.name])[:12]
        self.folder = cache_folder() / "downloads" / key
        self.stored = self.folder / "whole" / self.name
        self.partial = self.folder / "partial" / "bytes"
        self.by_hand = cache_folder() / "by-hand" / key / self.name
        self.pin = cache_folder() / "pins" / key

    def file(self) -> Path | None:
        if self.download.by_hand and self.by_hand.is_file():
            return self.by_hand
        return self.stored if self.stored.is_file() else None

    def unpacked(self, sha256: str) -> Path:
        return self.folder / f"unpacked-{sha256[:16]}"

    def partial_bytes(self) -> int:
        try:
            return self.partial.stat().st_size
        except FileNotFoundError:
            return 0

    def expected_sum(self) -> str | None:
        if self.download.sha256:
            return self.download.sha256.lower()
        return self.pin.read_text(errors="replace").strip() if self.pin.is_file() else None

    def keep_pin(self, sha256: str) -> None:
        if self.expected_sum() is None:
            self.pin.parent.mkdir(parents=True, exist_ok=True)
            draft = self.pin.with_name(f"{self.pin.name}.partial")
            draft.write_text(f"{sha256}\n")
            draft.replace(self.pin)


def clear(shelves: list[Shelf] | None, pins_too: bool) -> int:
    """Removes these downloads, or all, and returns the bytes freed."""
    if shelves is None:
        folders, pins = folders_in(cache_folder() / "downloads"), [*cache_folder().glob("pins/*")]
    else:
        folders, pins = {shelf.folder for shelf in shelves}, [shelf.pin for shelf in shelves]
    freed = sum(map(remove, folders))
    for pin in pins if pins_too else ():
        pin.unlink(missing_ok=True)
    return freed


def own_copies(shelves: list[Shelf] | None) -> list[Path]:
    """The files that the user has put there for these downloads, or for any."""
    if shelves is None:
        return sorted((cache_folder() / "by-hand").glob("*/*"))
    return [shelf.by_hand for shelf in shelves if shelf.by_hand.exists()]
