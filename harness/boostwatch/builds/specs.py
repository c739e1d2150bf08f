"""The forms that a BUILD can take."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from boostwatch.builds import git
from boostwatch.errors import BadInputError
from boostwatch.redacting import without_credentials

INSTALLED = "installed"
FORMS = (
    'a release (3.2.0), requirements ("xgboost-cpu==3.2.0 pandas==2.2.3"), a wheel, '
    "a folder that holds an `xgboost` package, CHECKOUT@REV, or a Python interpreter"
)


@dataclass(frozen=True)
class Pin:
    """One package to install."""

    name: str
    version: str | None
    """None unless exactly one version will do."""
    text: str
    """A requirement, a URL or an absolute path."""

    @property
    def is_xgboost(self) -> bool:
        return re.fullmatch(r"xgboost(-cpu|-cu\d+)?", self.name) is not None

    @property
    def is_file(self) -> bool:
        return self.text.startswith("/")

    @property
    def is_url(self) -> bool:
        return "://" in self.text and not self.is_file


@dataclass(frozen=True)
class BuildSpec:
    """With no field but `text`, it stands for the installed XGBoost."""

    text: str
    pins: tuple[Pin, ...] = ()
    folder: Path | None = None
    commit: git.Commit | None = None
    python: Path | None = None

    @property
    def origin(self) -> str:
        """A BUILD that means the same from any directory and on any later day."""
        place = self.folder or self.commit or self.python
        pins = shlex.join(without_credentials(pin.text) for pin in self.pins)
        return str(place) if place else pins or INSTALLED


def parse_build(text: str) -> BuildSpec:
    shown, path = without_credentials(text), _absolute(text)
    if text == INSTALLED:
        return BuildSpec(text)
    if text and (folder := package_folder(path)):
        return BuildSpec(shown, folder=folder)
    if os.path.isfile(path) and path.suffix == ".whl":  # noqa: PTH113 (long text is no error)
        return BuildSpec(shown, pins=(_pin(str(path), shown),))
    if re.fullmatch(r"python[\d.]*t?", path.name) and (
        python := shutil.which(path if "/" in text else text)
    ):
        # Not resolved: a virtual environment's interpreter is a link out of it.
        return BuildSpec(shown, python=Path(python).absolute())
    for at in re.finditer("@", text):
        checkout = _absolute(text[: at.start()])
        if at.start() and os.path.isdir(checkout):  # noqa: PTH112
            return BuildSpec(shown, commit=git.find_commit(checkout, text[at.end() :]))
    try:
        words = shlex.split(re.sub(r"\s*(===?|[<>~!]=|[<>,@])\s*", r"\1", text))
    except ValueError:
        words = []
    pins = tuple(_pin(word, shown) for word in words or [""])
    if sum(pin.is_xgboost for pin in pins) > 1:
        raise BadInputError(f"The BUILD {shown!r} names XGBoost twice")
    return BuildSpec(shown, pins=pins)


def package_folder(path: Path) -> Path | None:
    """The folder to import from, given it or the package in it."""
    if os.path.isfile(path / "xgboost" / "__init__.py"):  # noqa: PTH113
        return path
    is_package = path.name == "xgboost" and (path / "__init__.py").is_file()
    return path.parent if is_package else None


def _absolute(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (an unknown user is no error)


def _pin(word: str, shown: str) -> Pin:
    unknown = BadInputError(f"Cannot find the BUILD {shown!r}. A BUILD is {FORMS}.")
    if release := re.fullmatch(r"v?(\d+\.\d+[\w.+]*)", word):
        word = f"xgboost=={release[1]}"
    try:
        location = re.sub(r"^[\w.-]+@(?=\w+://)", "", word)
        if location.startswith("file://"):
            location = unquote(urlsplit(location).path)
        if (name := without_credentials(location).partition("#")[0]).endswith(".whl"):
            package, version, *_ = parse_wheel_filename(Path(name).name.replace("%2B", "+"))
            if "://" in location:
                return Pin(package, str(version), location)
            if not (wheel := _absolute(location)).is_file():
                raise unknown
            return Pin(package, str(version), str(wheel))
        requirement = Requirement(word)
    except (InvalidRequirement, InvalidWheelFilename):
        raise unknown from None
    if requirement.url:
        raise BadInputError(
            f"The BUILD {shown!r} has a URL that is not a wheel's. For sources, use CHECKOUT@REV."
        )
    exact = [
        s.version for s in requirement.specifier if s.operator == "==" and "*" not in s.version
    ]
    pin = Pin(requirement.name.lower().replace("_", "-"), exact[0] if exact else None, word)
    # A bare word is more likely a mistyped folder than a package that should be installed.
    if not (requirement.specifier or pin.is_xgboost):
        raise unknown
    return pin
