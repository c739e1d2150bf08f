"""The bridge's calls that span several workers."""

import functools
import inspect
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import xgboost

from boostwatch.spec.cases import Work
from boostwatch.spec.datasets import Column
from boostwatch.worker import arguments, bridge
from boostwatch.worker.feed import Batch
from boostwatch.worker.releases import VERSION

Witness = Callable[[bridge.Booster, bridge.Matrix], None]


class _AfterTraining(xgboost.callback.TrainingCallback):  # type: ignore[misc]
    def __init__(self, action: Witness) -> None:
        super().__init__()
        self._action = action

    def after_training(self, model: bridge.Booster) -> bridge.Booster:
        # A callback is not given the matrix, and `xgboost.dask` never lets it out.
        callers = (frame.f_locals for frame, _ in traceback.walk_stack(inspect.currentframe()))
        self._action(model, next(names["dtrain"] for names in callers if "dtrain" in names))
        return model


def _api() -> Any:
    import xgboost.dask

    return xgboost.dask


def make_matrices(
    client: Any, work: Work, columns: Sequence[Column], training: Batch, holdout: Batch
) -> list[bridge.Matrix]:
    """They only note where the partitions are. XGBoost builds the real ones as it trains."""
    kind = _api().DaskDMatrix if work.matrix == "plain" else _api().DaskQuantileDMatrix
    options = arguments.matrix_options(work, columns)
    matrix = kind(client, **bridge.fields_of(training, work, columns), **options)
    if not work.evaluate:
        return [matrix]
    options |= {} if work.matrix == "plain" else {"ref": matrix}
    return [matrix, kind(client, **bridge.fields_of(holdout, work, columns), **options)]


def workers_of(matrix: bridge.Matrix) -> set[str]:
    return set(matrix.worker_map)


def train(
    client: Any,
    work: Work,
    matrices: Sequence[bridge.Matrix],
    tracker_host: str,
    on_each_worker: Witness,
) -> bridge.Booster | None:
    """None if no worker has a row."""
    options = bridge.evaluation_options(matrices) | {"callbacks": [_AfterTraining(on_each_worker)]}
    # Without a host, the tracker would look for its address through an outside route.
    if VERSION >= (3, 0):
        options["coll_cfg"] = xgboost.collective.Config(tracker_host_ip=tracker_host)
    else:
        import dask

        dask.config.set({"xgboost.scheduler_address": tracker_host})
    params = arguments.training_params(work, VERSION)
    output = _api().train(client, params, matrices[0], work.rounds, **options)
    return output["booster"] if output else None


def predict(client: Any, work: Work, model: Any, features: Any) -> Any:
    call = _api().inplace_predict if arguments.predicts_in_place(work) else _api().predict
    return call(client, model, features)


def start_tracker(host: str, workers: int) -> dict[str, Any]:
    tracker = xgboost.RabitTracker(n_workers=workers, host_ip=host, sortby="task")
    tracker.start()
    threading.Thread(target=tracker.wait_for, daemon=True).start()
    return dict(tracker.worker_args())


def collective(tracker: dict[str, Any], rank: int) -> AbstractContextManager[object]:
    context: AbstractContextManager[object] = xgboost.collective.CommunicatorContext(
        **tracker, dmlc_task_id=f"{rank:06}"
    )
    return context


@functools.cache
def errors_in_collectives() -> list[BaseException]:
    """From the first call on. `xgboost.dask` raises whichever worker's error reaches it first."""
    context, errors = xgboost.collective.CommunicatorContext, []
    leave = context.__exit__

    def note_and_leave(self: object, kind: object, error: BaseException | None, *rest: Any) -> Any:
        errors.extend([error] if error else [])
        return leave(self, kind, error, *rest)

    context.__exit__ = note_and_leave
    return errors


def world_size() -> int:
    return int(xgboost.collective.get_world_size())
