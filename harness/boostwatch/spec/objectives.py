"""Which XGBoost objectives suit which task."""

from boostwatch.spec.datasets import Task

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
