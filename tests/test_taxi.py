"""The taxi pipeline: its layouts, its cleaning, and whole cases on Dask."""

import gzip
import importlib.util

import numpy as np
import pandas as pd
import pytest

from boostwatch.data.sources import describe, source_of
from boostwatch.data.taxi import surveying
from boostwatch.errors import BadInputError
from boostwatch.spec.datasets import Trips
from driving import SAMPLES, run
from loaded import dataset_of, needs_samples
from test_suite import plan

RAPIDS = [
    pytest.mark.gpu,
    pytest.mark.skipif(not importlib.util.find_spec("dask_cudf"), reason="needs RAPIDS"),
]
FRAMES = ["pandas", pytest.param("cudf", marks=RAPIDS)]
TIMES = "{0}pickup_datetime,{0}dropoff_datetime,passenger_count,trip_distance"
PLACES = "pickup_longitude,pickup_latitude,RateCodeID,dropoff_longitude,dropoff_latitude"
ZONES = "RatecodeID,PULocationID,DOLocationID"
OLD = "Trip_Pickup_DateTime,Trip_Dropoff_DateTime,Passenger_Count,Trip_Distance,Start_Lon,Start_Lat"
# The header, what follows it, and how a row goes on after its distance.
LAYOUTS = {
    "2009": (f"{OLD},Rate_Code,End_Lon,End_Lat,Fare_Amt", "\n\r\n", "-74,40.7,1,-74,40.8,{}"),
    "2014": (
        f"{TIMES.format('')},{PLACES},fare_amount".replace(",", ", "),
        "\n\r\n",
        "-74,40.7,1,-74,40.8,{}",
    ),
    "2016": (f"{TIMES.format('tpep_')},{ZONES},fare_amount,total_amount", "\r\n", "1,7,9,{},99,,"),
}


def write_trips(path, layout, more=()):
    header, gap, rest = LAYOUTS[layout]
    starts = [f"2016-07-10 06:{n:02}:00,2016-07-10 07:{n:02}:30,2,.5," for n in range(50)]
    rows = [start + rest.format(n + 1) for n, start in enumerate(starts)]
    text = (header + gap + "".join(f"{row}\r\n" for row in [*rows, *more])).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def trips_of(dataset, split, start=0, stop=None, frames="pandas"):
    size = dataset.rows if split == "train" else dataset.holdout_rows
    rows = source_of(dataset, dataset.cols, 0, frames).rows(
        split, start, size if stop is None else stop
    )
    trips = rows.values.assign(fare=rows.labels)
    return trips if frames == "pandas" else trips.to_pandas()


def all_trips(path, frames="pandas"):
    dataset = dataset_of(path, format="taxi")
    parts = [trips_of(dataset, split, frames=frames) for split in ("train", "holdout")]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(surveying, "PIECE_BYTES", 50_000)


@pytest.mark.parametrize("frames", FRAMES)
@pytest.mark.parametrize("name", ["2009.csv", "2014.csv", "2016.csv", "2016.csv.gz"])
def test_each_layout_gives_the_same_features(tmp_path, name, frames):
    trips = all_trips(write_trips(tmp_path / name, name[:4]), frames)
    assert sorted(trips.pop("fare")) == [*range(1, 51)]
    places = {"pickup_lon": -74, "pickup_lat": 40.7, "dropoff_lon": -74, "dropoff_lat": 40.8}
    where = (
        {"pickup_zone": 7, "dropoff_zone": 9}
        if "2016" in name
        else places | {"straight_miles": 6.9}
    )
    when = {"seconds": 3630, "hour": 6, "weekday": 6, "day": 10, "month": 7, "is_weekend": True}
    expected = {"miles": 0.5, "passengers": 2, "rate_code": 1} | where | when
    assert trips.drop_duplicates().dropna(axis=1).to_dict("records") == [pytest.approx(expected)]
    assert trips["is_weekend"].dtype == bool


@pytest.mark.parametrize("frames", FRAMES)
def test_cleaning_drops_the_implausible_and_keeps_the_unknown(tmp_path, frames):
    good = "2016-07-11 06:00:00,2016-07-11 06:10:00,2,.5,-74,40.7,1,-74,40.8,77"
    spoiled = [("77", "-7"), ("77", ""), (".5", "0"), ("06:10", "05:10"), (",2,", ",9,")]
    spoiled += [("-74,40.7", "0,0"), ("2016-07-11 06:00:00", "")]
    more = [good.replace(*change) for change in [*spoiled, (",2,", ",,")]]
    trips = all_trips(write_trips(tmp_path / "trips.csv", "2009", more), frames)
    (kept,) = trips[trips["day"] != 10].to_dict("records")
    assert (len(trips), np.isnan(kept["passengers"]), kept["is_weekend"]) == (51, True, False)


