import pytest

from driving import boostwatch, run, write_suite

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def test_help_loads_nothing_heavy(tmp_path):
    done = boostwatch(tmp_path, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.code, "doctor" in done.stdout, "typer" in imported) == (0, True, True)
    assert not imported & {"numpy", "msgspec", "psutil", "rich.console"}


def test_plain_output_fits_80_columns_and_keeps_names_as_text(tmp_path):
    names = ["[bold]a[/bold]", "::error::b", "##[error]c", "long-" * 20]
    suite = write_suite(
        tmp_path, {name: {"params": {"max_depth": [2]}} for name in names}, device=None
    )
    done = boostwatch(
        tmp_path, "run", suite, env=NO_GPU | {"CI": "true", "FORCE_COLOR": "1", "COLUMNS": "80"}
    )
    output = done.stdout + done.stderr
    assert done.code == 0
    assert "on the CPU" in done.stdout
    assert "[bold]a[/bold]" in done.stdout
    assert " left" in done.stderr
    assert "\x1b" not in output
    assert "##[" not in output
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())
    table = done.stdout.splitlines()[2:]
    assert max(map(len, table)) <= 80
    assert "…" not in done.stdout


def test_json_is_alone_on_standard_output_even_if_xgboost_talks(tmp_path):
    done = run(tmp_path, {"a": {"params": {"verbosity": 3}}})
    assert (done.code, done.document["findings"], done.cases["a"]["outcome"]) == (0, [], "ok")


@pytest.mark.parametrize("device", ["cuda", ["cpu", "cuda"]])
def test_cuda_suite_without_a_gpu_exits_3(tmp_path, device):
    done = boostwatch(
        tmp_path, "run", write_suite(tmp_path, {"a": {"device": device}}), "--json", env=NO_GPU
    )
    assert (done.code, done.cases["a"]["outcome"]) == (3, "skipped")
    assert "needs a GPU" in done.cases["a"]["cause"]


@pytest.mark.parametrize(("rows", "code"), [(["2^60"], 3), ([100, "2^60"], 0)])
def test_too_large_a_case_is_skipped_but_nothing_measured_never_passes(tmp_path, rows, code):
    done = run(tmp_path, {"a": {"rows": rows}})
    assert (done.code, done.cases["a"]["outcome"]) == (code, "skipped")


@pytest.mark.parametrize("arguments", [["run", "defualt"], ["plan", "--only", "nothing"]])
def test_bad_input_exits_2_with_a_document_and_stores_nothing(tmp_path, arguments):
    done = boostwatch(tmp_path, *arguments, "--json")
    assert done.code == 2
    assert done.document["error"] in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_plan_lists_the_cases_that_run_measures(tmp_path):
    suite = write_suite(tmp_path, {"a": {"rows": [10, 20]}, "b": {"rows": "2^60"}})
    planned = boostwatch(tmp_path, "plan", suite, "--json").document["cases"]
    assert not (tmp_path / "results").exists()
    measured = boostwatch(tmp_path, "run", suite, "--json").document["cases"]
    assert [case["id"] for case in planned] == [case["id"] for case in measured]
    assert [case["outcome"] for case in planned] == [None, None, "skipped"]
    assert "2 of 3 cases would run" in boostwatch(tmp_path, "plan", suite).stdout


def test_users_file_is_found_beside_its_suite(tmp_path):
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    rows = (f"{row}.5,{'abc'[row % 3]},{'yes' if row % 3 else 'no'}" for row in range(200))
    (folder / "my.csv").write_text("\n".join(["x,kind,y", *rows]))
    bench = {"dataset": {"path": "my.csv", "label": "y"}, "rows": None, "cols": None}
    done = boostwatch(tmp_path, "run", write_suite(folder, {"a": bench}), "--json")
    assert (done.cases["a"]["rows"], done.cases["a"]["holdout_rows"]) == (160, 40)
    assert done.value("a", "auc") == 1


def test_doctor(tmp_path):
    healthy = boostwatch(tmp_path, "doctor", env=NO_GPU)
    assert (healthy.code, "no GPU found" in healthy.stdout) == (0, True)
    assert "a small case was measured on cpu" in healthy.stdout
    (tmp_path / "xgboost").mkdir()
    (tmp_path / "xgboost" / "__init__.py").write_text("raise OSError('no libgomp')")
    broken = boostwatch(tmp_path, "doctor", "--xgboost", tmp_path, "--json")
    assert broken.code == 3
    assert {
        "name": "xgboost",
        "status": "problem",
        "detail": "OSError: no libgomp",
    } in broken.document["checks"]
