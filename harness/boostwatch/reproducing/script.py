"""Writes the script for a finding."""

import re
import sys
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from boostwatch.reproducing.arrays import Arrays, arrays_of
from boostwatch.reproducing.calls import (
    Calls,
    cluster_calls,
    containing,
    local_calls,
    workload_calls,
)
from boostwatch.reproducing.excerpts import Excerpts
from boostwatch.spec.cases import DEVICE_INPUTS, Work
from boostwatch.spec.findings import OUTCOME, Exhibit
from boostwatch.spec.invariants import INVARIANTS
from boostwatch.spec.records import Build
from boostwatch.units import printable
from boostwatch.worker import arguments

_MODULES = [
    "reproducing.pieces",
    "data.forms",
    "invariants.setup",
    "invariants.ways",
    "worker.scoring",
]
_OWN_IMPORTS = ("cupy", "faulthandler", "resource", "scipy.sparse", "tempfile")
_HANG_SECONDS = 30


class Script(NamedTuple):
    text: str
    saved: dict[str, Any]
    """For the data file, if it has one."""


def script_for(exhibit: Exhibit, builds: Sequence[Build]) -> Script:
    work, metric, problem = exhibit.head.case.work, exhibit.finding.metric, exhibit.head.problem
    modules, saved, helpers = list(_MODULES), {}, []
    body = ["print('XGBoost', xgb.__version__)"]
    if problem and problem.outcome == "hang":
        seconds = max((exhibit.head.limits or (0,))[0], _HANG_SECONDS)
        body.append(f"faulthandler.dump_traceback_later({seconds:g}, exit=True)")
    modules += ["worker.workloads"] * bool(work.workload)
    if work.probe:
        body += _probing(work)
    else:
        arrays = arrays_of(work)
        saved, helpers = arrays.saved, [containing(work, arrays)]
        body += [*arrays.lines, *_parameters(work, builds)]
        # A failure before training is in the case's ordinary pass, which comes first.
        if work.invariant and metric == OUTCOME and problem and problem.phase == "train":
            modules.insert(0, f"invariants.{INVARIANTS[work.invariant].module}")
            body += _holding(work, arrays)
        else:
            body += _passing(work, metric, arrays)
    main = "def main():\n" + textwrap.indent("\n".join(body), "    ")
    excerpts = Excerpts(work.params["objective"])
    excerpts.imports |= {f"import {name}" for name in _OWN_IMPORTS if f"{name}." in main}
    copied = excerpts.take_for("\n".join([*helpers, main]), [f"boostwatch.{m}" for m in modules])
    remark = textwrap.fill(printable(exhibit.finding.reason), 98, max_lines=6)
    blocks = [
        textwrap.indent(remark, "# ") + "\n\n" + _sorted_imports(excerpts.imports),
        *copied,
        *helpers,
        main,
        "if __name__ == '__main__':\n    main()\n",
    ]
    return Script("\n\n\n".join(blocks), saved)


def _sorted_imports(lines: set[str]) -> str:
    def is_standard(line: str) -> bool:
        return re.split(r"[ .]", line)[1] in sys.stdlib_module_names

    ordered = sorted(lines, key=lambda line: (line.startswith("from"), line))
    groups = ([line for line in ordered if is_standard(line) == kind] for kind in (True, False))
    return "\n\n".join("\n".join(group) for group in groups if group)


def _parameters(work: Work, builds: Sequence[Build]) -> list[str]:
    lines = [f"params = {arguments.training_params(work, (2, 0))}"]
    if any(build.fingerprint and build.release < (2, 0) for build in builds):
        older = arguments.training_params(work, (1, 7))
        lines += ["if xgb.__version__.startswith('1.'):", f"    params = {older}"]
    return lines


