"""What the CPU can run. The one module that is built for the baseline alone."""

from fastml._kernels.simd cimport cpu_level


def level():
    return cpu_level()
