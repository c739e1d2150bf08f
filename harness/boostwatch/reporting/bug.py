"""The text of a bug report."""

import re

from boostwatch.reporting.markdown import code_span
from boostwatch.reproducing.sources import Subject
from boostwatch.reproducing.trying import Trial
from boostwatch.spec.findings import OUTCOME
from boostwatch.units import printable

_LAST_LINES = 25
_PATH = re.compile(r"""(?<![\w.:/])/(?:[^\s/"'():]+/)*([^\s/"'():]+/[^\s/"'():]+)""")


def render_bug_report(subject: Subject, script: str, has_data: bool, trial: Trial) -> str:
    finding, work, machine = (
        subject.exhibit.finding,
        subject.exhibit.head.case.work,
        subject.machine,
    )
    what = f"{finding.outcome} result" if finding.outcome == "wrong" else finding.outcome
    what = what if finding.metric == OUTCOME else f"higher {finding.metric}"
    names = [build.version for build in subject.builds]
    if len(set(names)) < len(names):
        names[1] = "the base build"
    since = f", and not in {names[1]}" if subject.base else ""
    hardware = machine.gpus[0].name if work.device == "cuda" and machine.gpus else machine.cpu
    packages = ", ".join(f"{name} {version}" for name, version in subject.head.packages.items())
    facts = [
        f"{subject.head.distribution or 'xgboost'} {subject.head.version}",
        f"{hardware}{f', driver {machine.driver}' if work.device == 'cuda' else ''}",
        f"Python {subject.head.python} on {machine.system}",
        packages,
    ]
    blocks = [
        f"# {code_span(f'{what} in XGBoost {subject.head.version}{since}')}",
        f"With {work.rows:,} x {work.cols:,} {work.input} input on the "
        f"{'GPU' if work.device == 'cuda' else 'CPU'}:",
        _block(finding.reason),
        "## To reproduce",
        f"Run this{' beside the attached `data.npz`' if has_data else ''}."
        + ("" if trial.is_shown else " It has not been seen to show the fault."),
        _block(script, "python"),
    ]
    for name, output in zip(names, trial.outputs, strict=False):
        ending = "\n".join(output.strip().splitlines()[-_LAST_LINES:])
        blocks += [f"## Output with {code_span(name)}", _block(_PATH.sub(r"\1", ending))]
    blocks += ["## Environment", "\n".join(f"- {code_span(fact)}" for fact in facts)]
    return "\n\n".join(blocks) + "\n"


def _block(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, *map(printable, text.splitlines()), fence])
