"""boostwatch repro"""

import contextlib
import re
import shutil
from pathlib import Path
from typing import TextIO

import numpy as np

from boostwatch.builds.installing import Installation, install
from boostwatch.builds.specs import BuildSpec
from boostwatch.commands.calling import (
    Completed,
    Place,
    Words,
    texts,
)
from boostwatch.errors import CannotMeasureError, Exit
from boostwatch.machine import describe_machine
from boostwatch.reporting.bug import render_bug_report
from boostwatch.reporting.console import make_console, say, tell
from boostwatch.reproducing.arrays import DATA_FILE
from boostwatch.reproducing.calls import WORKLOAD_FOLDER
from boostwatch.reproducing.script import script_for
from boostwatch.reproducing.sources import Subject, latest_faults
from boostwatch.reproducing.trying import try_script
from boostwatch.spec.cases import label_in, work_in
from boostwatch.spec.records import Build
from boostwatch.spec.workloads import Workload
from boostwatch.store import Store
from boostwatch.supervisor.measuring import Supervisor
from boostwatch.supervisor.stand_ins import standing_in_for
from boostwatch.supervisor.turns import sole_use


def repro(
    *,
    only: Words = None,
    metrics: Words = None,
    out: Place = "repro",
    results: Place = "results",
    summary: TextIO | None = None,
) -> Completed:
    """Writes a script and a bug report for each of the latest findings, and tries the scripts."""
    console, machine, out = make_console(summary), describe_machine(), Path(out)

    def get(build: Build) -> Installation | None:
        def supervising(spec: BuildSpec) -> contextlib.closing[Supervisor]:
            installation = install(spec, machine.gpus if build.cuda else (), tell)
            return contextlib.closing(Supervisor(installation, machine, tell))

        with standing_in_for(build, supervising, tell) as supervisor:
            return supervisor.installation if supervisor else None

    subjects, entries = latest_faults(Store(Path(results), tell), texts(only), texts(metrics)), []
    builds = {build.identity: build for subject in subjects for build in subject.builds}
    installations = {identity: get(build) for identity, build in builds.items()}
    for subject in subjects:
        finding, work = subject.exhibit.finding, subject.exhibit.head.case.work
        folder, (text, saved) = out / _name(subject), script_for(subject.exhibit, subject.builds)
        script, report = folder / "repro.py", folder / "report.md"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            script.write_text(text)
            if saved:
                np.savez_compressed(folder / DATA_FILE, **saved)
            if work.workload:
                _copy(work.workload, folder / WORKLOAD_FOLDER)
            with sole_use(
                machine.gpus[0] if work.device == "cuda" and machine.gpus else None, tell
            ):
                sides = [installations[build.identity] for build in subject.builds]
                trial = try_script(script.absolute(), subject, sides)
            report.write_text(render_bug_report(subject, text, bool(saved), trial))
        except OSError as error:
            raise CannotMeasureError(f"Cannot write to {folder}: {error.strerror}") from error
        verdict = "shows it" if trial.is_shown else f"does not show it: {trial.doubt}"
        line = f"{label_in(finding.case)} {finding.metric}: {script} {verdict}"
        say(console, line, "" if trial.is_shown else "yellow")
        if not work.dataset.recipe:
            say(console, f"  It comes with rows of {work.dataset.name}: look before you share it.")
        if work.workload:
            say(console, "  It comes with your workload's code: look before you share it.")
        paths = {"script": str(script), "report": str(report), "shown": trial.is_shown}
        entries.append({"case": finding.case, "metric": finding.metric} | paths)
    code = Exit.PASSED if all(entry["shown"] for entry in entries) else Exit.NOT_MEASURED
    findings = [subject.exhibit.finding for subject in subjects]
    return Completed(code, {"cases": [], "findings": findings, "scripts": entries})


def _copy(workload: Workload, folder: Path) -> None:
    for name in workload.sums.keys() - workload.changed_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(workload.folder, name), folder / name)


def _name(subject: Subject) -> str:
    case, metric = subject.exhibit.head.case, subject.exhibit.finding.metric
    return re.sub(r"[^A-Za-z0-9_]+", "-", f"{case.name[:40]}-{metric}-{work_in(case.id)}").strip(
        "-"
    )
