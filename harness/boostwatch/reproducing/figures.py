"""The lines of a script that prints a metric."""

from boostwatch.reproducing.arrays import Arrays
from boostwatch.reproducing.calls import Calls, calls_for, local_calls
from boostwatch.spec.cases import REHEARSAL_ROWS, Work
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
    setup, lines = calls.setup, [*before, f"call = lambda: {call or calls.whole}"]
    wait = ", wait=wait_for_gpu" * (work.device == "cuda")
    if metric == "train_time":  # the first training on a matrix does more than later ones
        lines = [f"call = lambda {calls.made}: {calls.train}"]
        matrices = calls.matrix if work.evaluate else f"[{calls.matrix}]"
        figure = f"fastest(call, lambda: {matrices}{wait})"
    elif is_time:
        figure = f"fastest(call{wait})"
    elif metric.endswith("_leak"):
        figure = f"kept_by_each(call, {place}_bytes, {100 if before else 20})"
    else:
        each = "here" if phase == "driver" else calls.each
        figure = f"{place}_peaks(call, {each})"
        if metric != "device_footprint":
            setup = _rehearsed(work, calls, arrays)
        if before:  # a phase's peak includes what earlier phases still hold
            lines.insert(0, f"empty = {each}({place}_bytes)")
            lines.append(f"held = np.subtract({each}({place}_bytes), empty)")
            figure = f"(held + {figure})"
        figure += ".max()"
        figure += f" / {work.rows // work.devices}" * (metric == ROW_BYTES)
    return [*setup, *lines, f"print({metric + ':'!r}, {figure})"]


def _rehearsed(work: Work, calls: Calls, arrays: Arrays) -> list[str]:
    """The setup, with a pass that loads code. One of full size would change how malloc behaves."""
    if calls.is_spread or work.workload:
        return [*calls.setup, calls.whole]
    small = local_calls(work.rehearsal, arrays, f"[:{REHEARSAL_ROWS}]")
    return [*small.setup, small.whole, *calls.setup]


def _scoring(work: Work, calls: Calls, arrays: Arrays) -> list[str]:
    weight = "fresh_weight" if "fresh_weight" in arrays.names else "None"
    loss = f"_loss(params, fresh_y.astype(float), predicted, {weight})"
    if work.params["objective"].startswith("rank:"):
        loss = "1 - _ndcg(fresh_y, predicted, fresh_qid)"
    predicted = f"predicted = np.concatenate([*map(on_host, {calls.predict})]).astype(float)"
    return [*calls.setup, *calls.steps, predicted, f"print('loss:', {loss})"]
