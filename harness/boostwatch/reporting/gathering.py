"""Makes a report of runs, or of a comparison."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from boostwatch.errors import Exit
from boostwatch.reporting.model import CUT, UNFINISHED, VANISHED, Entry, Item, Report
from boostwatch.spec.cases import label_in
from boostwatch.spec.findings import Bout, Finding
from boostwatch.spec.records import Build, Machine, Run, pooled
from boostwatch.store import StoredRun


def report_of_runs(
    code: Exit,
    results: Sequence[tuple[StoredRun, Sequence[Finding]]],
    history: Mapping[str, Run],
    folder: Path,
    gaps: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Report:
    """Of one suite: several builds, or the shards of one. `history` has the baselines, by id."""
    runs, entries = [stored.run for stored, _ in results], []
    for stored, findings in results:
        run = stored.run
        items = _by_case(Item(f, run.build, _rerun(f, run, history, folder)) for f in findings)
        absences = dict.fromkeys(items, VANISHED) | dict.fromkeys(run.planned, UNFINISHED)
        absences |= dict.fromkeys(run.cut, CUT)
        for key in dict.fromkeys([*run.planned, *items]):
            record = stored.records.get(key) if absences[key] != VANISHED else None
            outcome = record.outcome if record else absences[key]
            entries.append(Entry(key, run.build, outcome, items[key], record))
    return Report(
        code,
        runs[0].suite,
        min(run.started for run in runs),
        builds=list({run.build.name: run.build for run in runs}.values()),
        machines=list(dict.fromkeys(run.machine for run in runs)),
        entries=entries,
        gaps=_explained(code, entries, gaps),
        notes=list(notes),
    )


def report_of_comparison(
    code: Exit,
    suite: str,
    builds: tuple[Build, Build],
    machine: Machine,
    bouts: Mapping[str, Sequence[Bout]],
    findings: Sequence[Finding],
    gaps: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Report:
    """`suite` is as the user wrote it, and `bouts` has every planned case's id."""
    base, head = builds
    items = _by_case(Item(f, head, _comparison(base, head, suite, f.case)) for f in findings)
    entries = []
    for key, held in bouts.items():
        before = pooled([bout.base for bout in held]) if held else None
        record = pooled([bout.head for bout in held]) if held else None
        outcome = record.outcome if record else UNFINISHED
        entries.append(Entry(key, head, outcome, items[key], record, before))
    return Report(
        code,
        Path(suite).stem,
        builds=[head],
        base=base,
        machines=[machine],
        entries=entries,
        gaps=_explained(code, entries, gaps),
        notes=list(notes),
    )


def _by_case(items: Iterable[Item]) -> defaultdict[str, list[Item]]:
    by_case = defaultdict(list)
    for item in sorted(items, key=lambda item: item.rank):
        by_case[item.finding.case].append(item)
    return by_case


def _explained(code: Exit, entries: Sequence[Entry], gaps: Sequence[str]) -> list[str]:
    """A report that is not green always says why."""
    if code and not gaps and not any(entry.code for entry in entries):
        return ["Nothing was measured that could be judged."]
    return list(gaps)


def _rerun(finding: Finding, run: Run, history: Mapping[str, Run], folder: Path) -> str:
    suite, baseline = run.suite_argument or run.suite, history.get(finding.baseline or "")
    # A BUILD such as `installed` no longer gives the baseline, which only the history has.
    if baseline and baseline.build.spec != run.build.spec:
        return _comparison(baseline.build, run.build, suite, finding.case)
    words = ["boostwatch", "run", suite, "--xgboost", run.build.spec]
    words += _only(finding.case) if finding.case in run.planned else []
    is_default = folder.absolute() == Path("results").absolute()
    return shlex.join(words if is_default else [*words, "--results", str(folder)])


def _comparison(base: Build, head: Build, suite: str, case: str) -> str:
    words = ["boostwatch", "compare", base.spec, head.spec, "--suite", suite, *_only(case)]
    return shlex.join(words)


def _only(case: str) -> list[str]:
    """The suite does not know the axis that says that a case was scaled down."""
    scaled = r"scaled=1/[\d.e+]+"
    return ["--only", re.sub(rf"\[{scaled}\]$|,{scaled}(?=\]$)", "", label_in(case))]
