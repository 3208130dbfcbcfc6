"""Compiles each kernel once for every CPU target and float type.

`src/fastml/_kernels/tree.pyx` becomes `fastml._kernels.avx2.float32.tree` and its siblings.
"""

import copy
import hashlib
import os
import platform
import re
import shutil
import sysconfig
from pathlib import Path

import Cython
import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("src/fastml/_kernels")
CAPI = Path("src/fastml/capi.pyx")

# Keep in step with `TARGETS` in _kernels/__init__.py and `cpu_level` in simd.h.
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vnni"))]
X86 = {"baseline": [], "avx2": AVX2, "avx512": [*AVX512, "-mprefer-vector-width=512"]}
ARM = {"neon": [], "dotprod": ["-march=armv8.2-a+dotprod"]}
TARGETS = {"x86_64": X86, "aarch64": ARM, "arm64": ARM}

# Contraction is off so that a sum has the same bits in every loop that forms it.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
FLAGS += ["-fvisibility=hidden", "-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION"]
if "-fsanitize" in os.environ.get("CFLAGS", ""):
    FLAGS += ["-O1", "-g1"]  # -O3 would take many times as long, and reports need line numbers
else:
    FLAGS += ["-fwrapv"]  # as in Python's own flags, which a user's CFLAGS would replace
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "boundscheck": False,
    "cdivision": True,
    "wraparound": False,
}


def cimported(source: Path) -> set[Path]:
    """A Cython file, and every file of ours that it cimports, directly or not."""
    names = re.findall(r"^from fastml\._kernels\.(\w+) cimport", source.read_text(), re.MULTILINE)
    own = source.parent.glob(f"{source.stem}.pxd")
    return {source, *own}.union(*(cimported(KERNELS / f"{name}.pxd") for name in names))


def extension(package: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        f"{package}.{source.stem}",
        [str(source)],
        include_dirs=[str(KERNELS), numpy.get_include()],
        extra_compile_args=FLAGS + flags,
        depends=sorted(map(str, {*cimported(source), KERNELS / "simd.h", "setup.py"})),
    )


def architecture() -> str:
    """The one architecture to build for. Each has its own targets, so no build is universal."""
    system, _, machine = sysconfig.get_platform().rpartition("-")
    if machine == "universal2":
        machine = platform.machine()
        os.environ["ARCHFLAGS"] = f"-arch {machine}"  # for the compiler
        os.environ["_PYTHON_HOST_PLATFORM"] = f"{system}-{machine}"  # for the wheel's tag
    if machine not in TARGETS:
        raise SystemExit(f"fastml builds for one of {', '.join(TARGETS)}, not for {machine}.")
    return machine


def extensions() -> list[Extension]:
    targets = TARGETS[architecture()]
    detector = KERNELS / "cpu.pyx"
    built_once = [
        extension("fastml", CAPI, []),
        extension("fastml._kernels", detector, ["-DREAL_BITS=64"]),
    ]
    return built_once + [
        extension(f"fastml._kernels.{target}.float{bits}", source, [*flags, f"-DREAL_BITS={bits}"])
        for source in sorted(set(KERNELS.glob("*.pyx")) - {detector})
        for target, flags in targets.items()
        for bits in (32, 64)
    ]


class BuildKernels(build_ext):
    """Builds in a folder that outlives pip's temporary ones, so that only changes recompile."""

    def build_extensions(self) -> None:
        tools = (self.compiler.compiler_so, self.plat_name, Cython.__version__, numpy.__version__)
        self.cache = Path("build", hashlib.sha256(repr(tools).encode()).hexdigest()[:12])
        self.parallel = self.parallel or os.cpu_count()
        for module in self.extensions:
            module.sources = [self.translate(module)]
        super().build_extensions()

    def translate(self, module: Extension) -> str:
        """The C source that all builds of one kernel share."""
        (source,) = module.sources
        translated = self.cache / Path(source).with_suffix(".c")
        changed = max(map(os.path.getmtime, module.depends))
        if not translated.exists() or translated.stat().st_mtime < changed:
            cythonize(
                source,
                build_dir=str(self.cache),
                compiler_directives=DIRECTIVES,
                force=True,
                include_path=["src"],
            )
        return str(translated)

    def build_extension(self, module: Extension) -> None:
        # Each build has its own object folder, or the linker would mix targets.
        cached = copy.copy(self)
        cached.build_temp = str(self.cache / "objects" / module.name)
        cached.build_lib = str(self.cache / "modules")
        build_ext.build_extension(cached, module)
        destination = self.get_ext_fullpath(module.name)
        self.mkpath(os.path.dirname(destination))
        # Whatever its age: a newer file there may come from another compiler or other flags.
        shutil.copy(cached.get_ext_fullpath(module.name), destination)

    def copy_extensions_to_source(self) -> None:
        for module in self.extensions:
            Path("src", *module.name.split(".")).parent.mkdir(parents=True, exist_ok=True)
        super().copy_extensions_to_source()


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels})
