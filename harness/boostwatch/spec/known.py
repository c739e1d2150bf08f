"""Failures that a suite expects of some versions."""

from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from boostwatch.spec.cases import Device
from boostwatch.spec.records import Outcome


class KnownFailure(Struct, frozen=True, forbid_unknown_fields=True):
    case: str
    """A pattern, as for --only."""
    versions: Annotated[str, Meta(min_length=1)]
    link: Annotated[str, Meta(min_length=1)]
    outcome: Outcome | None = None
    device: Device | None = None
    cause: str = ""
    """Text that the failure's cause must contain."""

    def __post_init__(self) -> None:
        try:
            SpecifierSet(self.versions)
        except InvalidSpecifier:
            raise ValueError(
                f'`versions` cannot be {self.versions!r}. Write a range such as ">=3.4,<3.5".'
            ) from None
        if "@" in urlsplit(self.link).netloc:
            raise ValueError("`link` is shown and stored, so it cannot have a user or a password.")

    def applies_to(self, version: str, device: Device) -> bool:
        try:
            # A nightly build counts as the release that it leads to.
            release = Version(version).base_version
        except InvalidVersion:
            return False
        return self.device in (None, device) and release in SpecifierSet(self.versions)
