"""The records of all earlier runs as one table, in which a case's history is quick to find."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from boostwatch.judge.history import Series
from boostwatch.judge.summary import PastCase, Summary, values_of
from boostwatch.spec.cases import work_in
from boostwatch.spec.records import OF_TIMED_RUNS, Run

Rows = NDArray[np.intp]


class Table:
    """A row for each record, oldest first."""

    def __init__(self, history: Sequence[tuple[Run, Summary]]) -> None:
        runs, summaries = [run for run, _ in history], [summary for _, summary in history]
        self._runs, self._numbers = np.array(runs, object), {r.id: n for n, r in enumerate(runs)}
        self._run_of = np.arange(len(runs)).repeat([len(summary.cases) for summary in summaries])
        self._cases = list(chain.from_iterable(summary.cases for summary in summaries))
        self.builds = _number(run.build.identity for run in runs)[1][self._run_of]
        self.started = np.array([run.started.timestamp() for run in runs])[self._run_of]
        self.is_ok = np.array([flag for s in summaries for flag in s.is_ok], bool)
        self.is_disturbed = np.array([flag for s in summaries for flag in s.is_disturbed], bool)
        self.values = cache(lambda metric: values_of(metric, summaries))
        self._is_on = cache(lambda host: np.array([run.machine.host == host for run in runs], bool))
        works, self._work_of = _number(map(cache(work_in), map(attrgetter("id"), self._cases)))
        by_work, ends = self._work_of.argsort(kind="stable"), np.bincount(self._work_of).cumsum()
        self._rows = dict(zip(works, np.split(by_work, ends)[:-1], strict=True))

    def rows_of(self, work: str) -> Rows:
        return self._rows.get(work, np.arange(0))

    def run_in(self, row: int) -> Run:
        run: Run = self._runs[self._run_of[row]]
        return run

    def is_from(self, rows: Rows, run_ids: Iterable[str | None]) -> NDArray[np.bool_]:
        is_named = np.zeros(len(self._runs), bool)
        is_named[[self._numbers[key] for key in run_ids if key in self._numbers]] = True
        return is_named[self._run_of[rows]]

    def is_timed(self, rows: Rows) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan([self.values(name)[rows] for name in OF_TIMED_RUNS]).all(0))

    def series(self, rows: Rows, metric: str, host: str) -> Series:
        values, runs = self.values(metric)[rows], self._run_of[rows]
        return Series(values, self._runs[runs], self.builds[rows], self._is_on(host)[runs])

    def last_passes(self, suite: str) -> Iterator[tuple[PastCase, Run]]:
        """For each label and device that has ever passed in the suite."""
        rows = np.lexsort((self._work_of, self.started))
        in_suite = self.is_from(rows, (run.id for run in self._runs if run.suite == suite))
        cases, passed = self._cases, rows[in_suite & self.is_ok[rows]].tolist()
        for row in {(cases[row].label, cases[row].device): row for row in passed}.values():
            yield cases[row], self.run_in(row)


def _number(keys: Iterable[Hashable]) -> tuple[list[Hashable], NDArray[np.intp]]:
    """The distinct keys, and the place of each key among them."""
    keys = list(keys)
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    return list(places), np.fromiter(map(places.__getitem__, keys), np.intp)
