"""When two causes of failure are the same fault."""

import re

_OK_ALONE = " (ok in a fresh process"
_PARTICULARS = re.compile(
    r" differ in .*|(?<=shape).*|`[^`]*`(?=\.$)|'[^']*'|\"[^\"]*\""
    r"|\[[^\]]*\]|0x[0-9a-f]+|-?\b(nan|inf)\b|-?\d[\d.,e+-]*( ?([KMGTPE]i?)?B\b)?|/\S+"
)


def gist_of(cause: str) -> str:
    """Without the numbers, sizes, names and shapes that differ between sightings of one fault."""
    return _PARTICULARS.sub(" ", cause.partition(_OK_ALONE)[0])[:120]


def only_after_others(cause: str) -> str:
    return f"{cause}{_OK_ALONE}: the fault is rare, or an earlier case left it)"
