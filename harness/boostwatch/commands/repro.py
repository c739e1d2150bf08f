"""boostwatch repro"""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boostwatch.builds.again import ways_to_get
from boostwatch.builds.installing import Installation, install
from boostwatch.errors import BoostwatchError, CannotMeasureError, Exit
from boostwatch.machine import describe_machine
from boostwatch.reporting.bug import render_bug_report
from boostwatch.reporting.console import make_console, say
from boostwatch.reporting.document import print_document
from boostwatch.reproducing.arrays import DATA_FILE
from boostwatch.reproducing.script import script_for
from boostwatch.reproducing.sources import Subject, latest_faults
from boostwatch.reproducing.trying import try_script
from boostwatch.spec.cases import label_in, work_in
from boostwatch.spec.records import Build
from boostwatch.store import Store
from boostwatch.supervisor.measuring import Supervisor
from boostwatch.supervisor.turns import sole_use


def repro(
    only: Sequence[str], metrics: Sequence[str], out: Path, results: Path, as_json: bool
) -> Exit:
    errors = make_console(stderr=True)
    console, machine = errors if as_json else make_console(), describe_machine()

    def tell(message: str) -> None:
        say(errors, message)

    def get(build: Build) -> Installation | None:
        for spec in ways_to_get(build):
            with contextlib.suppress(BoostwatchError):
                installation = install(spec, machine.gpus if build.cuda else (), tell)
                with contextlib.closing(Supervisor(installation, machine, tell)) as supervisor:
                    if supervisor.build.fingerprint == build.fingerprint:
                        return installation
        return None

    subjects, entries = latest_faults(Store(results, tell), only, metrics), []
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
        paths = {"script": str(script), "report": str(report), "shown": trial.is_shown}
        entries.append({"case": finding.case, "metric": finding.metric} | paths)
    code = Exit.PASSED if all(entry["shown"] for entry in entries) else Exit.NOT_MEASURED
    if as_json:
        findings = [subject.exhibit.finding for subject in subjects]
        print_document({"exit_code": code, "cases": [], "findings": findings, "scripts": entries})
    return code


def _name(subject: Subject) -> str:
    case, metric = subject.exhibit.head.case, subject.exhibit.finding.metric
    return re.sub(r"[^A-Za-z0-9_]+", "-", f"{case.name[:40]}-{metric}-{work_in(case.id)}").strip(
        "-"
    )
