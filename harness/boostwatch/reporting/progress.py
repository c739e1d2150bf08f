"""Progress on standard error: a bar on a terminal, and a line for each case elsewhere."""

import statistics
import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Column

from boostwatch.data.downloads import Fetched, fetch
from boostwatch.planning import PlannedCase
from boostwatch.reporting.console import say, text
from boostwatch.reporting.terminal import OUTCOME_STYLES, dataset_line, describe_run
from boostwatch.reporting.transfers import showing_transfers
from boostwatch.spec.datasets import Dataset, Download
from boostwatch.spec.records import Record, Run
from boostwatch.units import format_seconds

_SECONDS_BETWEEN_LINES = 15


class TimeLeft:
    """Last time's durations at this run's pace, and the average for cases that have none."""

    def __init__(self, ids: list[str], earlier: dict[str, float]) -> None:
        known = [earlier[key] for key in ids if earlier.get(key)]
        usual = statistics.fmean(known) if known else 1.0
        self._expected = {key: earlier.get(key) or usual for key in ids}
        self._left, self._done = sum(self._expected.values()), 0.0
        self._has_history, self._started = bool(known), time.monotonic()

    def finish(self, key: str) -> None:
        expected = self._expected.get(key, 0)
        self._left, self._done = self._left - expected, self._done + expected

    def __str__(self) -> str:
        if not (self._done or self._has_history):
            return ""
        pace = (time.monotonic() - self._started) / self._done if self._done else 1
        return f"{timedelta(seconds=round(max(self._left, 0) * pace))} left"


class ProgressReport:
    def __init__(self, console: Console) -> None:
        self._console = console
        # It is redrawn only between cases: a refreshing thread would disturb the timing.
        self._bar = Progress(
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TextColumn("{task.fields[left]}"),
            TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=36)
            ),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", left="")
        self._time_left, self._finished, self._total = TimeLeft([], {}), 0, 0
        self._quiet_until = 0.0

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def say(self, message: str) -> None:
        say(self._console, message)

    def fetch(self, download: Download) -> Fetched:
        with showing_transfers(self._console) as watch:
            return fetch(download, watch)

    def understood(self, dataset: Dataset) -> None:
        if not dataset.recipe:
            say(self._console, dataset_line(dataset))

    def run_started(self, run: Run, cases: list[PlannedCase], seconds: dict[str, float]) -> None:
        say(self._console, describe_run(run, {p.case.work.device for p in cases if not p.skip}))
        self._time_left = TimeLeft([p.case.id for p in cases if not p.skip], seconds)
        self._finished, self._total = 0, len(cases)
        self._bar.start()

    def case_started(self, planned: PlannedCase) -> None:
        self._show(planned, self._finished, self._total, str(self._time_left))

    def case_finished(self, record: Record) -> None:
        self._finished += 1
        self._time_left.finish(record.case.id)
        if self._console.is_terminal and record.outcome in ("ok", "skipped"):
            return
        left = str(self._time_left) if self._finished < self._total else ""
        say(
            self._console,
            f"[{self._finished}/{self._total}] {record.case.label}: {record.outcome} "
            f"in {format_seconds(record.seconds)}" + (f", {left}" if left else ""),
            OUTCOME_STYLES.get(record.outcome, "red"),
        )

    def bout_started(
        self, planned: PlannedCase, doubtful: int, total: int, budget_left: float | None
    ) -> None:
        left = (
            ""
            if budget_left is None
            else f"at most {timedelta(seconds=round(max(budget_left, 0)))} left"
        )
        if self._console.is_terminal:
            self._bar.start()
            self._show(planned, total - doubtful, total, left)
        elif time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_LINES
            line = f"[{total - doubtful}/{total}] settled; now {planned.case.label}"
            say(self._console, f"{line}, {left}" if left else line)

    def _show(self, planned: PlannedCase, done: int, total: int, left: str) -> None:
        label = text(planned.case.label).plain
        self._bar.update(
            self._task,
            description=label,
            completed=done,
            total=total,
            left=left,
            refresh=not planned.skip,
        )
