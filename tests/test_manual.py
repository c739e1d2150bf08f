"""The manual's commands, suites and links, as a reader would use them."""

import functools
import re
import shutil
import tomllib
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
import typer.main

import manual
from boostwatch.cli import app
from boostwatch.machine import describe_machine
from boostwatch.planning import plan_cases
from boostwatch.spec.cases import label_of
from boostwatch.spec.catalog import downloads_of, read_entry
from boostwatch.spec.datasets import Trips
from boostwatch.spec.suite import load_suite
from driving import boostwatch, write_suite
from injection import inject, wheel_of
from test_compare import LOOSE

COMMANDS = manual.commands()
WHOLE_COMMANDS = {
    c.words: c for c in sorted(COMMANDS, key=lambda c: not c.is_inline) if not c.has_placeholders
}
RELEASE = re.compile(r"3\.\d+\.\d+")
SLOW_MATRIX = """
def _init(self, *arguments, real=QuantileDMatrix.__init__, **options):
    __import__("time").sleep(0.2)
    real(self, *arguments, **options)
QuantileDMatrix.__init__ = _init
"""
READS_RESULTS = ("accept", "publish", "report", "repro")
SHORTER = {"hunt": ["--budget=20"], "capacity": ["--memory=500MiB"]}
MOST_CASES = 2


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """What the manual supposes that its reader has."""
    folder = tmp_path_factory.mktemp("home")
    write_suite(folder, {"wide": {}}, thresholds=LOOSE).rename(folder / "my.toml")
    (folder / "examples").symlink_to(manual.ROOT / "examples")
    for name, code in manual.python_files():
        (folder / name).write_text(code)
    (folder / "sales").mkdir()
    rows = pd.DataFrame({"id": range(200), "value": 1.5, "age": [20, 60] * 100})
    rows = rows.assign(churned=rows["age"] > 40)
    rows.rename(columns={"churned": "y"}).to_csv(folder / "my.csv", index=False)
    rows.to_csv(folder / "sales" / "may.csv", index=False)
    rows.to_parquet(folder / "sales" / "may.parquet")
    rows[:50].to_csv(folder / "june.csv", index=False)
    lines = pd.Series([f"{row % 2} 1:{row % 2} 2:{row}" for row in range(200)])
    lines.to_csv(folder / "train.libsvm.gz", index=False, header=False)
    return folder


def parse(words, is_inline):
    """The subcommand's name and its parameters, of which a mere mention or --help has none."""
    command, words = typer.main.get_command(app), list(words)
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    if words and hasattr(command, "commands"):
        assert words[0].startswith("-") or words[0] == "COMMAND", f"no command {words[0]}"
    is_mention = is_inline and not words and any(param.required for param in command.params)
    if is_mention or {"--help", "--version"} & set(words):
        return command.name, {}
    words = ["1" if word in ("N", "SECONDS") else word for word in words]
    return command.name, command.make_context(command.name, words).params


@functools.cache
def plan(suite, only=()):
    """With the downloads that it needs."""
    # Writing made-up taxi trips takes seconds, and test_incidents.py does that.
    benches = [b for b in load_suite(suite, only).benches if not isinstance(b.source, Trips)]
    cases = plan_cases(benches, describe_machine(), prefer_gpu=False)
    return cases, [download for bench in benches for download in downloads_of(bench.source)]


def cases_of(params):
    suite, only = params.get("suite"), tuple(params.get("only") or ())
    is_real = suite and not any(map(manual.PLACEHOLDER.fullmatch, [suite, *only]))
    return plan(suite, only) if is_real else ([], [])


def test_commands_are_found_in_blocks_sentences_and_scripts():
    found = {(command.page, command.words[:2]) for command in COMMANDS}
    assert found >= {
        ("README.md", ("run",)),
        ("README.md", ("compare", "3.4.1")),
        ("suites.md", ("plan", "SUITE")),
        ("datasets.md", ("data", "fetch")),
        ("nightly.md", ("nightly", "sizes")),
    }


@pytest.mark.parametrize("command", COMMANDS, ids=str)
def test_command_parses_and_plans(command, home, monkeypatch):
    monkeypatch.chdir(home)
    _, params = parse(command.words, command.is_inline)
    assert cases_of(params)[0] or command.has_placeholders or not params.get("suite")


