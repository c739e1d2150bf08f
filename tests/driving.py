"""Runs boostwatch as its users do."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

COMMAND = [sys.executable, "-m", "boostwatch"]
SAMPLES = Path(__file__).parents[2] / "shared" / "samples"
MIB = 2**20

SMALL = {"dataset": "binary", "rows": 2000, "cols": 8, "rounds": 3, "samples": 2, "device": "cpu"}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value)


def write_suite(folder, benches, **shared):
    """`benches` maps names to what differs from SMALL. None leaves a key out."""
    tables = []
    for name, keys in benches.items():
        table = {"name": name} | SMALL | shared | keys
        lines = [f"{key} = {_toml(value)}" for key, value in table.items() if value is not None]
        tables.append("\n".join(["[[bench]]", *lines]))
    path = folder / "suite.toml"
    path.write_text("\n\n".join(tables))
    return path


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def document(self):
        return json.loads(self.stdout)

    @property
    def cases(self):
        return {case["name"]: case for case in self.document["cases"]}

    def value(self, name, metric):
        assert self.cases[name]["outcome"] == "ok", self.cases[name]
        return self.cases[name]["metrics"][metric]["value"]


def start(folder, *arguments, env=None, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        cwd=folder,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=600)
    finally:
        process.kill()
    return Finished(process.returncode, stdout, stderr)


def boostwatch(folder, *arguments, **options):
    return finish(start(folder, *arguments, **options))


def run(folder, benches, *arguments, **shared):
    return boostwatch(folder, "run", write_suite(folder, benches, **shared), "--json", *arguments)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def wait_for_a_result(folder):
    runs = "results/*.run.jsonl"  # not the drafts, which are renamed
    wait_until(lambda: any(b"train_time" in path.read_bytes() for path in folder.glob(runs)))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
