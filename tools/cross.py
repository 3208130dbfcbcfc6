"""Builds fastml for x86-64 and for 64-bit Arm, and tests it on emulated CPUs of each.

It runs on a Debian host of either architecture, and writes only under build/cross.
"""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
DEBIAN_NAMES = {"aarch64": "arm64", "x86_64": "amd64"}
REQUIREMENTS = ["numpy", "scipy", "scikit-learn", "pandas", "hypothesis", "pytest"]
# Emulated vectors are some forty times slower, so these are a few quick tests of each kernel.
TESTS = [
    "tests/_core/test_batches.py::test_teams_find_the_rows_within_each_radius",
    "tests/_core/test_centred.py::test_products_of_every_width_are_exact_on_integers",
    "tests/_core/test_clusters.py::test_sums_follow_the_labels",
    "tests/_core/test_columns.py::test_extremes_and_rescaling_match_numpy_to_the_bit",
    "tests/_core/test_columns.py::test_moments_match_numpy",
    "tests/_core/test_index.py::test_every_path_finds_the_nearest",
    "tests/_core/test_index.py::test_the_screen_allows_for_its_own_rounding",
    "tests/_core/test_matrices.py::test_accuracy_at_the_ends_of_the_range",
    "tests/_core/test_matrices.py::test_the_cosines_of_one_row_are_those_in_a_whole_matrix",
    "tests/_core/test_projection.py::test_the_layout_changes_no_bit",
    "tests/_core/test_tree.py::test_a_query_measures_few_of_the_rows",
    "tests/_kernels/test_lasso.py::test_columns_and_products_lead_to_the_same_weights",
    "tests/cluster/test_lloyd.py::test_districts_give_ties_to_the_first_centre",
    "tests/cluster/test_lloyd.py::test_on_the_sphere",
    "tests/cluster/test_seeding.py::test_a_seed_picks_scikit_learns_rows",
    "tests/metrics/test_clustering.py::test_the_silhouette_under_each_metric",
    "tests/test_capi.py::test_no_sum_leaves_the_range",
    "tests/test_distance.py::test_every_metric_agrees_with_scipy",
    "tests/test_distance.py::test_squareform_agrees_with_scipy",
]
FORCE_TARGET = """
import numpy, fastml._kernels, fastml.neighbors
fastml._kernels.TARGET = {!r}
fastml.neighbors.NearestNeighbors(algorithm="screen").fit(numpy.eye(300)).kneighbors()
"""


class Cpu(NamedTuple):
    model: str  # qemu's name for it
    target: str  # that fastml must choose
    beyond: str | None  # a target whose instructions it lacks


CPUS = {
    "aarch64": [Cpu("cortex-a53", "neon", "dotprod"), Cpu("neoverse-n1", "dotprod", None)],
    "x86_64": [Cpu("Nehalem", "baseline", "avx2")],
}


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True)


class Guest:
    """Debian's Python for one architecture, with fastml and its tests' requirements."""

    def __init__(self, machine: str) -> None:
        self.machine = machine
        self.folder = ROOT / "build/cross" / machine
        self.system, self.site, self.library = (
            self.folder / name for name in ("system", "site", "library")
        )

    @property
    def python(self) -> Path:
        return (self.system / "usr/bin/python3").resolve()

    @property
    def version(self) -> str:
        return self.python.name.removeprefix("python")

    def unpack_python(self) -> None:
        """Fetch it with apt's own sources but a private state, so the host's is left alone."""
        state, name = self.folder / "apt", DEBIAN_NAMES[self.machine]
        for part in ("lists", "archives"):
            (state / part / "partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        options = {
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "APT::Architecture": name,
            "APT::Architectures": name,
        }
        apt = "apt-get", "-qq", *(f"--option={key}={value}" for key, value in options.items())
        run(*apt, "update")
        packages = "python3", "libpython3-dev", "libstdc++6"
        run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
        for package in state.glob("archives/*.deb"):
            run("dpkg-deb", "--extract", package, self.system)
        for link in self.system.rglob("*"):  # or an absolute link would lead to the host's file
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(self.system / target.relative_to("/"))

    def install_requirements(self) -> None:
        wheels = [f"--platform=manylinux_2_{glibc}_{self.machine}" for glibc in range(17, 35)]
        wheels += [f"--python-version={self.version}", "--only-binary=:all:"]
        run(sys.executable, "-m", "pip", "install", "-q", "-t", self.site, *wheels, *REQUIREMENTS)

    def build(self) -> None:
        triplet, headers = f"{self.machine}-linux-gnu", self.system / "usr/include"
        shutil.rmtree(self.library, ignore_errors=True)
        run(
            *(sys.executable, "setup.py", "--quiet", "build", "--build-lib", self.library),
            CC=f"{triplet}-gcc",
            CFLAGS=f"-DNDEBUG -I{headers / self.python.name} -idirafter {headers}",
            LDSHARED=f"{triplet}-gcc -shared",
            SETUPTOOLS_EXT_SUFFIX=f".cpython-{self.version.replace('.', '')}-{triplet}.so",
            _PYTHON_HOST_PLATFORM=f"linux-{self.machine}",
        )

    def emulate(self, cpu: Cpu, *arguments: str) -> int:
        """Run the guest's Python, and return its exit status."""
        libraries = (self.system / top / f"{self.machine}-linux-gnu" for top in ("lib", "usr/lib"))
        command: list[str | Path] = [f"qemu-{self.machine}", "-cpu", cpu.model, "-L", self.system]
        command += ["-E", f"LD_LIBRARY_PATH={':'.join(map(str, libraries))}"]
        command += ["-E", f"PYTHONPATH={self.library}:{self.site}"]
        command += ["-U", "FASTML_TARGET", "-U", "OPENBLAS_CORETYPE"]  # choices for the host's CPU
        return subprocess.run([*command, self.python, "-S", *arguments], cwd=ROOT).returncode


def check(guest: Guest, cpu: Cpu) -> None:
    print(f"On {cpu.model}, which must get the target {cpu.target}", flush=True)
    if guest.emulate(cpu, "-c", f"import fastml._kernels as k; assert k.TARGET == {cpu.target!r}"):
        sys.exit(f"fastml does not choose {cpu.target} on {cpu.model}.")
    if cpu.beyond:
        print(f"Forcing {cpu.beyond}, which must end in an illegal instruction", flush=True)
        if guest.emulate(cpu, "-c", FORCE_TARGET.format(cpu.beyond)) != -signal.SIGILL:
            sys.exit(f"{cpu.model} does not refuse {cpu.beyond}, so it would prove nothing.")
    if guest.emulate(cpu, "-m", "pytest", "-q", *TESTS):
        sys.exit(f"Tests failed on {cpu.model}.")


def main(machines: list[str]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # some runs are meant to crash
    for machine in machines:
        guest = Guest(machine)
        if not guest.site.exists():
            guest.unpack_python()
            guest.install_requirements()
        guest.build()
        for cpu in CPUS[machine]:
            check(guest, cpu)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CPUS))