@pytest.mark.parametrize(("page", "text"), list(manual.toml_blocks()), ids=lambda text: text[:30])
def test_toml_is_an_entry_or_plans(page, text, home, tmp_path):
    document, path = tomllib.loads(text), home / f"{tmp_path.name}.toml"
    if "download" in document:
        path.write_text(text)
        assert downloads_of(read_entry(path))
        return
    if "bench" not in document:  # keys of a bench, or other tables of a suite
        name = document.get("known_failure", [{"case": "a"}])[0]["case"]
        dataset = "" if "dataset" in document else 'dataset = "binary"'
        text = f'[[bench]]\nname = "{name}"\n{dataset}\n{text}'
    path.write_text(text)
    assert plan(str(path))[0]


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for token in manual.tokens_of(page):
        link = token.attrGet("href") or token.attrGet("src")
        if link and "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / (name or page.name)
            assert target.exists(), link
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    assert page == manual.PAGES[0] or f"](docs/{page.name})" in manual.PAGES[0].read_text()


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Each release that the manual names is the installed XGBoost, under that version."""
    folder = tmp_path_factory.mktemp("releases")
    for version in {word for c in COMMANDS for word in c.words if RELEASE.fullmatch(word)}:
        wheel_of(folder, version, {})
    settings = folder / "uv.toml"
    settings.write_text(f'no-index = true\nfind-links = ["{folder}"]\ncache-dir = "{folder}/uv"\n')
    return {"UV_CONFIG_FILE": str(settings), "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """`wide` has an open regression in `matrix_time`, and a later run of `smoke` passed."""
    folder = tmp_path_factory.mktemp("history")
    suite = write_suite(folder, {"wide": {}}, thresholds=LOOSE)
    slow = inject(folder / "slow", on_import=SLOW_MATRIX)
    runs = [[suite], [suite, "--xgboost", slow], ["smoke"]]
    assert [boostwatch(folder, "run", *words).code for words in runs] == [0, 1, 0]
    return folder / "results"


def obstacle(name, params):
    """Why a test cannot run it."""
    if not params:
        return "it is only named, or asks for help"
    builds = [params.get(key) or () for key in ("xgboost", "base", "head", "good", "bad")]
    builds = [text for build in builds for text in ([build] if isinstance(build, str) else build)]
    cases, downloads = cases_of(params)
    if not all(RELEASE.fullmatch(build) or build in ("xgboost", "installed") for build in builds):
        return "it names a build of the reader's, or needs a package index"
    if params.get("scheduler") or any(planned.case.work.engine == "ray" for planned in cases):
        return "it needs the reader's cluster, or Ray"
    if name == "fetch" or (downloads and name != "plan"):
        return "it downloads a dataset"
    if cases and name != "plan" and not any(map(is_runnable, cases)):
        return "it needs a GPU"
    return None


def is_runnable(planned):
    return planned.case.work.device == "cpu" and not planned.skip


@pytest.mark.slow
@pytest.mark.parametrize("command", WHOLE_COMMANDS.values(), ids=str)
def test_command_runs(command, home, releases, tmp_path, monkeypatch, request):
    """A large suite is cut to its smallest case, and a search is kept short."""
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home", symlinks=True))
    words = [word.lstrip("/") for word in command.words]  # nothing is written outside the folder
    name, params = parse(words, command.is_inline)
    if why := obstacle(name, params):
        pytest.skip(why)
    if name in READS_RESULTS and not Path(params["results"]).exists():
        shutil.copytree(request.getfixturevalue("history"), params["results"])
    if len(cases := cases_of(params)[0]) > MOST_CASES and name != "plan":
        smallest = min(filter(is_runnable, cases), key=lambda planned: planned.need.host).case
        axes = {key: value for key, value in smallest.axes.items() if key != "scaled"}
        words = [word for last, word in pairwise(["", *words]) if "--only" not in (last, word)]
        words += ["--only", label_of(smallest.name, axes)]
    done = boostwatch(Path.cwd(), *words, *SHORTER.get(name, []), env=releases)
    assert done.code in ((0, 1) if name == "hunt" else (0,)), done.stdout + done.stderr
