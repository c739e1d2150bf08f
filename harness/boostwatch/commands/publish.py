"""boostwatch publish"""

import shlex
from pathlib import Path
from typing import TextIO

import msgspec

from boostwatch.commands.calling import (
    Completed,
    Place,
)
from boostwatch.dashboard.site import publish_site
from boostwatch.errors import Exit
from boostwatch.reporting.console import make_console, say, tell


def publish(
    *, results: Place = "results", html: Place = "html", summary: TextIO | None = None
) -> Completed:
    """Makes the dashboard of the stored results."""
    published, console = publish_site(Path(results), Path(html), tell), make_console(summary)
    say(console, str(published))
    say(console, f"To see it: python -m http.server -b 127.0.0.1 -d {shlex.quote(published.html)}")
    return Completed(Exit.PASSED, msgspec.structs.asdict(published))
