"""Runs one case for every library, and compares their answers."""

import math
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.data import Rows
from benchmarks.peers.cases import Case
from benchmarks.peers.machine import NAMES, environment

ROOT = Path(__file__).parents[2]


class Disagreement(Exception):
    """Two libraries gave different answers, so their times cannot be compared."""


class Outcome(NamedTuple):
    case: Case
    seconds: dict[str, float]  # each library's best
    kernels: set[str]  # of OpenBLAS

    @property
    def rival(self) -> str:
        """The fastest peer."""
        return min(self.seconds.keys() - {"fastml"}, key=self.seconds.__getitem__)

    @property
    def ratio(self) -> float:
        return self.seconds[self.rival] / self.seconds["fastml"]


def race(case: Case, rounds: int = 3, patience: float = 0.5) -> Outcome:
    """Libraries take turns, so that a busy moment does not fall on one alone.

    Each turn is a new process, since the idle threads of OpenMP and BLAS spin, and would slow the
    next library. It repeats each call for `patience` seconds.
    """
    outcome = Outcome(case, dict.fromkeys(case.libraries, math.inf), set())
    X, answers = case.generator(case.height, case.width, case.dtype), {}
    with TemporaryDirectory() as folder:
        Path(folder, "case").write_bytes(pickle.dumps((case.job, X)))
        for library in case.libraries * rounds:
            command = [sys.executable, "-m", "benchmarks.peers.entrant", folder, library]
            subprocess.run([*command, str(patience)], cwd=ROOT, env=environment(), check=True)
            with np.load(Path(folder, "entry.npz")) as entry:
                answers[library] = entry["answer"]
                outcome.seconds[library] = min(outcome.seconds[library], float(entry["seconds"]))
                outcome.kernels.update(entry["kernels"].tolist())
            check_agreement(case, library, answers[library], answers["fastml"])
    return outcome


def check_agreement(case: Case, library: str, theirs: Rows, ours: Rows) -> None:
    gap = np.abs(theirs - ours).max() / np.abs(ours).max() if theirs.shape == ours.shape else np.inf
    tolerance = case.job.tolerance(case.dtype)
    if not gap <= tolerance:  # NaN too
        raise Disagreement(
            f"{case.title}: {NAMES[library]} differs from fastml by {gap:.1e} of the largest "
            f"value, and {tolerance:.1e} is allowed."
        )
