"""Installs fastml as its users do, into new environments. `make dist` fills dist/ and runs this."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._kernels import SUPPORTED

import reference

ROOT = Path(__file__).resolve().parents[1]
UNSET = {"FASTML_TARGET", "PYTHONPATH", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"}


def run(*command: str | Path, folder: Path) -> str:
    variables = {name: value for name, value in os.environ.items() if name not in UNSET}
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Environment:
    """A virtual environment that starts empty, without even pip."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.python = folder, folder / "venv/bin/python"
        run(sys.executable, "-m", "venv", "--without-pip", "venv", folder=folder)

    def install(self, *arguments: str | Path) -> None:
        # pip's cache could answer for an sdist with the wheel that it built from an earlier one.
        pip = sys.executable, "-m", "pip", "--python", self.python, "--no-cache-dir"
        run(*pip, "install", *arguments, folder=self.folder)

    def evaluate(self, code: str) -> list[object]:
        """The list that the code leaves in `result`."""
        code += "\nimport json; print(json.dumps(result, default=lambda array: array.tolist()))"
        return list(json.loads(run(self.python, "-c", code, folder=self.folder).splitlines()[-1]))


def built(pattern: str) -> Path:
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def git_url(folder: Path) -> str:
    """A new repository with what git would take from the working tree, committed or not."""
    git = "git", f"--git-dir={folder}", f"--work-tree={ROOT}"
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run("git", "init", "--bare", "--template=", folder, folder=ROOT)
    run(*git, "add", "--all", folder=ROOT)
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot", folder=ROOT)
    return f"git+{folder.as_uri()}"


def first_example(page: str, language: str) -> str:
    return str(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[0])


RUN_README = """
import doctest, importlib.metadata, sys

failed, attempted = doctest.testfile("example.txt", module_relative=False)
files = [module.__file__ for name, module in sys.modules.items() if ".float64." in name]
targets = {file.split("/")[-3] for file in files if file}
installed = {package.name for package in importlib.metadata.distributions()}
result = [failed, attempted > 0, sorted(targets), sorted(installed)]
"""


def test_the_wheel_is_small() -> None:
    assert built("*.whl").stat().st_size < 10_000_000


@pytest.mark.parametrize("source", ["whl", "tar.gz", "git"])
def test_the_readme_example_runs_on_the_best_target(source: str, tmp_path: Path) -> None:
    environment = Environment(tmp_path)
    environment.install(git_url(tmp_path / "origin") if source == "git" else built(f"*.{source}"))
    (tmp_path / "example.txt").write_text(first_example("README.md", "pycon"))
    failed, attempted, targets, installed = environment.evaluate(RUN_README)
    assert attempted
    assert not failed
    assert targets == [SUPPORTED[-1]]
    assert installed == ["fastml-kernels", "numpy"]


@pytest.fixture(scope="module")
def downstream(tmp_path_factory: pytest.TempPathFactory) -> Environment:
    environment = Environment(tmp_path_factory.mktemp("downstream"))
    environment.install(built("*.whl"), "setuptools>=77", "Cython>=3.1")
    unbuilt = shutil.ignore_patterns("build", "*.egg-info")
    shutil.copytree(ROOT / "examples/downstream", environment.folder / "package", ignore=unbuilt)
    environment.install("--no-build-isolation", "./package")
    return environment


@pytest.mark.parametrize("p", [1, 2, 3.5])
def test_the_downstream_package_finds_medoids(p: float, downstream: Environment) -> None:
    X = np.random.default_rng(0).normal(size=(1500, 6))
    np.save(downstream.folder / "X.npy", X)
    found = downstream.evaluate(
        f"import medoids, numpy; result = medoids.k_medoids(numpy.load('X.npy'), range(4), {p})"
    )
    distances, medoids = reference.minkowski(X, X, p), np.arange(4)
    for _ in range(100):
        labels = distances[medoids].argmin(axis=0)
        members = labels == np.arange(4)[:, None]
        medoids = np.where(members, members @ distances, np.inf).argmin(axis=1)
    assert_array_equal(found[0], medoids)
    assert_array_equal(found[1], labels)


def test_the_downstream_package_hears_of_a_failure(downstream: Environment) -> None:
    with pytest.raises(AssertionError, match="ValueError: The rows must be finite"):
        downstream.evaluate("import medoids; medoids.k_medoids([[0], [float('nan')]], [0])")


def test_the_example_in_the_manual_builds_and_runs(downstream: Environment) -> None:
    X = np.random.default_rng(0).normal(size=(700, 9)).astype(np.float32)
    np.save(downstream.folder / "X.npy", X)
    (downstream.folder / "manual.pyx").write_text(first_example("docs/cython.md", "cython"))
    run("venv/bin/cythonize", "--inplace", "manual.pyx", folder=downstream.folder)
    found = downstream.evaluate(
        "import manual, numpy; result = manual.kth_distances(numpy.load('X.npy'), 5)"
    )
    expected = np.sort(reference.minkowski(X, X))[:, 4]
    assert_allclose(np.array(found), expected, rtol=reference.TOLERANCE[np.float32])
