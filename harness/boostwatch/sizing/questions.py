"""Turns the options of `boostwatch capacity` into benches."""

import contextlib
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from boostwatch.errors import BadInputError
from boostwatch.sizing.room import free_host_memory
from boostwatch.spec.arithmetic import evaluate
from boostwatch.spec.records import Machine
from boostwatch.spec.suite import Bench, Suite, expand, load_suite
from boostwatch.units import format_bytes, parse_bytes

_ROUNDS = 3
_TIMEOUT = 3600
"""One call on a full host can take many minutes."""
_LEAST_BUDGET = 2**30


class Question(Struct, frozen=True):
    suite: Suite
    memory: int | None

    def suite_for(self, machine: Machine, has_cuda: bool) -> Suite:
        """What `memory` limits depends on the device, which depends on the build."""
        host = free_host_memory(machine)
        takes_gpu = has_cuda and bool(machine.gpus)
        benches = [self._limited(bench, machine, host, takes_gpu) for bench in self.suite.benches]
        return structs.replace(self.suite, benches=benches)

    def _limited(self, bench: Bench, machine: Machine, host: int, takes_gpu: bool) -> Bench:
        settings, memory = bench.settings, self.memory
        if settings.chosen_device(takes_gpu) == "cuda":
            most = min((gpu.memory for gpu in machine.gpus), default=None)
            if memory and most:
                _check_memory(memory, _LEAST_BUDGET, most, "the GPU")
            return _with(bench, device_budget=memory or settings.device_budget)
        if memory:
            _check_memory(memory, 2**20, machine.memory, "this machine")
        return _with(bench, memory_limit=memory or settings.memory_limit or host)


def read_question(
    suite_name: str | None,
    only: Sequence[str],
    keys: Mapping[str, object],
    params: Mapping[str, object],
    memory: int | str | None,
    rounds: int | None,
) -> Question:
    """`keys` are those of a bench, with None for each that was not given."""
    given = {key: value for key, value in keys.items() if value is not None}
    if suite_name is None:
        if only:
            raise BadInputError("--only chooses among the cases of a SUITE, and none is named")
        suite = _from_options(given, params)
    elif given or params:
        option = next(iter(given), "param").replace("_", "-")
        raise BadInputError(f"--{option} cannot be given with a SUITE, whose cases settle it")
    else:
        suite = load_suite(suite_name, only)
    size = None if memory is None else _read_size(str(memory))
    shown = {"memory": format_bytes(size).replace(" ", "")} if size else {}
    benches = [
        _with(
            structs.replace(
                bench, axes={k: v for k, v in bench.axes.items() if k != "rows"} | shown
            ),
            capacity=True,
            rounds=rounds or bench.settings.rounds,
            samples="auto",
            timeout=max(bench.settings.timeout, _TIMEOUT),
            checks=(),
            invariant=None,
            signal_from=None,
            fallback_rows=None,
        )
        for bench in suite.benches
        if not (bench.settings.probe or bench.workload)
    ]
    if not benches:
        raise BadInputError(f"{suite_name}: these cases are all probes or workloads")
    # Under a name of its own, or `run` would take these cases for the suite's.
    return Question(structs.replace(suite, name=f"capacity-of-{suite.name}", benches=benches), size)


def _from_options(keys: Mapping[str, object], params: Mapping[str, object]) -> Suite:
    table = {"name": "capacity", "dataset": "binary", "rounds": _ROUNDS}
    # As axes of one value, the options show in the case's id.
    table |= {key: [value] for key, value in keys.items()}
    table["params"] = {name: [value] for name, value in params.items()}
    return Suite("options", (), list(expand(table, Path.cwd(), "capacity")), "")


def _with(bench: Bench, **changes: object) -> Bench:
    return structs.replace(bench, settings=structs.replace(bench.settings, **changes))


def read_param(text: str) -> tuple[str, object]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name.isidentifier() and value):
        raise BadInputError(f"--param cannot be {text!r}. Write NAME=VALUE, such as max_depth=8.")
    with contextlib.suppress(ValueError, RecursionError):
        return name, tomllib.loads(f"value = {value}")["value"]
    return name, value


def _read_size(text: str) -> int:
    size = 0
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?", text.strip(), re.IGNORECASE):
        size = parse_bytes(found[1], found[2])
    else:
        with contextlib.suppress(ValueError):
            size = evaluate(text, {})
    if not 0 < size < 2**63:
        raise BadInputError(f'--memory cannot be {text!r}. Write a size, such as 16GiB or "2^34".')
    return size


def _check_memory(memory: int, least: int, most: int, owner: str) -> None:
    if not least <= memory <= most:
        raise BadInputError(
            f"--memory cannot be {format_bytes(memory)}. It must be from {format_bytes(least)} "
            f"to the {format_bytes(most)} that {owner} has."
        )
