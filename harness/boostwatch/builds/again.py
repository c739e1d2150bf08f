"""How to get a stored build once more."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator
from pathlib import Path

from boostwatch.builds.cache import cached_folder, folder_for
from boostwatch.builds.installing import OWN_PYTHON, WORKER_NEEDS, Installation, packages_of
from boostwatch.builds.specs import BuildSpec, Pin, package_folder, parse_build
from boostwatch.errors import BoostwatchError
from boostwatch.spec.records import Build

_KEPT = "baseline"
_CAN_BE_LAID_OVER = (*WORKER_NEEDS, "cupy-cuda12x", "cupy-cuda13x", "dask", "distributed", "polars")


def keep(build: Build, installation: Installation) -> None:
    """Copies a folder's or a wheel's package, as the next build may be written over it."""
    spec = installation.spec
    is_replaceable = spec.folder or any(pin.is_file or pin.is_url for pin in spec.pins)
    source = next(filter(None, map(package_folder, installation.paths)), None)

    def copy(target: Path) -> None:
        assert source
        for path in [source / "xgboost", *source.glob("xgboost*.libs")]:
            _copy(path, target / path.name)

    if is_replaceable and source and build.fingerprint:
        cached_folder(_KEPT, build.fingerprint, copy)


def ways_to_get(build: Build) -> Iterator[BuildSpec]:
    """From where it came, from its copy, or by its release. Each has to be checked."""
    kept = folder_for(_KEPT, build.fingerprint)
    texts = [build.origin, *[str(kept)] * kept.exists()]
    texts += [f"{build.distribution}=={build.version}"] if build.distribution else []
    for text in dict.fromkeys(texts):
        with contextlib.suppress(BoostwatchError):
            spec = parse_build(text)
            if spec.python is None:
                spec = dataclasses.replace(spec, pins=(*spec.pins, *_since_upgraded(build, spec)))
            yield spec


def _since_upgraded(build: Build, spec: BuildSpec) -> list[Pin]:
    present, pinned = packages_of(OWN_PYTHON), {pin.name for pin in spec.pins}
    return [
        Pin(name, version, f"{name}=={version}")
        for name, version in build.packages.items()
        if name in _CAN_BE_LAID_OVER and name not in pinned and present.get(name) != version
    ]


def _copy(source: Path, target: Path) -> None:
    """A link stays one, to the same place."""
    if source.is_symlink():
        target.symlink_to(source.resolve())
    elif source.is_file():
        shutil.copy2(source, target)  # with another time, Python would rewrite its bytecode
    else:
        target.mkdir()
        for path in source.iterdir():
            _copy(path, target / path.name)
