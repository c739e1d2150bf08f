"""Makes a folder for --xgboost that holds the real XGBoost with some code added."""

import importlib.util
from pathlib import Path

# A case picks its fault with its `seed`, so that one build serves a whole suite. The fault
# under None is for every other seed.
_WRAPPER = """

def _inject(faults):
    import functools

    real_train = train

    @functools.wraps(real_train)
    def faulty_train(params, dtrain, num_boost_round=10, **options):
        def proceed(rounds=num_boost_round, **changes):
            return real_train(params | changes, dtrain, rounds, **options)

        scope = dict(proceed=proceed, rounds=num_boost_round, rows=dtrain.num_row())
        scope |= dict(cols=dtrain.num_col(), seed=params.get("seed"), booster=None)
        scope |= dict(rank=collective.get_rank(), world=collective.get_world_size())
        exec(faults.get(params.get("seed"), faults.get(None, "")), scope)
        return scope["booster"] or proceed()

    return faulty_train

train = training.train = _inject({faults!r})
"""


def inject(folder: Path, faults: dict[int | None, str] | None = None, on_import: str = "") -> Path:
    """Each fault runs before training, on Dask too. It may set `booster`, through `proceed`."""
    found = importlib.util.find_spec("xgboost")
    assert found is not None
    assert found.origin is not None
    real = Path(found.origin).parent
    package = folder / "xgboost"
    package.mkdir(parents=True)
    for path in real.iterdir():
        if path.name not in ("__init__.py", "__pycache__"):
            (package / path.name).symlink_to(path)
    for libraries in real.parent.glob("xgboost*.libs"):
        (folder / libraries.name).symlink_to(libraries)
    code = Path(found.origin).read_text() + _WRAPPER.format(faults=faults or {}) + on_import
    (package / "__init__.py").write_text(code)
    return folder
