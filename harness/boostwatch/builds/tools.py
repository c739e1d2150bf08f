"""Runs uv, which follows its own settings for indexes, mirrors and offline use."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from boostwatch.errors import BadInputError, BoostwatchError, CannotMeasureError
from boostwatch.redacting import without_secrets
from boostwatch.scratch import scratch_folder

_LAST_LINES = 12


class NoSuchVersionError(BadInputError):
    pass


def install_into(
    target: Path, python: Path, what: Sequence[str], environment: Mapping[str, str] | None = None
) -> None:
    """Exactly `what`: every other package stays that of the interpreter."""
    arguments = ["install", "--no-deps", "--compile-bytecode", "--target", str(target), *what]
    # Damage to a file that is linked to uv's own copy would come back with each new install.
    _uv([*arguments, "--link-mode=copy"], python, environment)


def resolve(
    python: Path, requirements: Iterable[str], preferred: Mapping[str, str], *options: str
) -> dict[str, str]:
    """The versions that meet `requirements`, keeping the `preferred` ones wherever they can."""
    with scratch_folder() as scratch:
        wanted, chosen = scratch / "wanted.in", scratch / "chosen.txt"
        wanted.write_text("\n".join(requirements))
        chosen.write_text("\n".join(f"{name}=={version}" for name, version in preferred.items()))
        _uv(["compile", str(wanted), "--output-file", str(chosen), *options], python)
        return dict(re.findall(r"^([\w.-]+)==([^\s;]+)", chosen.read_text(), re.MULTILINE))


def _uv(arguments: list[str], python: Path, environment: Mapping[str, str] | None = None) -> None:
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", *arguments, "--python", str(python), "--color=never"]
    code, output = run_kept(command, environment or {})
    if code:
        raise _explain(output)


def run_kept(
    command: Sequence[str], environment: Mapping[str, str], cwd: Path | None = None
) -> tuple[int, str]:
    """Under the keeper, nothing that it starts can outlive the harness."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "boostwatch.worker", "--command", *command],
        env={**os.environ, **environment},
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        assert process.stdout
        output = process.stdout.read()
    return process.returncode, without_secrets(output)


def _explain(output: str) -> BoostwatchError:
    lines = [
        re.sub(r"^[^ -~]+", "", line.strip())
        for line in output.splitlines()
        if not line.startswith("Using ")
    ]
    message = " ".join(" ".join(lines[-_LAST_LINES:]).split())
    if "No space left on device" in output:
        return CannotMeasureError(
            f"{message}. Make room, or point BOOSTWATCH_CACHE, TMPDIR or UV_CACHE_DIR elsewhere."
        )
    if "No solution found" not in output or "network was disabled" in message:
        return CannotMeasureError(message)
    if "Python" in message:
        return CannotMeasureError(f"{message} Run boostwatch with a Python that it supports.")
    return NoSuchVersionError(message)
