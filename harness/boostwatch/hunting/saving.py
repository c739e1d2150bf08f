"""Writes the smallest case of each fault as a suite."""

import json
from collections.abc import Collection, Mapping

from boostwatch.hunting.faults import Fault
from boostwatch.judge.outcomes import describe


def suite_text(faults: Mapping[str, Fault], shrunk: Collection[str]) -> str:
    return "\n".join(_entry(name, f, f.signature in shrunk) for name, f in faults.items())


def _entry(name: str, fault: Fault, is_shrunk: bool) -> str:
    assert fault.record.problem
    cause = "".join(filter(str.isprintable, describe(fault.record.problem)))
    remark = "" if is_shrunk else "# The hunt ended before this case was fully shrunk.\n"
    lines = [f"{key} = {_toml(value)}\n" for key, value in ({"name": name} | fault.table).items()]
    return f"# {cause}\n{remark}[[bench]]\n{''.join(lines)}"


def _toml(value: object) -> str:
    """For plain words and numbers, and lists of them, TOML is JSON."""
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
