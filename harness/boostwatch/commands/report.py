"""boostwatch report"""

from pathlib import Path

from boostwatch.errors import BadInputError, CannotMeasureError, Exit
from boostwatch.reporting import document, terminal, verdicts
from boostwatch.reporting.archive import Archive, Night
from boostwatch.reporting.console import make_console, say
from boostwatch.reporting.files import check_places, write_reports
from boostwatch.running import Result
from boostwatch.store import Store


def report(paths: list[Path], run_id: str | None, results: Path, as_json: bool) -> Exit:
    """Runs nothing, so it works on any machine that has the results."""
    check_places(paths)
    errors = make_console(stderr=True)
    archive = Archive(Store(results, lambda message: say(errors, message, "yellow")))
    night = _choose(archive.nights, run_id, results)
    (shards,) = archive.records([night])
    made, console = archive.report(night, shards), errors if as_json else make_console()
    write_reports(made, paths)
    for shard in shards:
        terminal.print_run(console, shard, night.findings[shard.run.id])
    verdicts.print_findings(console, night.all_findings, made.gaps)
    detail = f"{terminal.count_outcomes(shards)}. Run: {night.run.id}"
    verdicts.print_verdict(console, made.code, night.all_findings, detail)
    if as_json:
        judged = [Result(shard, night.findings[shard.run.id]) for shard in shards]
        document.print_document(document.run_document(judged, made.code) | {"notes": made.gaps})
    return made.code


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
