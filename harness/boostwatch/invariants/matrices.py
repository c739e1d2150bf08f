"""A matrix holds what it was given, whatever the container and the kind."""

import tempfile
from dataclasses import replace
from typing import Any

import numpy as np
import xgboost as xgb

from boostwatch.invariants.setup import Array, Batches, Setup, expect, expect_close, expect_refusal


def container_matches_array(s: Setup) -> None:
    matrix = s.matrix()
    found, wanted = matrix.num_nonmissing(), np.count_nonzero(~np.isnan(s.x))
    expect(found == wanted, f"the matrix has {found} values, not {wanted}")
    model = s.train(matrix)
    array = s.as_arrays()
    reference = array.margins(array.train())
    expect_close(s.margins(model), reference, "models from this container and from an array")


def matrix_returns_its_values(s: Setup) -> None:
    held = s.plain(s.x).get_data().tocoo()
    values = np.full_like(s.x, np.nan)
    values[held.row, held.col] = held.data
    expect_close(values, s.x, "the values in the matrix and those given", 0)


def input_is_left_alone(s: Setup) -> None:
    features, labels = s.contain(s.x.copy()), s.y.copy()
    model = replace(s, contain=lambda _: features, y=labels).train()
    expect_close(labels, s.y, "the labels after training and before", 0)
    found = model.predict(xgb.DMatrix(features, **s.options), output_margin=True)
    expect_close(found, s.margins(model, s.x), "predictions of used input and of a fresh copy")


def labels_take_any_form(s: Setup) -> None:
    import pandas as pd

    whole = (s.y > np.median(s.y)).astype("int64")
    series = pd.Series(whole, index=np.arange(len(whole))[::-1])
    forms = {kind: whole.astype(kind) for kind in ("bool", "int8", "uint64", "float16", "float64")}
    forms |= {"a list": whole.tolist(), "a column": whole[:, None], "a Series": series}
    forms |= {"a DataFrame": series.to_frame(), "a strided array": whole.repeat(2)[::2]}
    forms |= {f"a Series of {kind}": series.astype(kind) for kind in ("Int32", "boolean")}
    for name, form in forms.items():
        matrix = s.matrix(label=form, weight=form, base_margin=form)
        for field in ("label", "weight", "base_margin"):
            found = matrix.get_float_info(field)
            expect_close(found, whole, f"the {field} from {name} and that given", 0)


def matrix_kinds_agree(s: Setup) -> None:
    wanted = s.margins(s.train(s.plain(s.x, label=s.y, **s.fields)))
    whole = xgb.QuantileDMatrix(s.contain(s.x), s.y, **s.fields, **s.options, **s.bins())
    streamed = xgb.QuantileDMatrix(_batches(s), nthread=1, **s.categorical(), **s.bins())
    for name, matrix in [("a whole", whole), ("a streamed", streamed)]:
        found = s.margins(s.train(matrix))
        expect_close(found, wanted, f"models from {name} QuantileDMatrix and from a DMatrix")


def external_matrices_agree(s: Setup) -> None:
    wanted = s.margins(s.train())
    with tempfile.TemporaryDirectory() as folder:
        batches = _batches(s, cache_prefix=f"{folder}/pages")
        matrix = xgb.ExtMemQuantileDMatrix(batches, nthread=1, **s.categorical(), **s.bins())
        found = s.margins(s.train(matrix))
        del matrix  # it removes its pages
    expect_close(found, wanted, "models from external memory and from a matrix in memory")


def paged_matrix_agrees(s: Setup) -> None:
    wanted = s.margins(s.train(s.plain(s.x, label=s.y, **s.fields)), s.x)
    with tempfile.TemporaryDirectory() as folder:
        matrix = xgb.DMatrix(_batches(s, cache_prefix=f"{folder}/pages"), **s.categorical())
        found = s.train(matrix).predict(matrix, output_margin=True)
        del matrix
    expect_close(found, wanted, "models from a DMatrix in pages and from one in memory", 1e-3)


def reference_gives_its_bins(s: Setup) -> None:
    matrix = xgb.QuantileDMatrix(s.contain(s.x), s.y, **s.fields, **s.options, **s.bins())
    model = s.train(matrix)
    binned = xgb.QuantileDMatrix(s.contain(s.x[::2]), ref=matrix, **s.options, **s.bins())
    found, wanted = model.predict(binned, output_margin=True), s.margins(model, s.x[::2])
    expect_close(found, wanted, "margins from a QuantileDMatrix with a ref and from the rows")


