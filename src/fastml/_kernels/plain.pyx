"""The three consumers of tiles on plain pointers, for `fastml.capi`.

No Python layer stands before these, so they check their own arguments and own their scratch.
"""

from cpython.pycapsule cimport PyCapsule_New
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport isnan
from libc.stdlib cimport free
from posix.stdlib cimport posix_memalign

from fastml._kernels.blocks cimport DIRECT, TRANSPOSED, Matrix, Range, fill_by_tiles
from fastml._kernels.collector cimport Collector, start_nearest, storage_bytes
from fastml._kernels.entries cimport sorting_bytes
from fastml._kernels.extent cimport largest_magnitude
from fastml._kernels.job cimport Job, Routines
from fastml._kernels.metric cimport INFINITE, ROOT, make_metric
from fastml._kernels.nearest cimport label_rows
from fastml._kernels.panels cimport PANEL, panel_bytes, panels_at_once
from fastml._kernels.scan cimport Space, conclude, golden_stride, scan
from fastml._kernels.simd cimport INTEGER_MAX, divide_up, real, vec
from fastml._kernels.tile cimport BATCH

cdef enum Status:  # the same numbers as `Status` in capi.pxd
    OK
    BAD_ARGUMENT
    NOT_FINITE
    NO_MEMORY

cdef enum:
    MOST_QUERIES = 5 * BATCH  # that share one pass over the rows
    MOST_HELD = 1 << 19  # results of those queries
    PENDING = -1  # the first index of a query that has no results yet


