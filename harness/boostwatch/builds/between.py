"""The builds that lie between two others."""

import contextlib
import shlex
from pathlib import Path

from packaging.version import Version

from boostwatch.builds import git, tools
from boostwatch.builds.installing import OWN_PYTHON
from boostwatch.builds.specs import BuildSpec, Pin, parse_build
from boostwatch.errors import BadInputError, CannotMeasureError


def builds_between(good: BuildSpec, bad: BuildSpec) -> list[BuildSpec]:
    """Oldest first, without the two ends."""
    if good.commit and bad.commit:
        return [BuildSpec(str(c), commit=c) for c in git.commits_between(good.commit, bad.commit)]
    old, new = _moved_pins(good, bad)
    first, last = Version(old.version or ""), Version(new.version or "")
    if first >= last:
        raise BadInputError(f"GOOD ({first}) has to be older than BAD ({last})")
    others = [pin.text for pin in bad.pins if pin is not new]
    found = _wheels_beside(old, new) if new.is_file else _releases(new.name, first, last)
    if not others and new.name == "xgboost" and not new.is_file:
        found = {version: str(version) for version in found}
    return [
        parse_build(shlex.join([*others, text]) if others else text)
        for version, text in sorted(found.items())
        if first < version < last
    ]


def name_of(build: BuildSpec, good: BuildSpec) -> str:
    """The version or the commit alone."""
    return build.commit.sha if build.commit else _moved_pins(good, build)[1].version or build.text


def _moved_pins(good: BuildSpec, bad: BuildSpec) -> tuple[Pin, Pin]:
    """XGBoost's pins if they differ, or else those of the one dependency that does."""
    moved = [
        (old, new)
        for old in good.pins
        for new in bad.pins
        if (old.name == new.name or (old.is_xgboost and new.is_xgboost))
        and None not in (old.version, new.version)
        and old.version != new.version
    ]
    moved = [pair for pair in moved if pair[0].is_xgboost] or moved
    if len(moved) != 1:
        raise BadInputError(
            "GOOD and BAD have to be two releases, two wheels, two versions of one requirement, "
            "or two commits of one checkout"
        )
    return moved[0]


def _wheels_beside(old: Pin, new: Pin) -> dict[Version, str]:
    """From the folders of the two wheels. Of one version's flavours, BAD's is preferred."""
    folders = {Path(pin.text).parent for pin in (old, new) if pin.is_file}
    pattern = "xgboost*.whl" if new.is_xgboost else f"{new.name.replace('-', '_')}-*.whl"
    pins = []
    for path in (path for folder in folders for path in folder.glob(pattern)):
        with contextlib.suppress(BadInputError):  # such as xgboost-latest.whl
            pins.append(parse_build(str(path)).pins[0])
    pins.sort(key=lambda pin: (pin.name == new.name, pin.name == old.name, pin.text))
    return {
        Version(pin.version or ""): pin.text for pin in pins if pin.is_xgboost == new.is_xgboost
    }


def _releases(name: str, first: Version, last: Version) -> dict[Version, str]:
    """uv has no command that lists versions, so it is asked for each next older one."""
    found: dict[Version, str] = {}
    while True:
        try:
            options = "--no-deps", "--prerelease=disallow"
            last = Version(
                tools.resolve(OWN_PYTHON, [f"{name}>={first},<{last}"], {}, *options)[name]
            )
        except tools.NoSuchVersionError:
            return found
        except CannotMeasureError as error:
            raise CannotMeasureError(f"Cannot list the releases of {name}: {error}") from error
        if last == first:
            return found
        found[last] = f"{name}=={last}"
