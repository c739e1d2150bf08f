"""Reads a git checkout, and changes nothing in it."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from boostwatch.errors import BadInputError, CannotMeasureError
from boostwatch.scratch import scratch_folder


@dataclass(frozen=True)
class Commit:
    checkout: Path
    sha: str

    def __str__(self) -> str:
        return f"{self.checkout}@{self.sha}"


def find_commit(checkout: Path, revision: str) -> Commit:
    try:
        sha = _git(checkout, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except subprocess.CalledProcessError as error:
        raise BadInputError(
            f"{checkout} has no commit {revision!r}: {error.stderr.strip()}"
        ) from error
    return Commit(checkout, sha.strip())


def commits_between(good: Commit, bad: Commit) -> list[Commit]:
    """Oldest first, along first parents: a merge stands for the branch that it brought in."""
    listed = _git(bad.checkout, "rev-list", "--first-parent", "--reverse", f"{good.sha}..{bad.sha}")
    if not listed or _git(bad.checkout, "rev-list", "-1", f"{bad.sha}..{good.sha}"):
        raise BadInputError(f"GOOD ({good.sha[:12]}) is not an ancestor of BAD ({bad.sha[:12]})")
    return [Commit(bad.checkout, sha) for sha in listed.split()[:-1]]


def export(commit: Commit, target: Path) -> None:
    """Writes the commit's files, and those of its submodules, into `target`."""
    checkout = commit.checkout
    try:
        with scratch_folder() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            checkout = Path(_git(checkout, "rev-parse", "--show-toplevel").strip())
            _git(checkout, "read-tree", "--no-sparse-checkout", commit.sha, **index)
            _git(checkout, "checkout-index", "--all", f"--prefix={target}/", **index)
        entries = _git(checkout, "ls-tree", "-r", "-z", commit.sha).split("\0")
    except (subprocess.CalledProcessError, OSError) as error:
        said = getattr(error, "stderr", str(error)).strip().rpartition("\n")[2]
        raise CannotMeasureError(
            f"Cannot copy commit {commit.sha[:12]} out of {commit.checkout}: {said}. "
            "For a submodule, run: git submodule update --init --recursive"
        ) from error
    for entry in entries:
        details, _, path = entry.partition("\t")
        if details.startswith("160000"):
            export(Commit(checkout / path, details.split()[2]), target / path)


def _git(checkout: Path, *arguments: str, **environment: str) -> str:
    try:
        return subprocess.run(
            ["git", "-C", checkout, *arguments],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    except FileNotFoundError as error:
        raise CannotMeasureError("CHECKOUT@REV needs git, which is not installed") from error
