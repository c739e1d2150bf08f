"""The software that a case needs beside XGBoost."""

from boostwatch.spec.cases import Work

INSTALL_RAY = "install boostwatch's ray extra, on Python 3.14 or earlier"


def modules_for(work: Work) -> list[str]:
    """They are slow to import, and safe to import before a fork."""
    wanted = {
        "boostwatch.data.cuda": work.device == "cuda",
        "boostwatch.worker.gpu": work.device == "cuda",
        "boostwatch.engines.dask_collections": work.engine == "dask",
        "boostwatch.engines.warm_generator": work.engine == "dask" and work.device == "cpu",
        "boostwatch.engines.ray_team": work.engine == "ray",
        "xgboost.dask": work.uses_collections,
        "boostwatch.data.loading": not work.dataset.recipe,
        "boostwatch.data.taxi.source": bool(work.dataset.raw_files),
        "cudf": work.input == "cudf",
        "dask_cudf": work.input == "cudf" and work.uses_collections,
        "dask_cuda": work.engine == "dask" and work.device == "cuda",
    }
    return [module for module, is_wanted in wanted.items() if is_wanted]


def packages_for(work: Work) -> dict[str, str]:
    """Those that boostwatch does not always bring, each with how to get it."""
    rapids = "install boostwatch's rapids12 or rapids13 extra, on Python 3.14 or earlier"
    wanted = [
        (work.input == "polars", "polars", "pip install polars"),
        (work.engine == "dask", "distributed", "pip install 'dask[distributed]'"),
        (work.engine == "dask" and work.device == "cuda", "dask-cuda", rapids),
        (work.engine == "ray", "ray", INSTALL_RAY),
        (work.input == "cudf", "cudf", rapids),
        (work.input == "cudf" and work.uses_collections, "dask-cudf", rapids),
        (work.allocator == "rmm", "rmm", rapids),
    ]
    return {package: remedy for is_wanted, package, remedy in wanted if is_wanted}
