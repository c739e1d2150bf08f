"""Downloads on standard error: a bar on a terminal, and a few lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
    TransferSpeedColumn,
)
from rich.table import Column

from boostwatch.data.downloads import Watch
from boostwatch.reporting.console import say, text
from boostwatch.units import format_bytes

_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_LINES = 30


@contextmanager
def showing_transfers(console: Console) -> Iterator[Watch]:
    report = _TransferReport(console)
    try:
        yield report.show
    finally:
        report.remove_bar()


class _TransferReport:
    def __init__(self, console: Console) -> None:
        self._console, self._quiet_until = console, 0.0
        self._name: str | None = None
        self._bar: Progress | None = None

    def show(self, name: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if name != self._name:
            self.remove_bar()
            self._name = name
            self._quiet_until = now + (0 if self._console.is_terminal else _SECONDS_BETWEEN_LINES)
            size = f" ({format_bytes(total)})" if total else ""
            start = f", from {format_bytes(done)} on" if done and done != total else ""
            say(self._console, f"Fetching {name}{size}{start}")
        if done == total:
            self.remove_bar()
        elif now >= self._quiet_until and self._console.is_terminal:
            self._quiet_until = now + _SECONDS_BETWEEN_FRAMES
            self._draw(name, done, total)
        elif now >= self._quiet_until:
            self._quiet_until = now + _SECONDS_BETWEEN_LINES
            whole = f" of {format_bytes(total)}" if total else ""
            say(self._console, f"{name}: {format_bytes(done)}{whole}")

    def remove_bar(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def _draw(self, name: str, done: int, total: int | None) -> None:
        if self._bar is None:
            self._bar = Progress(
                TextColumn(
                    "{task.description}",
                    markup=False,
                    table_column=Column(no_wrap=True, max_width=24),
                ),
                BarColumn(bar_width=16),
                DownloadColumn(binary_units=True),
                TransferSpeedColumn(),
                TimeRemainingColumn(),
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task(text(name).plain, completed=done, total=total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, refresh=True)
