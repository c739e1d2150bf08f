"""Builds XGBoost from a commit."""

import compileall
import shutil
import tomllib
from collections.abc import Sequence
from pathlib import Path

from boostwatch.builds import git, tools
from boostwatch.builds.specs import package_folder
from boostwatch.errors import CannotMeasureError


def compile_commit(
    commit: git.Commit, python: Path, architectures: Sequence[str], target: Path, scratch: Path
) -> None:
    """With CUDA for `architectures`, such as "90", or for the CPU alone if there are none."""
    git.export(commit, scratch)
    # XGBoost's repository has its Python project in a folder; its source distribution is one.
    for project in (scratch / "python-package", scratch):
        if (project / "pyproject.toml").exists() or (project / "setup.py").exists():
            options = _cuda_options(project) if architectures else []
            environment = {"CUDAARCHS": ";".join(architectures)} if architectures else {}
            tools.install_into(target, python, ["--no-cache", str(project), *options], environment)
            return
        if package_folder(project):
            shutil.move(project / "xgboost", target)
            compileall.compile_dir(target / "xgboost", quiet=2)  # now, so that it is sealed too
            return
    raise CannotMeasureError("it has neither a Python project nor an `xgboost` package")


def _cuda_options(project: Path) -> list[str]:
    settings = project / "pyproject.toml"
    document = tomllib.loads(settings.read_text()) if settings.exists() else {}
    backend = document.get("build-system", {}).get("build-backend")
    if backend == "packager.pep517":  # from 2.0 to 3.3
        return ["--config-setting=use_cuda=True"]
    if backend == "scikit_build_core.build":
        return ["--config-setting=cmake.define.USE_CUDA=ON"]
    return []
