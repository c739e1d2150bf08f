"""The lines of a script that fails as the case did."""

from boostwatch.data.partitions import counts_to_reuse, cut
from boostwatch.reproducing.arrays import Arrays
from boostwatch.reproducing.calls import Calls, calls_for, local_calls
from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.records import Problem
from boostwatch.worker import arguments, checks, scoring


def probing(work: Work) -> list[str]:
    shape, kind = (work.rows, work.cols), "DMatrix" if work.matrix == "plain" else "QuantileDMatrix"
    features = f"np.broadcast_to(np.int8(1), {shape})"
    if work.probe == "sparse":
        rows, last = work.rows, work.cols - 1
        cells = f"np.ones({rows}), np.full({rows}, {last}), np.arange({rows + 1})"
        features = f"scipy.sparse.csr_matrix(({cells}), {shape})"
    return [
        "resource.setrlimit(resource.RLIMIT_AS, (status('VmSize') + 2**31,) * 2)",
        f"features = {features}",
        "try:",
        f"    matrix = xgb.{kind}(features)",
        "except (ValueError, MemoryError, OverflowError) as refusal:",
        "    return print('refused:', refusal)",
        f"assert (matrix.num_row(), matrix.num_col()) == {shape}, matrix.num_col()",
    ]


def is_of_its_invariant(work: Work, problem: Problem) -> bool:
    return problem.cause.startswith(f"{work.invariant}: ")


def failing(work: Work, problem: Problem, arrays: Arrays) -> list[str]:
    if is_of_its_invariant(work, problem):
        return _holding(work, arrays)
    calls = calls_for(work, arrays)
    if work.workload:
        # A worker calls it several times, and a fault may need that.
        again = ["for _ in range(3):", f"    model = {calls.train}", f"    model and {calls.use}"]
        return [*calls.setup, *again]
    # An invariant runs after the case's own pass, and all of it counts as training.
    may_be_in_invariant = work.invariant and problem.phase == "train" and problem.outcome != "wrong"
    return [
        *calls.setup,
        *_weighing(work, calls),
        *_passing(work, calls, problem),
        *_reusing(work, calls),
        *_agreeing(work, arrays),
        *(_holding(work, arrays) if may_be_in_invariant else []),
    ]


def _holding(work: Work, arrays: Arrays) -> list[str]:
    fields = ", ".join(f"{name}={name}" for name in ("weight", "qid") if name in arrays.names)
    return [
        f"setup = Setup(x, y, fresh, fresh_y, contain, params, {work.rounds}, dict({fields}),",
        f"              {arguments.plain_options(work, arrays.columns)},",
        f"              quantile={work.matrix != 'plain'},",
        f"              is_on_gpu={work.input in DEVICE_INPUTS},",
        f"              types={arguments.types_of(work, arrays.columns)})",
        f"{work.invariant}(setup)",
    ]


def _passing(work: Work, calls: Calls, problem: Problem) -> list[str]:
    lines, shapes = calls.steps[:1], _shapes(work, work.holdout_rows)
    if work.rows and not calls.is_spread:
        lines.append(f"assert (matrix.num_row(), matrix.num_col()) == {work.rows, work.cols}")
    lines += [
        f"model = {calls.train}",
        f"assert model.num_boosted_rounds() == {work.rounds}, 'rounds are missing'",
    ]
    if work.device == "cuda":
        lines.append("""assert '"device":"cpu"' not in model.save_config(), 'it used the CPU'""")
    lines += [calls.use] * bool(work.predict)
    lines.append(f"predicted = joined({calls.predict}, {shapes})")
    if (problem.outcome, problem.phase) == ("wrong", "predict"):
        lines.append(
            f"expect_close(joined({calls.predict}, {shapes}), predicted, 'two predictions')"
        )
    return lines


def _reusing(work: Work, calls: Calls) -> list[str]:
    return [
        line
        for rows in counts_to_reuse(work) * ("reuse" in work.checks)
        for line in (
            f"few = joined({calls.predict_first(rows)}, {_shapes(work, rows)})",
            f"expect_close(few, predicted[:{rows}], 'predictions of {rows} rows and of all')",
        )
    ]


def _shapes(work: Work, rows: int) -> list[tuple[int, ...]]:
    return [scoring.expected_shape(work, part.rows) for part in cut(work, "holdout", rows)]


def _agreeing(work: Work, arrays: Arrays) -> list[str]:
    if "agreement" not in work.checks or work.engine == "local":
        return []
    alone = local_calls(work, arrays)
    return [
        *alone.setup,
        *alone.steps,
        f"alone = np.concatenate([*map(on_host, {alone.predict})])",
        "expect_close(predicted, alone, 'Dask and one process')",
    ]


def _weighing(work: Work, calls: Calls) -> list[str]:
    """The checks of memory. That for a second run has to see the first."""
    if not work.checks_memory:
        return []
    lines, places = [f"run = lambda: {calls.whole}"], ["device"] * (work.device == "cuda")
    for place in [*places, "host"] * ("second_run" in work.checks):
        lines += [
            f"first, second = {place}_peaks(run, {calls.each}, runs=2)",
            "assert all(second <= most_for_a_second_run(first)), (first, second)",
        ]
    lines.append("run()  # the first also loads code")
    if "balance" in work.checks:
        shares = [checks.share_of(rank, work) for rank in range(work.devices)]
        lines += [
            f"(peaks,) = {[*places, 'host'][0]}_peaks(run, {calls.each})",
            f"assert all(peaks <= most_for_a_share(np.array({shares}), sum(peaks))), peaks",
        ]
    if "driver" in work.checks:
        lines += [
            "growth = host_peaks(run, here).item()",
            f"assert growth <= {checks.most_for_the_driver(work)}, growth",
        ]
    return lines
