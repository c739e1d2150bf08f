"""Installs the last commit as a user would, and tries it away from the checkout.

    python selfbench/installs.py PYTHON...

For each interpreter: the wheel, a git URL, and the wheel beside Hugging Face's `datasets`.
It needs uv and a package index.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OTHER_BUILD = "xgboost-cpu==3.2.0"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
NAMES = """
import importlib.metadata, importlib.util, boostwatch
owners = importlib.metadata.packages_distributions()
assert [name for name in owners if "boostwatch" in owners[name]] == ["boostwatch"]
assert not importlib.util.find_spec("harness") and not importlib.util.find_spec("benches")
if "datasets" in owners:
    import datasets
    assert datasets.Dataset.from_dict({"a": [1, 2]}).num_rows == 2
else:
    assert not importlib.util.find_spec("datasets")
assert len(boostwatch.plan("nightly").cases) > 900
"""


def call(folder: Path, *command: object, codes: tuple[int, ...] = (0,)) -> str:
    words = list(map(str, command))
    environment = ENVIRONMENT | {"BOOSTWATCH_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in codes:
        sys.exit(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def build_wheel(folder: Path) -> Path:
    """uv builds it from the sdist, so that is tried too."""
    call(folder, "git", "clone", ROOT, "clone")
    call(folder, "uv", "build", "clone", "--out-dir", "dist")
    (wheel,), (sdist,) = folder.glob("dist/*.whl"), folder.glob("dist/*.tar.gz")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"boostwatch"}, tops
    for path in (sdist, wheel):
        print(f"{path.name}: {path.stat().st_size:,} bytes")
    return wheel


def try_out(folder: Path, python: str, requirements: list[object]) -> str:
    call(folder, "uv", "venv", "--python", python, "venv")
    call(folder, "uv", "pip", "install", "--python", "venv", "--compile-bytecode", *requirements)
    call(folder, "venv/bin/python", "-c", NAMES)
    command = "venv/bin/boostwatch"
    run = json.loads(call(folder, command, "run", "smoke", "--json"))
    # Two releases may well differ, and the machine may be busy, so any verdict will do.
    comparing = ["compare", OTHER_BUILD, "installed", "--suite=smoke", "--budget=5", "--json"]
    compared = json.loads(call(folder, command, *comparing, codes=(0, 1, 3)))
    assert compared["findings"]
    assert "error" not in compared
    assert [case["outcome"] for case in run["cases"] + compared["cases"]] == ["ok"] * 3
    assert json.loads(call(folder, command, "publish", "--json"))["results"] == 1
    assert (folder / "html" / "index.html").exists()
    build = run["runs"][0]["build"]
    return f"Python {build['python']}, XGBoost {build['version']}"


def main(pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(Path(scratch))
        ways = {
            "wheel": [wheel],
            "git URL": [f"git+{Path(scratch, 'clone').as_uri()}"],
            "wheel beside datasets": [wheel, "datasets"],
        }
        for python in pythons:
            for way, requirements in ways.items():
                with tempfile.TemporaryDirectory() as folder:
                    print(f"{way}: ok on {try_out(Path(folder), python, requirements)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable])
