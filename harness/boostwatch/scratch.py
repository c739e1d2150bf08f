"""Temporary folders that go even if the harness is killed."""

import contextlib
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# Without its line, the harness has died, and its keepers need a moment to end what writes there.
_JANITOR = 'read -r line || sleep 0.5; rm -rf -- "$0"'


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = Path(parent or tempfile.gettempdir(), f"boostwatch-{secrets.token_hex(8)}").absolute()
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        janitor.communicate(b"\n")
