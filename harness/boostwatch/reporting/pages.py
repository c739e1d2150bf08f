"""The reports that the dashboard links to."""

from pathlib import Path

from boostwatch.reporting.archive import Archive
from boostwatch.reporting.files import FORMATS, save
from boostwatch.reporting.html import render_html, render_index
from boostwatch.store import Store

PAGES = 4
"""So many of the newest runs have a page. The records of the others are not read."""


def write_pages(store: Store, folder: Path) -> None:
    archive = Archive(store)
    newest = archive.nights[:PAGES]
    reports = list(map(archive.report, newest, archive.records(newest)))
    for stale in [*folder.glob("run-*.html"), *(folder / f"latest{s}" for s in FORMATS)]:
        stale.unlink(missing_ok=True)
    for night, report in zip(newest, reports, strict=True):
        page = render_html(report, has_index=True)
        save(folder / f"run-{night.run.id}.html", page)
        if report is reports[0]:
            for suffix, render in FORMATS.items():
                save(folder / f"latest{suffix}", page if suffix == ".html" else render(report))
    save(folder / "index.html", render_index(archive.nights, reports))
