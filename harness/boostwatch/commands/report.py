"""boostwatch report"""

from pathlib import Path
from typing import TextIO

from boostwatch.commands.calling import Completed, Place, Places, paths
from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.reporting import document, terminal, verdicts
from boostwatch.reporting.archive import Archive, Night
from boostwatch.reporting.console import make_console, tell
from boostwatch.reporting.files import check_places, write_reports
from boostwatch.running import Result
from boostwatch.store import Store


def report(
    files: Places = None,
    *,
    run_id: str | None = None,
    results: Place = "results",
    summary: TextIO | None = None,
) -> Completed:
    """Reports a stored run, and ends as its gate did. It works on any machine with the results."""
    check_places(paths(files))
    archive = Archive(Store(Path(results), lambda message: tell(message, "yellow")))
    night = _choose(archive.nights, run_id, Path(results))
    (shards,) = archive.records([night])
    made, console = archive.report(night, shards), make_console(summary)
    write_reports(made, paths(files))
    for shard in shards:
        terminal.print_run(console, shard, night.findings[shard.run.id])
    verdicts.print_findings(console, night.all_findings, made.gaps)
    detail = f"{terminal.count_outcomes(shards)}. Run: {night.run.id}"
    verdicts.print_verdict(console, made.code, night.all_findings, detail)
    judged = [Result(shard, night.findings[shard.run.id]) for shard in shards]
    return Completed(made.code, document.run_document(judged) | {"notes": made.gaps})


def _choose(nights: list[Night], run_id: str | None, results: Path) -> Night:
    if run_id is None:
        if not nights:
            raise CannotMeasureError(f"{results} has no stored run. Name a folder with --results.")
        return nights[0]
    for night in nights:
        if run_id in night.findings:
            return night
    latest = f" The latest: {', '.join(night.run.id for night in nights[:3])}." if nights else ""
    raise BadInputError(f"--run {run_id}: {results} has no such run.{latest}")