def binned_matrices_explain_alike(s: Setup) -> None:
    options = {"nthread": 1} | s.categorical() | s.bins()
    with tempfile.TemporaryDirectory() as folder:
        for kind, more in [
            (xgb.QuantileDMatrix, {}),
            (xgb.ExtMemQuantileDMatrix, {"cache_prefix": f"{folder}/pages"}),
        ]:
            matrix = kind(_batches(s, **more), **options)
            model = s.train(matrix, 2, max_depth=3)
            found, wanted = (model.predict(m, pred_contribs=True) for m in (matrix, s.plain(s.x)))
            del matrix
            expect_close(found, wanted, f"SHAP values of a {kind.__name__} and a DMatrix", 1e-3)


def _batches(s: Setup, **options: Any) -> Batches:
    """Three uneven ones, cut between queries."""
    edges = np.array([0, len(s.y) // 7, len(s.y) // 2])
    if "qid" in s.fields:
        edges = np.searchsorted(s.fields["qid"], s.fields["qid"][edges])
    batches = [
        {"data": s.contain(s.x[rows]), "label": s.beside(s.y[rows])}
        | {name: s.beside(values[rows]) for name, values in s.fields.items()}
        | {name: s.options[name] for name in s.options.keys() & {"feature_types"}}
        for rows in np.split(np.arange(len(s.y)), np.unique(edges)[1:])
    ]
    return Batches(batches, **options)


def cuts_are_quantiles(s: Setup) -> None:
    matrix = xgb.QuantileDMatrix(s.contain(s.x), s.y, max_bin=16, **s.options)
    starts, cuts = matrix.get_quantile_cut()
    for number, column in enumerate(s.x.T):
        own, values = cuts[starts[number] : starts[number + 1]], column[~np.isnan(column)]
        expect(len(own) <= 17 and all(np.diff(own) > 0), f"column {number} has the cuts {own}")
        fullest = np.bincount(np.searchsorted(own, values, "right")).max() / len(values)
        expect(fullest < 2 / 16, f"one of 16 bins of column {number} has {fullest:.0%} of it")


def text_file_matches_array(s: Setup) -> None:
    with tempfile.NamedTemporaryFile("w") as file:
        for label, row in zip(s.y, s.x, strict=True):
            cells = (f"{at}:{value:.9g}" for at, value in enumerate(row) if not np.isnan(value))
            print(f"{label:.9g}", *cells, file=file, flush=True)
        matrix = xgb.DMatrix(f"{file.name}?format=libsvm")
    expect_close(matrix.get_label(), s.y, "the labels from a LIBSVM file and those written")
    found = matrix.get_data().data
    expect_close(found, s.x[~np.isnan(s.x)], "the values from a LIBSVM file and those written")


def bad_data_is_refused(s: Setup) -> None:
    def spoilt(values: Array, by: float) -> Array:
        values = values.copy()
        values.flat[values.size // 2] = by
        return values

    faults = {
        "an infinite feature": {"x": spoilt(s.x, np.inf)},
        "a label that is NaN": {"label": spoilt(s.y, np.nan)},
        "an infinite label": {"label": spoilt(s.y, np.inf)},
        "one label too few": {"label": s.y[1:]},
        "a negative weight": {"weight": spoilt(np.ones_like(s.y), -1)},
        "one weight too few": {"weight": np.ones_like(s.y[1:])},
    }
    for fault, fields in faults.items():
        expect_refusal(lambda fields=fields: s.train(s.matrix(**fields)), fault)  # type: ignore[misc]


def labels_out_of_range_are_refused(s: Setup) -> None:
    for objective, label, more in [
        ("binary:logistic", 2, {}),
        ("reg:logistic", -1, {}),
        ("count:poisson", -1, {}),
        ("reg:gamma", -1, {}),
        ("reg:tweedie", -1, {}),
        ("multi:softprob", 3, {"num_class": 3}),
    ]:
        matrix = s.matrix(label=np.r_[np.ones(len(s.y) - 1), label])
        params = s.params | {"objective": objective} | more
        call = lambda params=params, matrix=matrix: xgb.train(params, matrix, 1)  # noqa: E731
        expect_refusal(call, f"the label {label} for {objective}")
