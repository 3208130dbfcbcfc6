import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

# Apple's compiler has no OpenMP, and without it `prange` is a plain loop.
OPENMP = [] if sys.platform == "darwin" else ["-fopenmp"]

steps = Extension(
    "medoids._steps", ["src/medoids/_steps.pyx"], extra_compile_args=OPENMP, extra_link_args=OPENMP
)
setup(ext_modules=cythonize([steps], build_dir="build"))
