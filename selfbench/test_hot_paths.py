"""pytest-benchmark benchmarks of the harness's own hot paths: nox -s selfbench"""

import itertools
import time

import pytest

from boostwatch.data.backend import backend_for
from boostwatch.data.downloads import find
from boostwatch.data.sources import describe
from boostwatch.data.synthetic import Synthetic
from boostwatch.matches import Match
from boostwatch.planning import plan_cases
from boostwatch.spec.datasets import FileSource, Recipe
from boostwatch.spec.findings import Bout
from history import MACHINE, Nights, next_night, nightly_suite, publishing, write_history
from reading import sample_text


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """Starts with one, and gives another whenever it is called."""
    numbers = itertools.count()

    def empty():
        monkeypatch.setenv("BOOSTWATCH_CACHE", str(tmp_path / f"cache-{next(numbers)}"))

    empty()
    return empty


@pytest.fixture(scope="module", params=[(5, 20), (100, 100)], ids="{0[0]}x{0[1]}".format)
def history(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("history") / "results"
    write_history(folder, *request.param)
    time.sleep(2)  # the cache does not trust the date of a file that is newer
    return folder, *request.param


@pytest.mark.parametrize(("rows", "cols"), [(20_000, 20), (1_000_000, 50)])
def test_synthesis(benchmark, rows, cols):
    def make():
        return Synthetic(Recipe("binary"), cols, 0, backend_for("numpy")).rows("train", 0, rows)

    made = benchmark.pedantic(make, rounds=10, warmup_rounds=1)
    assert made.values.shape == (rows, cols)


@pytest.mark.parametrize("rows", [20_000, 200_000])
def test_reading_a_csv(benchmark, tmp_path, empty_cache, rows):
    text, path = sample_text("higgs"), tmp_path / "rows.csv"
    path.write_bytes(text * (rows // text.count(b"\n")))

    def convert():
        return describe("rows", FileSource(str(path), 0, header=False), find)

    dataset = benchmark.pedantic(convert, setup=empty_cache, rounds=5, warmup_rounds=1)
    assert dataset.rows + dataset.holdout_rows == rows


@pytest.mark.parametrize("cases", [20, 2000])
def test_planning(benchmark, cases):
    assert len(benchmark(lambda: plan_cases(nightly_suite(cases).benches, MACHINE))) == cases


@pytest.mark.parametrize("count", [4, 64])
def test_judging_bouts(benchmark, count):
    nights = Nights(1, 1)
    (planned,) = plan_cases(nights.suite.benches, MACHINE)
    records = [next(nights.records(night)) for night in range(1, 2 * count + 1)]
    bouts = list(map(Bout, records[::2], records[1::2]))

    def judge():
        match = Match.of(planned)
        for bout in bouts:
            match.add(bout, 500)
        match.look(500, match.evidence)
        return match.verdicts

    assert benchmark(judge)["device_peak"].verdict == "unchanged"


@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_gate(benchmark, history, empty_cache, cache):
    setup = empty_cache if cache == "cold" else None
    result = benchmark.pedantic(next_night(*history), setup=setup, rounds=5, warmup_rounds=1)
    assert result.notes[0].startswith("Held against their history")


@pytest.mark.parametrize(("nights", "cases"), [(3, 20), (30, 60)])
def test_publishing(benchmark, tmp_path, nights, cases):
    write_history(tmp_path / "results", nights, cases)
    published = benchmark.pedantic(publishing(tmp_path / "results", nights, cases))
    assert len(published.builds) == nights
