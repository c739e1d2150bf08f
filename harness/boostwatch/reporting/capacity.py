"""The answer of a search for capacity."""

from rich.console import Console

from boostwatch.reporting.console import say
from boostwatch.reporting.document import Document
from boostwatch.reporting.terminal import print_problem
from boostwatch.sizing.model import peaks_of
from boostwatch.sizing.search import bounds_of
from boostwatch.spec.records import Record
from boostwatch.units import format_bytes

_PLACES = {"host": "host", "device": "GPU"}


def print_answer(console: Console, record: Record) -> None:
    print_problem(console, record)
    if not (answer := answer_document(record)["answer"]):
        return
    work, rows = record.case.work, answer["rows"]
    assert work.capacity
    held = f"in batches of {work.batch_rows:,} rows" if work.batch_rows else "held whole"
    shape = f"{rows:,} rows x {work.cols:,} columns"
    say(console, f"{record.case.label}: {shape} fit in {format_bytes(work.capacity)}", "bold")
    say(
        console,
        f"  {answer['failed_rows']:,} rows ({answer['failed_rows'] / rows - 1:+.1%}) run out of "
        f"{_PLACES[answer['place']]} memory in the phase {answer['phase']}.",
    )
    say(console, f"  Input: {work.input}, {held}. Matrix: {work.matrix}.")
    for place, peaks in answer["peaks"].items():
        sizes = ", ".join(f"{phase} {format_bytes(size)}" for phase, size in peaks.items())
        whose = " of the fullest worker" if work.engine != "local" else ""
        say(console, f"  Peaks{whose} on the {_PLACES[place]}: {sizes}")
    for disturbance in record.disturbances:
        say(console, f"  Doubtful: {disturbance}", "yellow")


def answer_document(record: Record) -> Document:
    passed, failed = bounds_of(record.attempts)
    if record.problem or not (passed and failed and failed.problem):
        return {"answer": None, "attempts": record.attempts}
    peaks: Document = {}
    for peak in peaks_of(passed.sizes):
        peaks.setdefault(peak.place, {})[peak.phase] = int(peak.size)
    answer = {
        "rows": passed.rows,
        "failed_rows": failed.rows,
        "place": failed.problem.outcome.removesuffix("_oom"),
        "phase": failed.problem.phase,
        "peaks": peaks,
    }
    return {"answer": answer, "attempts": record.attempts}
