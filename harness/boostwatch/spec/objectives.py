"""Which XGBoost objectives suit which task, and the parameters that follow from it."""

from typing import Any

from boostwatch.errors import BadInputError
from boostwatch.spec.cases import SEED_PARAMS
from boostwatch.spec.datasets import Dataset, Task
from boostwatch.spec.settings import Settings
from boostwatch.spec.strict import suggest

_BALANCING = "rows/positives"
DEFAULT_OBJECTIVES: dict[Task, str] = {
    "binary": "binary:logistic",
    "regression": "reg:squarederror",
    "multiclass": "multi:softprob",
    "ranking": "rank:ndcg",
}

_TASKS: dict[str, Task] = {
    "binary": "binary",
    "multi": "multiclass",
    "rank": "ranking",
    "reg": "regression",
    "count": "regression",
}


def task_of(objective: object) -> Task | None:
    """The task that an objective is made for, or None if boostwatch cannot score it."""
    return _TASKS.get(str(objective).partition(":")[0])


def suits(objective: object, task: Task) -> bool:
    """Any label is a number to regress on, and two classes are also several."""
    wanted = task_of(objective)
    return wanted in (task, "regression") or (wanted, task) == ("multiclass", "binary")


def params_for(settings: Settings, dataset: Dataset, where: str) -> dict[str, Any]:
    params = dict(settings.params)
    objective = params.setdefault("objective", DEFAULT_OBJECTIVES[dataset.task])
    if not suits(objective, dataset.task):
        if task_of(objective):
            hint = (
                f'The dataset\'s task is {dataset.task}: try "{DEFAULT_OBJECTIVES[dataset.task]}".'
            )
        else:
            hint = "It cannot be scored. " + suggest(objective, DEFAULT_OBJECTIVES.values())
        raise BadInputError(f"{where}: `params.objective` cannot be {objective!r}. {hint}")
    if task_of(objective) == "multiclass":
        params.setdefault("num_class", dataset.classes)
    if str(params.get("scale_pos_weight")).replace(" ", "") == _BALANCING:
        if dataset.task != "binary":
            raise BadInputError(f'{where}: "{_BALANCING}" needs a binary task')
        params["scale_pos_weight"] = round(1 / (dataset.positive or 1), 4)
    # The harness reads these itself.
    whole_numbers = {"max_bin": 2, "num_class": dataset.classes, "nthread": -1, "n_jobs": -1}
    whole_numbers |= dict.fromkeys(SEED_PARAMS, 0)
    for name, least in whole_numbers.items():
        if name in params and (type(params[name]) is not int or params[name] < least):
            raise BadInputError(
                f"{where}: `params.{name}` cannot be {params[name]!r}. "
                f"It must be a whole number, at least {least}."
            )
    if "random_state" not in params:
        params.setdefault("seed", settings.seed)
    return params
