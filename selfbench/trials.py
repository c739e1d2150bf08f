"""Runs the real command line in a folder of its own, and counts the trials that end well."""

import collections
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

OWN_MOUNTS = "FAULTS_OWN_MOUNTS"
counts = collections.defaultdict(collections.Counter)


class Ended(NamedTuple):
    code: int
    output: str
    errors: str


@contextlib.contextmanager
def trial(group, name):
    """In a new folder, with its own cache and temporary folder."""
    with tempfile.TemporaryDirectory(dir=".") as folder, contextlib.chdir(folder):
        os.environ.update(BOOSTWATCH_CACHE=f"{Path.cwd()}/cache", TMPDIR=f"{Path.cwd()}/tmp")
        Path("tmp").mkdir()
        try:
            yield
            check_nothing_is_left()
            counts[group]["well"] += 1
        except AssertionError as error:
            print(f"FAILED {group}, {name}: {error}", flush=True)
        counts[group]["tried"] += 1


def start(command, **environment):
    streams = [tempfile.TemporaryFile("w+", dir=".") for _ in range(2)]  # noqa: SIM115
    process = subprocess.Popen(
        [sys.executable, "-m", "boostwatch", *command.split()],
        stdout=streams[0],
        stderr=streams[1],
        env=os.environ | environment,
        start_new_session=True,
    )
    return process, streams


def finish(process, streams, *codes):
    process.wait(300)
    ended = Ended(process.returncode, *(stream.seek(0) or stream.read() for stream in streams))
    assert ended.code in codes, f"{process.args[3:]} gave {ended.code}: {ended.errors[-1500:]}"
    assert "itself failed" not in ended.errors, ended.errors[-1500:]
    return ended


def boostwatch(command, *codes, **environment):
    return finish(*start(command, **environment), *codes or [0])


def soon(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return is_met


def check_nothing_is_left():
    """Orphans become this process's children, so none can hide."""

    def living():
        return psutil.wait_procs(psutil.Process().children(), timeout=0)[1]

    assert soon(lambda: not living()), f"processes are left: {living()}"
    left = [*Path("tmp").iterdir(), *Path().glob("html/boostwatch-*")]
    left += Path("/dev/shm").iterdir() if os.environ.get(OWN_MOUNTS) else []
    for path in left:  # or each later trial would fail for them too
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert not left, f"temporary files are left: {left}"
