"""The metrics that are judged, and how much each may change."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from boostwatch.errors import BadInputError
from boostwatch.spec.cases import Device, Engine
from boostwatch.spec.findings import OUTCOME
from boostwatch.spec.records import JUDGED_PHASES, XGBOOST_PHASES
from boostwatch.spec.strict import refuse_unknown_keys, suggest

Group = Literal["time", "memory", "leak", "loss"]
CAPACITY = "capacity"
ROW_BYTES = "capacity_row_bytes"
"""The memory over the rows that fit in it: capacity, in a form in which lower is better."""


class Rule(Struct, frozen=True):
    group: Group
    threshold: float
    """A change up to this share never fails the gate."""
    margin: float
    """`unchanged` rules out a change of the threshold plus this share."""
    floor: float
    """A change up to this amount never fails either, however small the metric is."""
    whole: str | None = None
    """For a phase's peak, the overall one. The shares are of that, as it decides what fits."""
    feels_neighbours: bool = False
    """Whether other work on the machine changes the metric."""
    least_change: float = 0.0
    """An amount below which a change is not the one that is being looked for."""

    def unit(self, base: float) -> float:
        """What a change is a share of. A time is never zero, but a leak or a peak can be."""
        return base if self.group == "time" else max(base, self.floor)


def _rules(device: Device) -> Iterator[tuple[str, Rule]]:
    threshold, margin = (0.01, 0.02) if device == "cuda" else (0.015, 0.035)
    for phase in JUDGED_PHASES:
        yield f"{phase}_time", Rule("time", threshold, margin, floor=0.0002, feels_neighbours=True)
    for place, threshold, margin, floor in [
        ("host", 0.04, 0.06, 2**19),
        ("device", 0.01, 0.01, 2**16),
    ]:
        peak = f"{place}_peak"
        yield peak, Rule("memory", threshold, margin, floor)
        yield f"etl_{peak}", Rule("memory", threshold, margin, floor)
        for phase in XGBOOST_PHASES:
            yield f"{phase}_{peak}", Rule("memory", threshold, margin, floor, whole=peak)
        for name in (f"{place}_leak", f"predict_{place}_leak"):
            yield name, Rule("leak", 0.25, 0.25, 2**15, feels_neighbours=name == "device_leak")
    yield "device_footprint", Rule("memory", 0.02, 0.03, floor=2**24, feels_neighbours=True)
    yield "driver_host_peak", Rule("memory", 0.04, 0.06, floor=2**23)
    yield ROW_BYTES, Rule("memory", 0.03, 0.04, floor=0.01, feels_neighbours=device == "cuda")
    yield "loss", Rule("loss", 0.01, 0.01, floor=1e-6)


RULES: dict[Device, dict[str, Rule]] = {"cpu": dict(_rules("cpu")), "cuda": dict(_rules("cuda"))}
_CLUSTER_FLOORS = {"time": 0.02, "memory": 2**23}
"""Dask's own messages and bookkeeping vary by this much."""
THRESHOLD_KEYS = ("time", "memory", "leak", *RULES["cuda"])


def read_thresholds(written: Mapping[str, float | str], where: str) -> dict[str, float]:
    refuse_unknown_keys(written, THRESHOLD_KEYS, f"{where}: `thresholds`")
    shares = {}
    for key, value in written.items():
        if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? ?%", value):
            shares[key] = float(value[:-1]) / 100
        elif isinstance(value, float) and 0 <= value <= 1:
            shares[key] = value
        else:  # 5 could be 5% or 500%
            raise BadInputError(
                f"{where}: `thresholds.{key}` cannot be {value!r}. "
                'Write a percentage, such as "5%", or a share from 0 to 1.'
            )
    return shares


def choose_metrics(keys: Sequence[str]) -> set[str]:
    """The metrics that --metric names, singly or by group; all of them if it is not given."""
    for key in keys:
        if key not in (known := (OUTCOME, *THRESHOLD_KEYS)):
            raise BadInputError(f"--metric cannot be {key!r}. {suggest(key, known)}")
    handles = {name: {name, rule.whole, rule.group} for name, rule in RULES["cuda"].items()}
    handles[OUTCOME] = {OUTCOME}
    return {name for name in handles if not keys or handles[name].intersection(keys)}


def rules_for(device: Device, engine: Engine, thresholds: Mapping[str, float]) -> dict[str, Rule]:
    """With a bench's own thresholds. The most specific key wins."""
    if not thresholds and engine == "local":
        return RULES[device]
    rules = {}
    for name, rule in RULES[device].items():
        chosen = [
            thresholds[key] for key in (name, rule.whole or name, rule.group) if key in thresholds
        ]
        threshold = chosen[0] if chosen else rule.threshold
        # A loose threshold says that the case is noisy, so it must not need a narrow interval.
        margin = max(rule.margin, threshold / 2)
        has_own_floor = engine == "local" or name == ROW_BYTES
        floor = max(rule.floor, 0 if has_own_floor else _CLUSTER_FLOORS.get(rule.group, 0))
        rules[name] = structs.replace(rule, threshold=threshold, margin=margin, floor=floor)
    return rules
