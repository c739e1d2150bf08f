"""Runs a user's own function. `repro` copies `load_function` and `booster_of` into its scripts."""

import contextlib
import copy
import functools
import importlib
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from boostwatch.spec.cases import Work
from boostwatch.spec.records import Problem
from boostwatch.spec.workloads import IN_WORKLOAD, Inputs, Workload
from boostwatch.worker import arguments, bridge, checks
from boostwatch.worker.feed import Feed
from boostwatch.worker.protocol import ProblemError, WorkloadError
from boostwatch.worker.releases import VERSION


@functools.cache
def load_function(folder: Path, file: str, name: str) -> Any:
    path = folder / file
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    if path.parent != folder:
        dotted = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        return getattr(importlib.import_module(dotted), name)
    module = types.ModuleType(path.stem)
    module.__file__ = str(path)
    sys.modules.setdefault(path.stem, module)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return getattr(module, name)


def booster_of(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def load(workload: Workload) -> None:
    if changed := workload.changed_files():
        cause = f"{changed[0]} has changed during the run"
        raise ProblemError(Problem("error", "machine", cause, "setup"))
    os.environ[IN_WORKLOAD] = workload.file
    with blaming(workload, f"loading {workload.file}"):
        load_function(Path(workload.folder), workload.file, workload.function)


def trainer(work: Work, feed: Feed) -> Callable[[], bridge.Booster]:
    """Settles all that is not the user's work, so that only their function is timed."""
    workload, (training,), (holdout,) = work.workload, feed.batches(), feed.holdout
    assert workload
    function = load_function(Path(workload.folder), workload.file, workload.function)
    inputs = Inputs(
        x=training.features,
        y=training.labels,
        weight=training.weights,
        qid=training.queries,
        holdout_x=holdout.features,
        holdout_y=holdout.labels,
        params=copy.deepcopy(arguments.training_params(work, VERSION)),
        rounds=work.rounds,
        options=arguments.plain_options(work, feed.columns),
    )

    def train() -> bridge.Booster:
        with blaming(workload, f"calling {workload.function}(inputs) in {workload.file}"):
            return booster_of(function(inputs))

    return train


def check_model(work: Work, model: bridge.Booster) -> None:
    """Whether the case can score it, and has the device that it was measured on."""

    def refuse(problem: str) -> NoReturn:
        raise ProblemError(Problem("error", "suite", f"the workload {problem}", "train"))

    if model is None:
        return
    if not bridge.is_booster(model):
        refuse(f"returned a {type(model).__name__}. Return a Booster, an estimator or None.")
    if (objective := bridge.objective_of(model)) != work.params["objective"]:
        refuse(
            f"trained with {objective}, and the case scores {work.params['objective']}. "
            "Pass `inputs.params` on, or set `params.objective`."
        )
    if (device := bridge.facts_of(model)[0]) != work.device:
        refuse(
            f"trained on {device}, and the case measures {work.device}. "
            "Pass `inputs.params` on, or set `device`."
        )


@contextlib.contextmanager
def blaming(workload: Workload | None, elsewhere: str) -> Iterator[None]:
    """Gives an exception the user's innermost line, or if it passed through none, `elsewhere`."""
    try:
        yield
    except BaseException as error:
        if not workload:
            raise
        names = {str(Path(workload.folder, name)): name for name in workload.sums}
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"{names[f.filename]}:{f.lineno}" for f in frames if f.filename in names]
        if isinstance(error, AssertionError) and frames[-1].filename in names:
            checks.wrong("train", f"{str(error) or frames[-1].line} ({lines[-1]})")
        raise WorkloadError(lines[-1] if lines else elsewhere) from error
