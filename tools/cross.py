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
REQUIREMENTS = ["numpy", "scipy", "scikit-learn", "hypothesis", "pytest"]
# Between them these reach every kernel module.
TESTS = [
    "tests/test_capi.py",
    "tests/test_distance.py",
    "tests/_core/test_clusters.py",
    "tests/_core/test_columns.py",
    "tests/_core/test_index.py",
    "tests/_core/test_metric.py",
    "tests/_core/test_tree.py",
    "tests/_kernels/test_lasso.py",
    "tests/cluster/test_lloyd.py",
    "tests/cluster/test_seeding.py",
    "tests/metrics/test_clustering.py",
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
        command += ["-E", f"PYTHONPATH={self.library}:{self.site}", "-U", "FASTML_TARGET"]
        return subprocess.run([*command, self.python, "-S", *arguments], cwd=ROOT).returncode


def check(guest: Guest, cpu: Cpu) -> None:
    print(f"On {cpu.model}, which must get the target {cpu.target}", flush=True)
    if guest.emulate(cpu, "-c", f"import fastml._kernels as k; assert k.TARGET == {cpu.target!r}"):
        sys.exit(f"fastml does not choose {cpu.target} on {cpu.model}.")
    if cpu.beyond:
        print(f"Forcing {cpu.beyond}, which must end in an illegal instruction", flush=True)
        if guest.emulate(cpu, "-c", FORCE_TARGET.format(cpu.beyond)) != -signal.SIGILL:
            sys.exit(f"{cpu.model} does not refuse {cpu.beyond}, so it would prove nothing.")
    if guest.emulate(cpu, "-m", "pytest", "-q", "-m", "kernel and not slow and not native", *TESTS):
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
