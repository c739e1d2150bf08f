"""Picks cases by pattern. Only * and ? are special, as labels hold brackets."""

import re
from collections.abc import Collection, Sequence

from boostwatch.errors import BadInputError
from boostwatch.spec.cases import label_in
from boostwatch.spec.strict import suggest


def select(labels: Collection[str], patterns: Sequence[str], source: str) -> set[str]:
    """Whole names, labels or axes are matched; if none is, then any part of a label."""
    chosen = set() if patterns else set(labels)
    for pattern in patterns:
        regex = regex_of(label_in(pattern))
        if not (holding := set(filter(regex.search, labels))):
            names = dict.fromkeys(label.partition("[")[0] for label in labels)
            raise BadInputError(f"{source} {pattern!r} matches no case. {suggest(pattern, names)}")
        chosen |= {name for name in holding if any(map(regex.fullmatch, _handles(name)))} or holding
    return chosen


def regex_of(pattern: str) -> re.Pattern[str]:
    """Only the last star may give back what it took, or a few of them could take hours."""
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    stars = [*(f"(?>.*?{part})" for part in rest[:-1]), *(f".*{part}" for part in rest[-1:])]
    return re.compile(first + "".join(stars))


def _handles(label: str) -> list[str]:
    """A name and a value may hold brackets too, so any of them may open the axes."""
    handles = [label]
    for opening in re.finditer(r"\[(?=[\w.]+=)", label if label.endswith("]") else ""):
        handles += [label[: opening.start()], *label[opening.end() : -1].split(",")]
    return handles
