"""Imports the build under test, and says exactly which one it is."""

import hashlib
import importlib.util
import platform
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from boostwatch.spec.cases import digest
from boostwatch.spec.records import Build, Problem
from boostwatch.worker.protocol import Beacon, ProblemError


def identify_build(beacon: Beacon) -> Build:
    found = importlib.util.find_spec("xgboost")
    if found is None or found.origin is None:
        raise ProblemError(Problem.skip("machine", "XGBoost is not installed: pip install xgboost"))
    package = Path(found.origin).parent
    beacon.phase = "import"
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(_hashes, package, _code_in(package))
        from boostwatch.worker import bridge, releases

    beacon.phase = "setup"
    hashes = hashing.result()
    # A package may be a thin layer over another, or use a library that is installed elsewhere.
    for path in bridge.loaded_paths():
        if not path.is_relative_to(package):
            hashes += _hashes(path.parent, _code_in(path) if path.is_dir() else [path])
    options = bridge.build_options()
    cuda = options.get("CUDA_VERSION", ["?"]) if options.get("USE_CUDA") else None
    return Build(
        version=releases.VERSION_TEXT,
        fingerprint=digest(hashes)[:16],
        python=platform.python_version(),
        packages=releases.companion_versions(),
        cuda=".".join(map(str, cuda)) if cuda else None,
        options={key: str(value) for key, value in options.items()},
        distribution=_distribution(package),
    )


def _distribution(package: Path) -> str | None:
    records = package.parent.glob("xgboost*.dist-info")
    return next((path.name.partition("-")[0].replace("_", "-") for path in records), None)


def _code_in(package: Path) -> list[Path]:
    paths = {*package.rglob("*"), *package.glob("lib/*")}  # `lib` may be a link
    return sorted(path for path in paths if path.is_file() and "__pycache__" not in path.parts)


def _hashes(root: Path, paths: Iterable[Path]) -> list[tuple[str, str]]:
    hashes = []
    for path in paths:
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        hashes.append((path.relative_to(root).as_posix(), content))
    return hashes