def _probing(work: Work) -> list[str]:
    shape, kind = (work.rows, work.cols), "DMatrix" if work.matrix == "plain" else "QuantileDMatrix"
    features = f"np.broadcast_to(np.int8(1), {shape})"
    if work.probe == "sparse":
        rows, last = work.rows, work.cols - 1
        cells = f"np.ones({rows}), np.full({rows}, {last}), np.arange({rows + 1})"
        features = f"scipy.sparse.csr_matrix(({cells}), {shape})"
    return [
        "resource.setrlimit(resource.RLIMIT_AS, (host_bytes('VmSize') + 2**31,) * 2)",
        f"features = {features}",
        "try:",
        f"    matrix = xgb.{kind}(features)",
        "except (ValueError, MemoryError, OverflowError) as refusal:",
        "    return print('refused:', refusal)",
        f"assert (matrix.num_row(), matrix.num_col()) == {shape}, matrix.num_col()",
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


def _passing(work: Work, metric: str, arrays: Arrays) -> list[str]:
    # A script sees only its own process's memory, so that is shown without a cluster.
    is_spread = work.engine != "local" and metric.endswith((OUTCOME, "_time", "loss"))
    calls_of = workload_calls if work.workload else cluster_calls if is_spread else local_calls
    calls = calls_of(work, arrays)
    steps = [f"matrix = {calls.matrix}", f"model = {calls.train}"]
    using = calls.predict
    if work.predict:
        rows = "contain(fresh[:1])" if work.predict.endswith("_rows") else "parts[0]"
        calls.setup.append(f"used = {rows}, {arguments.plain_options(work, arrays.columns)}")
        using = f"{work.predict}(model, *used)"
    if metric == OUTCOME and work.workload:
        # A worker calls it several times, and a fault may need that.
        again = ["for _ in range(3):", f"    model = {calls.train}", f"    model and {using}"]
        return [*calls.setup, *again]
    if metric == OUTCOME:
        return [
            *calls.setup,
            *steps,
            *[using] * bool(work.predict),
            *_checking(work, calls, arrays),
        ]
    if metric == "loss":
        predicted = (
            f"predicted = np.concatenate([on_host(p) for p in {calls.predict}]).astype(float)"
        )
        weight = "fresh_weight" if "weight" in arrays.names else "None"
        loss = f"_loss(params, fresh_y.astype(float), predicted, {weight})"
        if work.params["objective"].startswith("rank:"):
            loss = "1 - _ndcg(fresh_y, predicted, fresh_qid)"
        return [*calls.setup, *steps, predicted, f"print('loss:', {loss})"]
    phase = metric.partition("_")[0]
    place = "host" if "host" in metric or work.device == "cpu" else "device"
    whole = f"(lambda matrix: {calls.train})({calls.matrix})"
    call = {"matrix": calls.matrix, "train": calls.train, "predict": using}.get(phase, whole)
    before = steps[: {"train": 1, "predict": 2}.get(phase, 0)]
    if metric.endswith("_time"):
        figure = f"fastest(lambda: {call}{', wait_for_gpu' * (work.device == 'cuda')})"
    elif metric.endswith("_leak"):
        figure = f"kept_by_each(lambda: {call}, {place}_bytes, {100 if before else 20})"
    else:
        figure = f"{place}_peak(lambda: {call})"
    return [*calls.setup, *before, f"print({metric + ':'!r}, {figure})"]


def _checking(work: Work, calls: Calls, arrays: Arrays) -> list[str]:
    lines = [
        f"assert model.num_boosted_rounds() == {work.rounds}, 'rounds are missing'",
        f"outputs = [on_host(output) for output in {calls.predict}]",
        "shapes = [output.shape for output in outputs]",
        f"assert [shape[0] for shape in shapes] == {calls.sizes}, shapes",
        "assert len({shape[1:] for shape in shapes}) == 1, shapes",
        "assert all(np.isfinite(output).all() for output in outputs), 'some are not finite'",
    ]
    if work.device == "cuda":
        lines.append("""assert '"device":"cpu"' not in model.save_config(), 'it used the CPU'""")
    if "agreement" in work.checks and work.engine != "local":
        alone = local_calls(work, arrays)
        lines += [*alone.setup, f"matrix = {alone.matrix}", f"model = {alone.train}"]
        wanted = f"np.concatenate([on_host(output) for output in {alone.predict}])"
        lines.append(f"expect_close(np.concatenate(outputs), {wanted}, 'Dask and one process')")
    return lines