cdef bint is_matrix(const void* cells, Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    """Whether such a matrix can exist, with room to count its scratch in bytes."""
    cdef double cell_limit = PY_SSIZE_T_MAX // 1024
    if height < 0 or width < 0 or (height + 1.0) * (width + 1.0) > cell_limit:
        return False
    return cells != NULL or height == 0 or width == 0


cdef bint is_valid(const Job* job, Py_ssize_t results_per_row) noexcept nogil:
    return (
        job.p > 0 and job.width > 0
        and is_matrix(job.X, job.x_count, job.width)
        and is_matrix(job.Y, job.y_count, job.width)
        and is_matrix(job.distances, job.x_count, results_per_row)
    )


cdef bint is_valid_search(const Job* job) noexcept nogil:
    return (
        0 < job.k <= job.y_count < INTEGER_MAX
        and is_valid(job, job.k) and is_matrix(job.indices, job.x_count, job.k)
    )


cdef bint are_finite(
    const Job* job, const void* rows, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef const real* first = <const real*>rows + start * job.width
    return not isnan(largest_magnitude(first, (stop - start) * job.width))


cdef void* allocate(Py_ssize_t size) noexcept nogil:
    """`size` bytes that start on a cache line, or NULL."""
    cdef void* block
    return NULL if posix_memalign(&block, 64, size) else block


cdef int pairwise(Job job) noexcept nogil:
    if not is_valid(&job, job.y_count):
        return BAD_ARGUMENT
    if not job.x_count or not job.y_count:
        return OK
    cdef bint tall = job.y_count < PANEL and job.x_count > 2 * job.y_count
    if tall:  # so that the longer side fills the lanes
        job.X, job.x_count, job.Y, job.y_count = job.Y, job.y_count, job.X, job.x_count
    cdef Matrix out = Matrix(
        TRANSPOSED if tall else DIRECT, <real*>job.distances, job.x_count, job.y_count
    )
    cdef Py_ssize_t packed = panels_at_once(job.y_count, job.width, job.x_count)
    cdef vec* panels = <vec*>allocate(packed * panel_bytes(job.width))
    if not panels:
        return NO_MEMORY
    cdef bint finite = fill_by_tiles(
        make_metric(job.p, ROOT, job.width), job.p, <const real*>job.X, Range(0, job.x_count),
        <const real*>job.Y, False, Range(0, job.y_count), &out, panels, packed * PANEL,
    )
    free(panels)
    return OK if finite else NOT_FINITE


cdef Space space_of(const Job* job) noexcept nogil:
    cdef Space space
    space.metric = make_metric(job.p, ROOT, job.width)
    space.careful = space.metric.order > INFINITE  # powers are not monotonic to the last bit
    space.rows = <const real*>job.Y
    space.allowed = NULL
    return space


cdef struct Scratch:  # of a search, for one batch of queries at a time
    Py_ssize_t step  # rows that the panels hold
    vec* panels
    char* storage
    Collector* results
    void* spare


cdef bint collect(
    const Job* job, const Space* space, Range queries, const Scratch* scratch
) noexcept nogil:
    """Offer every row to the queries. Returns False at a row that is not finite."""
    cdef Py_ssize_t count = queries.stop - queries.start
    cdef Py_ssize_t steps = divide_up(job.y_count, scratch.step)
    cdef Py_ssize_t stride = golden_stride(steps)  # or sorted rows would each improve on the last
    cdef Py_ssize_t step = 0
    cdef Py_ssize_t query, first, stop, _
    for query in range(count):
        start_nearest(
            scratch.results + query, job.k, scratch.storage + query * storage_bytes(job.k)
        )
    for _ in range(steps):
        first = step * scratch.step
        stop = min(first + scratch.step, job.y_count)
        if not are_finite(job, job.Y, first, stop):
            return False
        scan(
            space, <const real*>job.X + queries.start * job.width, scratch.results, count, first,
            stop, scratch.panels,
        )
        step = (step + stride) % steps
    return True


cdef bint report(
    const Job* job, const Space* space, Range queries, const Scratch* scratch
) noexcept nogil:
    """Store the results of the pending queries, except those in doubt. Were all of them stored?"""
    cdef bint complete = True
    cdef Collector* best
    cdef Py_ssize_t query, entry
    for query in range(queries.start, queries.stop):
        if job.indices[query * job.k] != PENDING:
            continue
        best = scratch.results + query - queries.start
        if not conclude(space, <const real*>job.X + query * job.width, best, scratch.spare):
            complete = False
            continue
        for entry in range(job.k):
            (<real*>job.distances)[query * job.k + entry] = best.keys[entry]
            job.indices[query * job.k + entry] = best.ids[entry]
    return complete


cdef bint search(const Job* job, Range queries, const Scratch* scratch) noexcept nogil:
    """Search for a batch, and again with care if need be. Returns whether all rows are finite."""
    cdef Space space = space_of(job)
    cdef Py_ssize_t query
    if not are_finite(job, job.X, queries.start, queries.stop):
        return False
    for query in range(queries.start, queries.stop):
        job.indices[query * job.k] = PENDING
    while collect(job, &space, queries, scratch):
        if report(job, &space, queries, scratch):
            return True
        space.careful = True  # which leaves no doubt
    return False


cdef int nearest(Job job) noexcept nogil:
    if not is_valid_search(&job):
        return BAD_ARGUMENT
    if not job.x_count:
        return OK
    cdef Py_ssize_t batch = min(job.x_count, <Py_ssize_t>MOST_QUERIES, divide_up(MOST_HELD, job.k))
    cdef Py_ssize_t packed = panels_at_once(job.y_count, job.width, batch)
    cdef Scratch scratch = Scratch(
        packed * PANEL,
        <vec*>allocate(packed * panel_bytes(job.width)),
        <char*>allocate(batch * storage_bytes(job.k)),
        <Collector*>allocate(batch * sizeof(Collector)),
        allocate(sorting_bytes(job.k)),
    )
    cdef bint allocated = scratch.panels and scratch.storage and scratch.results and scratch.spare
    cdef Status status = OK if allocated else NO_MEMORY
    cdef Range queries = Range(0, 0)
    while status == OK and queries.stop < job.x_count:
        queries = Range(queries.stop, min(queries.stop + batch, job.x_count))
        status = OK if search(&job, queries, &scratch) else NOT_FINITE
    free(scratch.panels)
    free(scratch.storage)
    free(scratch.results)
    free(scratch.spare)
    return status


cdef int assign(Job job) noexcept nogil:
    if not is_valid_search(&job):
        return BAD_ARGUMENT
    if not job.x_count:
        return OK
    if not (are_finite(&job, job.X, 0, job.x_count) and are_finite(&job, job.Y, 0, job.y_count)):
        return NOT_FINITE
    cdef Space centres = space_of(&job)
    cdef vec* panel = <vec*>allocate(panel_bytes(job.width))
    if not panel:
        return NO_MEMORY
    label_rows(
        &centres, job.y_count, <const real*>job.X, 0, job.x_count, panel, <real*>job.distances,
        job.indices,
    )
    free(panel)
    return OK


cdef Routines table = Routines(pairwise, nearest, assign)


def routines(X):
    return PyCapsule_New(&table, NULL, NULL)
