"""Lays a build's packages over an interpreter's own, so that all others stay equal."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import boostwatch
from boostwatch.builds import tools
from boostwatch.builds.cache import cached_folder
from boostwatch.builds.compiling import compile_commit
from boostwatch.builds.git import Commit
from boostwatch.builds.specs import BuildSpec, Pin
from boostwatch.errors import BadInputError, BoostwatchError
from boostwatch.scratch import scratch_folder
from boostwatch.spec.records import Gpu

OWN_PYTHON = Path(sys.executable)
_OWN_ABI = sysconfig.get_config_var("SOABI")
WORKER_NEEDS = (
    "filelock",
    "msgspec",
    "numba",
    "numpy",
    "nvidia-ml-py",
    "pandas",
    "platformdirs",
    "psutil",
    "pyarrow",
    "scikit-learn",
    "scipy",
)
_ARROW_FOR_NUMPY_1 = "pyarrow<22"
"""Later ones may refuse it as they are imported, and their metadata does not say so."""
_URL_NOTE = shutil.ignore_patterns("direct_url.json")
"""It may hold credentials."""
_LIST_PACKAGES = """
import importlib.metadata as metadata, json, re, sys
assert sys.version_info >= (3, 11), "boostwatch needs Python 3.11 or later"
found = reversed([package for package in metadata.distributions() if package.name])
print(json.dumps({re.sub("[-_.]+", "-", p.name).lower(): p.version for p in found}))
"""


@dataclass(frozen=True)
class Installation:
    spec: BuildSpec
    python: Path = OWN_PYTHON
    paths: tuple[Path, ...] = ()
    """These go first on the worker's import path."""

    @property
    def python_path(self) -> str:
        inherited = filter(None, [os.environ.get("PYTHONPATH")])
        return os.pathsep.join([*map(str, self.paths), *inherited])


def install(spec: BuildSpec, gpus: Sequence[Gpu], say: Callable[[str], None]) -> Installation:
    """A commit is compiled for `gpus`. `say` is told of work that takes a while."""
    python, paths = spec.python or OWN_PYTHON, [spec.folder] if spec.folder else []
    try:
        if spec.commit:
            paths.append(_compiled(spec.commit, python, gpus, lambda: say(f"Building {spec.text}")))
        for pin in (pins := [_made_exact(pin, python) for pin in spec.pins]):
            paths.append(_download(pin, python) if pin.is_url else _installed(pin, python, say))
        if python != OWN_PYTHON or any(not (p.is_xgboost or p.is_file) for p in pins):
            paths.append(_companions(pins, python))
    except BoostwatchError as error:
        raise type(error)(f"Cannot make the BUILD {spec.text}: {error}") from error
    return Installation(spec, python, tuple(paths))


def forget_lookups() -> None:
    """Between two commands in one process, packages and a URL's wheel may have changed."""
    packages_of.cache_clear()
    _download.cache_clear()


@cache
def packages_of(python: Path) -> dict[str, str]:
    done = subprocess.run([python, "-c", _LIST_PACKAGES], cwd="/", capture_output=True, text=True)
    if done.returncode:
        raise BadInputError("".join(done.stderr.splitlines()[-1:]) or "it does not run")
    packages: dict[str, str] = json.loads(done.stdout.splitlines()[-1])
    return packages


def _made_exact(pin: Pin, python: Path) -> Pin:
    if pin.version:
        return pin
    version = tools.resolve(python, [pin.text], {}, "--no-deps")[pin.name]
    return Pin(pin.name, version, f"{pin.name}=={version}")


def _compiled(commit: Commit, python: Path, gpus: Sequence[Gpu], tell: Callable[[], None]) -> Path:
    architectures = sorted({gpu.compute_capability.replace(".", "") for gpu in gpus})

    def fill(target: Path) -> None:
        tell()
        with tempfile.TemporaryDirectory(dir=target) as scratch:  # it goes with a killed draft
            compile_commit(commit, python, architectures, target, Path(scratch))

    return cached_folder(commit.sha[:12], [commit.sha, architectures, _OWN_ABI], fill)


def _installed(pin: Pin, python: Path, say: Callable[[str], None]) -> Path:
    def fill(target: Path) -> None:
        say(f"Installing {pin.name} {pin.version}")
        options = ["--offline", "--no-index", "--no-cache"] if pin.is_file else []
        tools.install_into(target, python, [pin.text, *options])

    return cached_folder(f"{pin.name}-{pin.version}", _key(pin, python), fill)


def _key(pin: Pin, python: Path) -> object:
    interpreter = _OWN_ABI if python == OWN_PYTHON else str(python)
    if pin.is_file:  # a nightly job may write each new wheel over the last
        with Path(pin.text).open("rb") as wheel:
            return [hashlib.file_digest(wheel, "sha256").hexdigest(), interpreter]
    return [pin.text, interpreter]


@cache
def _download(pin: Pin, python: Path) -> Path:
    """The same URL may give another wheel tomorrow, so it is known by its content."""
    with scratch_folder() as scratch:
        tools.install_into(fresh := scratch / "fresh", python, [pin.text, "--no-cache"])
        listed = "".join(path.read_text() for path in fresh.glob("*.dist-info/RECORD"))
        content = [line for line in listed.splitlines() if ".dist-info/" not in line]
        return cached_folder(
            f"{pin.name}-{pin.version}",
            content,
            lambda target: shutil.copytree(fresh, target, dirs_exist_ok=True, ignore=_URL_NOTE),
        )


def _companions(pins: Sequence[Pin], python: Path) -> Path:
    """What the pins force to change, and what a worker needs that the interpreter lacks."""
    present, ours = packages_of(python), packages_of(OWN_PYTHON)
    pinned = {pin.name: f"{pin.name}=={pin.version}" for pin in pins if not pin.is_xgboost}
    package = Path(boostwatch.__file__).parent

    def fill(target: Path) -> None:
        (target / "boostwatch").symlink_to(package)
        if pinned:
            wanted = [*pinned.values(), *WORKER_NEEDS]
        elif present.keys() >= set(WORKER_NEEDS):
            return
        else:  # another interpreter's own packages are what is being judged
            wanted = [f"{n}=={present[n]}" if n in present else n for n in WORKER_NEEDS]
        versions = tools.resolve(python, wanted, ours | present)
        if versions["numpy"].startswith("1.") and "pyarrow" not in pinned:
            versions = tools.resolve(python, [*wanted, _ARROW_FOR_NUMPY_1], ours | present)
        changes = [
            f"{name}=={version}"
            for name, version in versions.items()
            if name not in pinned and present.get(name) != version
        ]
        if changes:
            tools.install_into(target, python, changes)

    return cached_folder(
        "companions", [pinned, present, str(python), str(package), _ARROW_FOR_NUMPY_1], fill
    )
