"""The lines of a script that prints a metric."""

from boostwatch.reproducing.arrays import Arrays
from boostwatch.reproducing.calls import Calls, calls_for, local_calls
from boostwatch.spec.cases import Work
from boostwatch.spec.metrics import ROW_BYTES


def measuring(work: Work, metric: str, arrays: Arrays) -> list[str]:
    calls, phase = calls_for(work, arrays), metric.partition("_")[0]
    if metric == "loss":
        return _scoring(work, calls, arrays)
    is_time = metric.endswith("_time")
    # Dask's collections would hold what these workers stream, or keep in another way.
    if calls.is_spread and not (is_time or work.uses_collections or phase == "driver"):
        calls = local_calls(work, arrays)
    place = "host" if "host" in metric or work.device == "cpu" else "device"
    call = {"matrix": calls.matrix, "train": calls.train, "predict": calls.use}.get(phase)
    before = calls.steps[: {"train": 1, "predict": 2}.get(phase, 0)]
    lines = [*calls.setup, *before, f"call = lambda: {call or calls.whole}"]
    if is_time:
        figure = f"fastest(call{', wait_for_gpu' * (work.device == 'cuda')})"
    elif metric.endswith("_leak"):
        figure = f"kept_by_each(call, {place}_bytes, {100 if before else 20})"
    else:
        lines += ["call()  # the first also loads code"] * (place == "host")
        figure = f"{place}_peaks(call, {'here' if phase == 'driver' else calls.each}).max()"
        figure += f" / {work.rows // work.devices}" * (metric == ROW_BYTES)
    return [*lines, f"print({metric + ':'!r}, {figure})"]


def _scoring(work: Work, calls: Calls, arrays: Arrays) -> list[str]:
    weight = "fresh_weight" if "fresh_weight" in arrays.names else "None"
    loss = f"_loss(params, fresh_y.astype(float), predicted, {weight})"
    if work.params["objective"].startswith("rank:"):
        loss = "1 - _ndcg(fresh_y, predicted, fresh_qid)"
    predicted = f"predicted = np.concatenate([*map(on_host, {calls.predict})]).astype(float)"
    return [*calls.setup, *calls.steps, predicted, f"print('loss:', {loss})"]
