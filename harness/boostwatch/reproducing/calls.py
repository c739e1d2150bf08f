"""A case's calls to XGBoost, as source code."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from boostwatch.data import forms
from boostwatch.data.containers import FRAMES, kinds_of
from boostwatch.data.partitions import Partition, batches_of, cut
from boostwatch.reproducing.arrays import Arrays
from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.memory import RMM_POOL_BYTES
from boostwatch.worker import arguments

WORKLOAD_FOLDER = "workload"


@dataclass
class Calls:
    setup: list[str]
    matrix: str
    """The work of the matrix phase, which includes any evaluation set."""
    made: str
    """The names of what that gives."""
    train: str
    """It uses those names."""
    predict: str
    """It names `model`, and gives a list of predictions, one for each held-out partition."""
    use: str
    """The work of the predict phase."""
    predict_first: Callable[[int], str]
    """As `predict`, for so many of the held-out rows."""
    is_spread: bool = False

    @property
    def steps(self) -> list[str]:
        return [f"{self.made} = {self.matrix}", f"model = {self.train}"]

    @property
    def whole(self) -> str:
        """One expression for a pass, which keeps nothing."""
        steps = f"for {self.made} in [{self.matrix}] for model in [{self.train}]"
        return f"[model and {self.use} {steps}]"

    @property
    def each(self) -> str:
        """What calls a function in each process that trains."""
        return "on_workers(client)" if self.is_spread else "here"


def calls_for(work: Work, arrays: Arrays) -> Calls:
    if work.workload:
        return _workload_calls(work, arrays)
    is_spread = work.engine != "local" and work.input not in ("arrow", "polars")
    return (_cluster_calls if is_spread else local_calls)(work, arrays)


def containing(work: Work, arrays: Arrays) -> str:
    code = f"{forms.MAKERS[work.input].__name__}(values, {kinds_of(arrays.columns)[: work.cols]})"
    code = f"{forms.CASTS[work.input].__name__}({code}, {work.dtype!r})" if work.dtype else code
    return f"def contain(values):\n    return {f'{work.storage}({code})' if work.storage else code}"


def local_calls(work: Work, arrays: Arrays, part: str = "") -> Calls:
    """`part` is a slice of the rows, for work that has fewer than the script holds."""
    options = arguments.matrix_options(work, arrays.columns) | {"nthread": work.threads}
    kind = "xgb.DMatrix" if work.matrix == "plain" else "xgb.QuantileDMatrix"
    setup = [f"options = {options}", f"training = {_fields(work, arrays, 'x', part)}"]
    matrix = f"{kind}(**training, **options)"
    if work.batch_rows:
        edges = batches_of(work, range(work.rows))
        setup[-1] = f"batches = [{_fields(work, arrays, 'x', '[a:b]')} for a, b in {edges}]"
        matrix = "xgb.QuantileDMatrix(Batches(batches), **options)"
    if work.matrix == "external":
        setup.append("folder = tempfile.TemporaryDirectory()")
        batches = "Batches(batches, cache_prefix=folder.name + '/pages')"
        matrix = f"xgb.ExtMemQuantileDMatrix({batches}, **options)"
    if work.evaluate:
        setup.append(f"evaluation = {_fields(work, arrays, 'fresh', part)}")
    matrix, made, evals = _evaluating(work, setup, matrix, f"{kind}(**evaluation, **options")
    setup.append(f"parts = {_held_out(work, work.holdout_rows)}")
    each = "model.inplace_predict(part)"
    if not arguments.predicts_in_place(work):
        each = "model.predict(xgb.DMatrix(part))"
    use = predict = f"[{each} for part in parts]"
    if work.predict:
        rows = "contain(fresh[:1])" if work.predict.endswith("_rows") else "parts[0]"
        setup.append(f"used = {rows}, {arguments.plain_options(work, arrays.columns)}")
        use = f"{work.predict}(model, *used)"

    def predict_first(rows: int) -> str:
        return f"[{each} for part in {_held_out(work, rows)}]"

    train = f"xgb.train(params, matrix, {work.rounds}{evals})"
    return Calls(setup, matrix, made, train, predict, use, predict_first)


def _workload_calls(work: Work, arrays: Arrays) -> Calls:
    assert work.workload
    place = f"Path(__file__).with_name({WORKLOAD_FOLDER!r}), {work.workload.file!r}"
    setup = [
        f"workload = load_function({place}, {work.workload.function!r})",
        f"training = {_fields(work, arrays, 'x', '')}",
        f"evaluation = {_fields(work, arrays, 'fresh', '')}",
        "rows = [training.get(name) for name in ('data', 'label', 'weight', 'qid')]",
        "rows += [evaluation['data'], evaluation['label']]",
        "parts = [evaluation['data']]",
    ]
    inputs = f"*rows, dict(params), {work.rounds}, {arguments.plain_options(work, arrays.columns)}"
    train = f"booster_of(workload(Inputs({inputs})))"
    return replace(local_calls(work, arrays), setup=setup, matrix="None", train=train)


def _cluster_calls(work: Work, arrays: Arrays) -> Calls:
    cluster = "LocalCUDACluster" if work.device == "cuda" else "LocalCluster"
    options = {"n_workers": work.devices, "threads_per_worker": work.threads, "host": "127.0.0.1"}
    options |= {"dashboard_address": None, "silence_logs": 50}
    options |= {"rmm_pool_size": RMM_POOL_BYTES} if work.allocator == "rmm" else {}
    if work.device == "cuda" and work.device_memory_limit:
        options["device_memory_limit"] = work.device_memory_limit
    setup = [
        "from dask.distributed import Client, LocalCluster",
        *["from dask_cuda import LocalCUDACluster"] * (work.device == "cuda"),
        "from xgboost import dask as dxgb",
        f"client = Client({cluster}(**{options}))",
        *[f"client.run(limit_device_memory, {work.device_budget})"] * bool(work.device_budget),
        f"options = {arguments.matrix_options(work, arrays.columns)}",
    ]
    trained = cut(work, "train", work.rows)
    if work.layout == "evaluation":
        trained = [part for part in trained if part.rows] or trained[:1]
    for name, rows, parts in [
        ("training", "x", trained),
        ("evaluation", "fresh", cut(work, "holdout", work.holdout_rows)),
    ]:
        setup += [
            f"parts = [{_fields(work, arrays, rows, '[a:b]', True)} for a, b in {_edges(parts)}]",
            f"ranks = {[part.rank for part in parts]}",
            f"{name} = {{key: spread(client, [p[key] for p in parts], ranks) for key in parts[0]}}",
        ]
    if typing := arguments.typing_options(work, arrays.columns):
        setup.append(f"options |= {typing}")
    kind = "dxgb.DaskDMatrix" if work.matrix == "plain" else "dxgb.DaskQuantileDMatrix"
    opening = f"{kind}(client, **evaluation, **options"
    matrix, made, evals = _evaluating(
        work, setup, f"{kind}(client, **training, **options)", opening
    )
    train = f"dxgb.train(client, params, matrix, {work.rounds}{evals}, **on_loopback())['booster']"
    predict = "each_part(client, dxgb.inplace_predict(client, model, {}))".format

    def predict_first(rows: int) -> str:
        ranks = [part.rank for part in cut(work, "holdout", rows)]
        return predict(f"spread(client, {_held_out(work, rows)}, {ranks})")

    use = predict("evaluation['data']")
    return Calls(setup, matrix, made, train, use, use, predict_first, is_spread=True)


def _held_out(work: Work, rows: int) -> str:
    return f"[contain(fresh[a:b]) for a, b in {_edges(cut(work, 'holdout', rows))}]"


def _fields(work: Work, arrays: Arrays, rows: str, part: str, for_dask: bool = False) -> str:
    prefix, wrap = "" if rows == "x" else "fresh_", "{}"
    if for_dask and work.input in FRAMES:
        wrap = f"__import__({work.input!r}).Series({{}})"
    elif work.input in DEVICE_INPUTS:
        wrap = "cupy.asarray({})"
    fields = [f"data=contain({rows}{part})"]
    for key, name in [("label", "y"), ("weight", "weight"), ("qid", "qid")]:
        fields += [f"{key}={wrap.format(prefix + name + part)}"] * (prefix + name in arrays.names)
    typing = {} if for_dask else arguments.typing_options(work, arrays.columns)
    return f"dict({', '.join([*fields, *(f'{key}={value}' for key, value in typing.items())])})"


def _evaluating(work: Work, setup: list[str], matrix: str, opening: str) -> tuple[str, str, str]:
    """`Calls.matrix`, `Calls.made` and training's further arguments. It adds to `setup`."""
    if not work.evaluate:
        return matrix, "matrix", ""
    second = opening + (")" if work.matrix == "plain" else ", ref=matrix)")
    setup.append(f"with_holdout = lambda matrix: (matrix, {second})")
    evals = ", evals=[(matrix, 'train'), (holdout, 'holdout')], verbose_eval=False"
    return f"with_holdout({matrix})", "matrix, holdout", evals


def _edges(parts: list[Partition]) -> list[tuple[int, int]]:
    return [(part.start, part.stop) for part in parts]
