"""A row with a label first tries its centre's district: the DISTRICT centres nearest to that one.

In few dimensions, the triangle inequality then mostly shows that no centre outside can be nearer.
Here the centres are in the lanes, so rows of any label go together.
"""

from libc.math cimport INFINITY

from fastml._kernels.metric cimport Metric, Two, fold
from fastml._kernels.nearest cimport keep_two
from fastml._kernels.panels cimport transpose
from fastml._kernels.simd cimport (
    LANES, LARGEST, as_reals, integer, ivec, minimum, real, splat, splat_integer, square_root, vec,
)

cdef enum:
    DISTRICT = 16
    DISTRICT_GROUPS = DISTRICT // LANES


cdef struct District:
    vec* groups  # the members, packed
    int home  # the place of the centre whose district it is
    real edge  # no other centre is nearer to that one
    Py_ssize_t[DISTRICT] members  # ascending


cdef struct Ranking:  # of LANES rows
    ivec labels  # the first member that has the least sum
    vec best  # distances
    vec second
    vec outside  # no centre outside the district is nearer than this


cdef inline void draw_district(
    Py_ssize_t centre, const Py_ssize_t* nearest, District* district
) noexcept nogil:
    """If the centre is not among its own nearest, they all equal it, so any is as good a home."""
    cdef int member, other, place
    district.home = 0
    for member in range(DISTRICT):
        place = 0
        for other in range(DISTRICT):
            place += nearest[other] < nearest[member]
        district.members[place] = nearest[member]
        if nearest[member] == centre:
            district.home = place


cdef inline void rank_districts(
    const Metric* metric, const real** rows, const District** districts, Ranking* out
) noexcept nogil:
    """For LANES rows, each no longer than a block, so that these sums are the tile's."""
    cdef vec[DISTRICT_GROUPS][LANES] sums
    cdef vec[DISTRICT_GROUPS] totals
    cdef Py_ssize_t width = metric.width
    cdef const vec* groups
    cdef Py_ssize_t feature
    cdef unsigned home
    cdef int lane, group
    cdef vec gap, homes, edges
    for lane in range(LANES):
        groups = districts[lane].groups
        for group in range(DISTRICT_GROUPS):
            totals[group] = splat(0)
        for feature in range(width):
            for group in range(DISTRICT_GROUPS):
                gap = groups[group * width + feature] - splat(rows[lane][feature])
                totals[group] = fold(<Two*>NULL, metric, totals[group], gap)
        for group in range(DISTRICT_GROUPS):
            sums[group][lane] = totals[group]
    for lane in range(LANES):
        home = districts[lane].home
        (<real*>&homes)[lane] = (<real*>&sums[home // LANES][lane])[home % LANES]
        (<real*>&edges)[lane] = districts[lane].edge

    cdef vec place = as_reals(splat_integer(0))
    cdef vec best = splat(INFINITY)
    cdef vec second = splat(INFINITY)
    for group in range(DISTRICT_GROUPS):
        transpose(sums[group])
        for lane in range(LANES):
            keep_two(sums[group][lane], group * LANES + lane, &best, &second, &place)
    for lane in range(LANES):
        (<integer*>&out.labels)[lane] = districts[lane].members[(<integer*>&place)[lane]]
    out.best = square_root(best)
    out.second = square_root(minimum(second, splat(LARGEST)))
    out.outside = edges - square_root(homes)
