"""Each form of BUILD, with uv kept to a folder of wheels that the tests make."""

import importlib.metadata
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from boostwatch.builds.between import builds_between
from boostwatch.builds.git import export, find_commit
from boostwatch.builds.installing import install
from boostwatch.builds.specs import parse_build
from boostwatch.errors import BadInputError
from driving import boostwatch, run, write_suite
from injection import layer_code, make_wheel
from test_compare import LOOSE, git

VERSIONS = ["9.0.0", "9.1.0", "9.1.1", "9.2.0", "9.10.0"]


def layer(version):
    """From 9.1.1 it cannot train."""
    return layer_code(version) + ("train = None\n" if version in VERSIONS[2:] else "")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version in VERSIONS:
        make_wheel(folder, "xgboost", version, {"xgboost/__init__.py": layer(version)}, ["absent"])
    settings = folder / "uv.toml"
    settings.write_text(f'no-index = true\nfind-links = ["{folder}"]\ncache-dir = "{folder}/uv"\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_CONFIG_FILE", str(settings))
        yield folder


@pytest.mark.slow
def test_release_requirement_and_wheel_are_installed_once_and_apart(tmp_path, wheels):
    builds = ["9.0.0", "xgboost < 9.1.1", wheels / "xgboost-9.1.0-py3-none-any.whl"]
    arguments = [word for build in builds for word in ("--xgboost", build)]
    done = run(tmp_path, {"a": {}}, *arguments, thresholds=LOOSE)
    recorded = [run["build"] for run in done.document["runs"]]
    assert (done.code, [build["version"] for build in recorded]) == (0, ["9.0.0", "9.1.0", "9.1.0"])
    assert recorded[0]["packages"] == recorded[2]["packages"]
    assert recorded[1]["fingerprint"] == recorded[2]["fingerprint"] != recorded[0]["fingerprint"]
    assert not importlib.metadata.version("xgboost").startswith("9.")
    install(parse_build("9.0.0"), (), pytest.fail)


def test_wheel_that_was_overwritten_is_installed_anew(tmp_path):
    for content in ("first", "second"):
        wheel = make_wheel(tmp_path, "xgboost", "1.0", {"xgboost/__init__.py": content})
        (folder,) = install(parse_build(str(wheel)), (), print).paths
        assert (folder / "xgboost" / "__init__.py").read_text() == content


def test_pin_changes_only_what_it_must(tmp_path, wheels):
    from boostwatch.builds.installing import WORKER_NEEDS

    for name in WORKER_NEEDS:
        requires = ["pinned-with-numba==2"] * (name == "numba")
        make_wheel(wheels, name, importlib.metadata.version(name), {}, requires)
        make_wheel(wheels, name, "999", {})
    make_wheel(wheels, "pinned-with-numba", "2", {})
    make_wheel(wheels, "pandas", "0.1", {"pandas.py": ""})
    paths = install(parse_build("xgboost==9.0.0 pandas==0.1"), (), print).paths
    laid_over = {path.name.partition("-")[0] for p in paths for path in p.glob("*.dist-info")}
    assert laid_over == {"xgboost", "pandas", "pinned_with_numba"}


def test_interpreter_brings_its_own_xgboost(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "venv"}))
    (site / "xgboost").mkdir()
    (site / "xgboost" / "__init__.py").write_text(layer("9.0.0"))
    (site / "others.pth").write_text("\n".join(filter(os.path.isdir, sys.path)))
    suite = write_suite(tmp_path, {"a": {}})
    arguments = ["run", suite, "--xgboost", "venv/bin/python", "--json"]
    done = boostwatch(tmp_path, *arguments)
    assert (done.code, done.document["runs"][0]["build"]["version"]) == (0, "9.0.0")


def test_commit_is_built_once_with_its_submodules(tmp_path):
    inner, outer = tmp_path / "inner", tmp_path / "outer"
    project = outer / "python-package"
    for folder in (inner, project):
        folder.mkdir(parents=True)
    wheel = make_wheel(inner, "xgboost", "9.0.0", {"xgboost/__init__.py": layer("9.0.0")})
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    (project / "backend.py").write_text(
        "import shutil\ndef build_wheel(folder, *_, **__):\n"
        f"    shutil.copy('../inner/{wheel.name}', folder)\n    return {wheel.name!r}\n"
    )
    for folder in (inner, outer):
        git(folder, "init")
        if folder == outer:
            git(outer, "submodule", "add", inner)
        git(folder, "add", "--all")
        git(folder, "commit", "-m", "first")
    (project / "backend.py").write_text("not committed")
    done = run(tmp_path, {"a": {}}, "--xgboost", "outer@HEAD")
    assert (done.code, done.document["runs"][0]["build"]["version"]) == (0, "9.0.0")
    install(parse_build(f"{outer}@HEAD"), (), pytest.fail)

    subprocess.run(["git", "clone", "-q", outer, tmp_path / "bare"], check=True)
    with pytest.raises(Exception, match="git submodule update"):
        export(find_commit(tmp_path / "bare", "HEAD"), tmp_path / "out")


def test_builds_between_are_in_version_order(wheels):
    between = builds_between(parse_build("9.0.0"), parse_build("9.10.0"))
    assert [build.text for build in between] == VERSIONS[1:-1]
    ends = (parse_build(str(wheels / f"xgboost-{v}-py3-none-any.whl")) for v in ("9.1.0", "9.10.0"))
    assert [build.pins[0].version for build in builds_between(*ends)] == VERSIONS[2:-1]


@pytest.mark.slow
def test_bisect_names_the_first_bad_release(tmp_path, wheels):
    suite = write_suite(tmp_path, {"a": {}})
    done = boostwatch(tmp_path, "bisect", "9.0.0", "9.10.0", "--suite", suite, "--json")
    assert (done.code, done.document["first_bad"]) == (1, "9.1.1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mybuild", "Cannot find the BUILD"),
        ("./missing/folder", "Cannot find the BUILD"),
        ("xgboost-1.0-py3-none-any.whl", "Cannot find the BUILD"),
        ("", "Cannot find the BUILD"),
        ("--index-url=x", "Cannot find the BUILD"),
        ("3.2.0 xgboost-cpu==3.2.0", "twice"),
        ("8.8.8", "8.8.8"),
        ("/@HEAD", "has no commit"),
    ],
)
def test_bad_build_is_bad_input(wheels, text, message):
    with pytest.raises(BadInputError, match=message):
        install(parse_build(text), (), print)


def test_url_s_credentials_are_not_recorded():
    spec = parse_build(
        "https://me:secret@127.0.0.1/xgboost-3.0.0%2Bab-py3-none-any.whl?token=secret"
    )
    assert "secret" not in spec.text + spec.origin
    assert (spec.pins[0].version, "secret" in spec.pins[0].text) == ("3.0.0+ab", True)