@pytest.mark.parametrize("frames", FRAMES)
def test_ranges_tile_and_no_copy_of_a_training_trip_is_held_out(frames):
    dataset = describe("trips", Trips(2000), None)
    train, holdout = (trips_of(dataset, split) for split in ("train", "holdout"))
    assert (1900 < len(train) + len(holdout) < 2000, 340 < len(holdout) < 440) == (True, True)
    assert train.merge(holdout).empty
    tiled = pd.concat([train] * 4, ignore_index=True)
    for start, stop in [(0, 0), (300, 1200), (1500, 1700), (100, 5000)]:
        part = trips_of(dataset, "train", start, stop, frames)
        pd.testing.assert_frame_equal(part, tiled[start:stop].reset_index(drop=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("Fare_Amt", "Cost"), "needs one column named fare_amount or fare_amt"),
        ((",", ";"), "no yellow taxi file"),
        (("40.8,1\r", "40.8,1,5\r"), "first row has 11 fields for 10 names"),
        (("40.8,9\r", "40.8,nine\r"), "nine"),
        (("0\r\n", "0,\r\n"), "5 of 50 rows from byte"),
        ((",.5,", ",0,"), "cleaning leaves 0 trips"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, change, message):
    path = write_trips(tmp_path / "trips.csv", "2009")
    path.write_bytes(path.read_bytes().replace(*(text.encode() for text in change)))
    with pytest.raises(BadInputError, match=message):
        dataset_of(path, format="taxi")


@pytest.mark.parametrize("frames", FRAMES)
def test_parquet_as_pandas_saves_it(tmp_path, frames):
    path = write_trips(tmp_path / "trips.csv", "2009")
    raw = pd.read_csv(path, parse_dates=[0, 1])
    for name in raw.columns[:2]:
        raw[name] = raw[name].dt.tz_localize("UTC")
    raw.set_index(raw.columns[0]).to_parquet(saved := tmp_path / "trips.parquet")
    pd.testing.assert_frame_equal(all_trips(saved, frames), all_trips(path))


def test_it_needs_dask_frames(tmp_path):
    work = plan(tmp_path, dataset={"trips": 500})[0].case.work
    assert (work.engine, work.input) == ("dask", "pandas")
    with pytest.raises(BadInputError, match="whole Dask data frames"):
        plan(tmp_path, dataset={"trips": 500}, input="numpy")


@needs_samples
@pytest.mark.parametrize("frames", FRAMES)
def test_every_public_layout(frames):
    expected = {}
    for path in SAMPLES.rglob("yellow*"):
        if path.suffix == ".csv":
            header, *lines = [line.split(",") for line in path.read_text().splitlines() if line]
            raw = pd.DataFrame([line[: len(header)] for line in lines], columns=header)
        else:
            raw = pd.read_parquet(path)
        raw = raw.rename(columns=lambda name: name.strip().lower().replace("_amt", "_amount"))
        columns = {"fare": raw["fare_amount"], "miles": raw["trip_distance"]}
        pickup = pd.to_datetime(raw.iloc[:, 1]).dt
        own = pd.DataFrame(columns).astype(np.float32).assign(hour=pickup.hour, day=pickup.day)
        expected[path] = set(own.query("fare > 0 and miles > 0").itertuples(index=False))
    trips = all_trips(SAMPLES / "**" / "yellow*", frames)[["fare", "miles", "hour", "day"]]
    read = set(trips.itertuples(index=False))
    assert read <= set().union(*expected.values())
    assert [name for name, own in expected.items() if len(own & read) < 0.9 * len(own)] == []


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=RAPIDS)])
@pytest.mark.slow
def test_a_case_measures_etl_and_learns_the_fare(tmp_path, device):
    bench = {"dataset": {"trips": 5000}, "rows": 20_000, "cols": None, "holdout_rows": None}
    bench |= {"devices": 2 if device == "cpu" else 1, "partitions": 3, "rounds": 20}
    done = run(tmp_path, {"a": bench}, device=device)
    metrics = done.cases["a"]["metrics"]
    assert (done.code, done.value("a", "rmse") < 2.5, done.value("a", "r2") > 0.9) == (
        0,
        True,
        True,
    )
    assert (len(metrics["etl_time"]["samples"]), "data_time" in metrics) == (2, False)
    assert done.value("a", f"etl_{'device' if device == 'cuda' else 'host'}_peak") > 20_000 * 4
