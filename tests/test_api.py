import inspect
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import boostwatch
from boostwatch.cli import app
from driving import SMALL, finish, wait_for_a_result, write_suite
from driving import boostwatch as command

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
BENCH = SMALL | {"name": "a"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_functions_have_the_commands_options_and_defaults_and_the_page_lists_them():
    for registered in app.registered_commands:
        name = registered.callback.__name__
        options, keywords = (
            {key: str(p.default) for key, p in inspect.signature(function).parameters.items()}
            for function in (registered.callback, getattr(boostwatch, name))
        )
        del options["as_json"], keywords["summary"]
        assert options == keywords, name
        row = re.search(rf"^\| `{name}(\(.*)", PAGE, re.MULTILINE)[1]
        assert {"results", *re.findall(r"\w+", row)} == keywords.keys(), name


def test_a_thread_gets_what_json_prints_and_disturbs_nothing(tmp_path, capfd):
    def state():
        return [signal.getsignal(n) for n in signal.valid_signals()], dict(os.environ)

    before = state()
    with ThreadPoolExecutor() as pool:
        done = pool.submit(boostwatch.run, BENCH, results=tmp_path / "kept", samples=1).result()
    reported = boostwatch.report("r.md", results="kept")
    assert (state(), capfd.readouterr().out) == (before, "")
    assert (done.exit_code, done.findings, done.cases[0]["outcome"]) == (0, [], "ok")
    assert (reported.cases, Path("r.md").exists()) == (done.cases, True)
    assert reported.document == command(tmp_path, "report", "--results", "kept", "--json").document


@pytest.mark.parametrize(
    ("name", "keywords", "words"),
    [
        ("run", {"suite": Path("none.toml")}, "No such file"),
        ("run", {"suite": "smoke", "only": "xyz"}, "xyz"),
        ("run", {"samples": -1}, "at least 0"),
        ("run", {"budget": float("nan")}, "at least 1"),
        ("plan", {"suite": BENCH | {"row": 1}}, "Did you mean `rows`"),
        ("plan", {"suite": BENCH | {"rows": object()}}, "cannot hold"),
        ("capacity", {"params": {"device": "cpu"}}, "set by the bench"),
        ("accept", {"reason": " "}, "cannot be empty"),
        ("accept", {"suite": BENCH, "reason": "why"}, "no such regression"),
        ("run", {"suite": BENCH, "summary": True}, "Give a stream"),
        ("run", {"suite": BENCH, "xgboost": 3.5}, "neither text nor a path"),
        ("plan", {"suite": [BENCH]}, "neither text nor a path"),
    ],
)
def test_bad_input_is_raised_and_stores_nothing(tmp_path, name, keywords, words):
    with pytest.raises(boostwatch.BadInputError, match=words):
        getattr(boostwatch, name)(**keywords)
    assert not [*tmp_path.iterdir()]


@pytest.mark.slow
def test_ctrl_c_ends_the_caller_after_the_report(tmp_path):
    write_suite(tmp_path, {"a": {}, "long": {"rounds": 10**7}})
    script = "import boostwatch; boostwatch.run('suite.toml', reports='r.csv'); print('went on')"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-c", script], **pipes)
    wait_for_a_result(tmp_path)
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.code, done.stdout) == (-signal.SIGINT, "")
    assert "train_time" in Path("r.csv").read_text()


@pytest.mark.slow
def test_the_page_s_examples_run():
    scripts = []
    for block in re.findall(r"^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        if named := re.match(r"# (\S+)\n", block):
            Path(named[1]).write_text(block)
        else:
            scripts.append(block)
    printed = subprocess.check_output([sys.executable, "-c", "".join(scripts)], text=True)
    first, loss = printed.splitlines()
    assert (first.split()[1], 0 < float(loss) < 0.69) == ("ok", True)
