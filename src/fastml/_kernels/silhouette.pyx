"""Each row's mean distance to each cluster, without the matrix. The rows come sorted by cluster."""

cimport numpy as cnp
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastml._kernels.arrays cimport doubles, indices, reals, scratch
from fastml._kernels.blocks cimport Range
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
    const Py_ssize_t* ends  # of each cluster's rows
    double* own  # by row: the sum of its distances within its cluster
    double* other  # by row: its least mean distance to another
    double* carried  # by row: its sum so far to the cluster in which the last partners ended


cdef void close_cluster(
    Clusters* clusters, Py_ssize_t cluster, const double* totals, Range rows
) noexcept nogil:
    cdef Py_ssize_t start = clusters.ends[cluster - 1] if cluster else 0
    cdef Py_ssize_t stop = clusters.ends[cluster]
    cdef double share = 1.0 / (stop - start)
    cdef Py_ssize_t row
    for row in range(rows.start, rows.stop):
        if start <= row < stop:
            clusters.own[row] = totals[row - rows.start]
        else:
            clusters.other[row] = min(clusters.other[row], totals[row - rows.start] * share)


cdef void measure_panel(
    Clusters* clusters, const vec* panel, Range rows, Range partners, Py_ssize_t cluster
) noexcept nogil:
    """Pass the partners, of which the first is in this cluster, over the packed rows."""
    cdef vec[BATCH * COLS] tile
    cdef real* distances = <real*>tile
    cdef wide[WIDES] totals
    cdef Py_ssize_t size = (rows.stop - rows.start) * sizeof(double)
    cdef Py_ssize_t row = partners.start
    cdef Py_ssize_t start, stop, end
    cdef int part
    memset(totals, 0, sizeof(totals))
    memcpy(totals, clusters.carried + rows.start, size)
    while row < partners.stop:
        start = row
        stop = min(start + BATCH, partners.stop)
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
                close_cluster(clusters, cluster, <double*>totals, rows)
                cluster += 1
                for part in range(WIDES):
                    totals[part] = splat_wide(0)
    memcpy(clusters.carried + rows.start, totals, size)


def measure(
    ndarray X not None,
    ndarray ends not None,
    double p,
    int final,
    ndarray state not None,
    tuple block not None,
):
    cdef Py_ssize_t width = X.shape[1]
    cdef Range rows = Range(block[0], block[1])
    cdef Range partners = Range(block[2], block[3])
    cdef Py_ssize_t cluster = ends.searchsorted(partners.start, "right")
    cdef list owner = []
    cdef vec* panel = <vec*>scratch(owner, panel_bytes(width))
    cdef Range some = Range(0, rows.start)
    cdef Py_ssize_t count
    cdef Clusters clusters
    clusters.metric = make_metric(p, final, width)
    clusters.rows = reals(X)
    clusters.ends = indices(ends)
    clusters.own = doubles(state)
    clusters.other = clusters.own + X.shape[0]
    clusters.carried = clusters.other + X.shape[0]
    with nogil:
        while some.stop < rows.stop:
            some = Range(some.stop, min(some.stop + PANEL, rows.stop))
            count = some.stop - some.start
            pack(clusters.rows + some.start * width, NULL, count, width, COLS, panel)
            measure_panel(&clusters, panel, some, partners, cluster)
