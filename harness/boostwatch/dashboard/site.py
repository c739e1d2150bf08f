"""Publishes the stored results through asv."""

import errno
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import filelock
from msgspec import Struct

from boostwatch.builds.tools import run_kept
from boostwatch.dashboard import repo, steps
from boostwatch.dashboard.checking import check_published
from boostwatch.dashboard.dressing import BUILDS_PAGE, OWN_SCRIPT, dress
from boostwatch.dashboard.export import export
from boostwatch.dashboard.grids import make_grids
from boostwatch.dashboard.history import History
from boostwatch.dashboard.regressions import rewrite_regressions
from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.folders import is_there, lock_folder
from boostwatch.reporting.pages import write_pages
from boostwatch.scratch import scratch_folder
from boostwatch.store import Store
from boostwatch.units import format_count


class Published(Struct, frozen=True):
    html: str
    builds: list[str]
    """The points on the axis, in order."""
    machines: list[str]
    results: int
    """Each is one case in one run."""
    regressions: int
    seconds: float
    asv_seconds: float
    """The part of them that `asv publish` took."""

    def __str__(self) -> str:
        return (
            f"Published {format_count(self.results, 'result')} at "
            f"{format_count(len(self.builds), 'point')} to {self.html}, with "
            f"{format_count(self.regressions, 'regression')}"
        )


def publish_site(results: Path, html: Path, say: Callable[[str], None]) -> Published:
    """An earlier dashboard in `html` is replaced only once the new one is whole."""
    store, started = Store(results, say), time.monotonic()
    try:
        check_destination(html, results)
        history = read_history(store)
        grids = make_grids(history.lines.values())
        with scratch_folder() as scratch:
            say(f"Publishing {format_count(len(history.point_of), 'run')} with asv")
            settings = export(history, grids, scratch)
            exported = time.monotonic()
            site = run_asv(settings, scratch)
            asv_seconds = time.monotonic() - exported
            check_published(history, grids, site)
            regressions = rewrite_regressions(store, history, grids, site)
            dress(history, grids, site)
            write_pages(store, site / "reports")
            _move(site, html)
    except OSError as error:
        cause = "it cannot be copied there" if isinstance(error, shutil.Error) else error.strerror
        raise CannotMeasureError(
            f"Cannot publish to {html}: {cause or error}. It needs room there and in "
            f"{tempfile.gettempdir()}. Make some, or name other folders with --html and TMPDIR."
        ) from error
    return Published(
        html=str(html),
        builds=[point.name for point in history.points],
        machines=list(history.machines),
        results=sum(len(line.values) for line in history.lines.values()),
        regressions=regressions,
        seconds=round(time.monotonic() - started, 2),
        asv_seconds=round(asv_seconds, 2),
    )


def check_destination(html: Path, results: Path) -> None:
    try:
        is_free = not is_there(html) or (html.is_dir() and not any(html.iterdir()))
        is_ours = is_free or (html / OWN_SCRIPT).is_file()
    except OSError as error:
        raise BadInputError(f"Cannot publish to {html}: {error.strerror}") from error
    if not is_ours:
        raise BadInputError(f"{html} is not an earlier dashboard. Name a new or empty folder.")
    if results.resolve().is_relative_to(html.resolve()):
        raise BadInputError(f"{html} holds the results. Name another folder for the dashboard.")


def read_history(store: Store) -> History:
    history = History(store)
    if not history.points:
        raise BadInputError(
            f"No results of a run in {store.folder}. Make some with `boostwatch run`, "
            "or name their folder with --results."
        )
    return history


def run_asv(settings: dict[str, object], folder: Path) -> Path:
    """In a process of its own, as it forks and prints. Returns the site."""
    site = folder / "html"
    own = {
        "version": 1,
        "project": "XGBoost",
        "project_url": "https://github.com/dmlc/xgboost",
        "show_commit_url": f"{BUILDS_PAGE}#",
        "html_dir": str(site),
        "plugins": [f".{plugin.__name__}" for plugin in (repo, steps)],
    }
    (folder / "asv.conf.json").write_text(json.dumps(settings | own))
    code, output = run_kept([sys.executable, "-m", "asv", "publish"], {}, folder)
    if code and os.strerror(errno.ENOSPC) in output:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if code:
        raise CannotMeasureError(f"asv publish failed: {output[-1000:]}")
    return site


def _move(site: Path, html: Path) -> None:
    """What others have put beside a dashboard, such as .git or CNAME, stays."""
    html.mkdir(parents=True, exist_ok=True)
    (html / OWN_SCRIPT).touch()  # so that an interrupted move can be repeated
    with scratch_folder(html) as scratch:
        whole = Path(shutil.move(site, scratch / "new"))  # only this step needs room
        with filelock.FileLock(lock_folder() / "boostwatch-publish", mode=0o666):
            for new in list(whole.iterdir()):
                if (old := html / new.name).is_dir():
                    old.rename(scratch / f"old-{new.name}")
                new.replace(old)
