"""Each row's mean distance to each cluster, without the matrix. The rows come sorted by cluster."""

cimport numpy as cnp
from libc.math cimport INFINITY
from numpy cimport ndarray

from fastml._kernels.arrays cimport doubles, indices, reals, scratch
from fastml._kernels.metric cimport Metric, make_metric
from fastml._kernels.panels cimport PANEL, pack, panel_bytes
from fastml._kernels.simd cimport COLS, DOUBLES, load_wide, real, splat_wide, vec, wide
from fastml._kernels.tile cimport BATCH, tile_distances

cnp.import_array()

cdef enum:
    WIDES = PANEL // DOUBLES  # that hold a float64 for each row of a panel


cdef struct Clusters:
    Metric metric
    const real* rows
    Py_ssize_t count
    const Py_ssize_t* ends  # of each cluster's rows
    double* own  # by row: the sum of its distances within its cluster
    double* other  # by row: its least mean distance to another


cdef void close_cluster(
    Clusters* clusters, Py_ssize_t cluster, const double* totals, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t start = clusters.ends[cluster - 1] if cluster else 0
    cdef Py_ssize_t stop = clusters.ends[cluster]
    cdef double share = 1.0 / (stop - start)
    cdef Py_ssize_t row
    for row in range(first, first + count):
        if start <= row < stop:
            clusters.own[row] = totals[row - first]
        else:
            clusters.other[row] = min(clusters.other[row], totals[row - first] * share)


cdef void measure_panel(
    Clusters* clusters, const vec* panel, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef vec[BATCH * COLS] tile
    cdef real* distances = <real*>tile
    cdef wide[WIDES] totals
    cdef Py_ssize_t cluster = 0
    cdef Py_ssize_t row = 0
    cdef Py_ssize_t start, stop, end
    cdef int part
    for part in range(WIDES):
        totals[part] = splat_wide(0)
    while row < clusters.count:
        start = row
        stop = min(start + BATCH, clusters.count)
        tile_distances(
            &clusters.metric, clusters.rows + start * clusters.metric.width, stop - start, panel,
            COLS, distances, PANEL,
        )
        while row < stop:
            end = min(stop, clusters.ends[cluster])
            while row < end:
                for part in range(WIDES):
                    totals[part] += load_wide(distances + (row - start) * PANEL + part * DOUBLES)
                row += 1
            if row == clusters.ends[cluster]:
                close_cluster(clusters, cluster, <double*>totals, first, count)
                cluster += 1
                for part in range(WIDES):
                    totals[part] = splat_wide(0)


def measure(
    ndarray X not None,
    ndarray ends not None,
    double p,
    int final,
    ndarray own not None,
    ndarray other not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    cdef Py_ssize_t width = X.shape[1]
    cdef list owner = []
    cdef vec* panel = <vec*>scratch(owner, panel_bytes(width))
    cdef Py_ssize_t row
    cdef Clusters clusters
    clusters.metric = make_metric(p, final, width)
    clusters.rows = reals(X)
    clusters.count = X.shape[0]
    clusters.ends = indices(ends)
    clusters.own = doubles(own)
    clusters.other = doubles(other)
    with nogil:
        for row in range(start, stop):
            clusters.other[row] = INFINITY
        while start < stop:
            pack(clusters.rows + start * width, NULL, stop - start, width, COLS, panel)
            measure_panel(&clusters, panel, start, min(<Py_ssize_t>PANEL, stop - start))
            start += PANEL
