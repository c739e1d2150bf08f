"""boostwatch publish"""

import shlex
from pathlib import Path

import msgspec

from boostwatch.dashboard.site import publish_site
from boostwatch.errors import Exit
from boostwatch.reporting.console import make_console, say
from boostwatch.reporting.document import print_document


def publish(results: Path, html: Path, as_json: bool) -> Exit:
    errors = make_console(stderr=True)
    published = publish_site(results, html, lambda message: say(errors, message))
    console = errors if as_json else make_console()
    say(console, str(published))
    say(console, f"To see it: python -m http.server -b 127.0.0.1 -d {shlex.quote(str(html))}")
    if as_json:
        print_document({"exit_code": Exit.PASSED} | msgspec.structs.asdict(published))
    return Exit.PASSED
