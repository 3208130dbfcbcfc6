"""Byte screening for k-means: bounds on the distances from a few rows to the centres.

Close centres share a zone, and each row keeps a lower bound for each zone. After its own zone, a
row needs only those whose bound the centres' moves have brought too low (Ding et al., 2015).
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fastml._kernels.codes cimport (
    CodePanel, Rounding, code_panel_bytes, dot_groups, rounded_squares,
)
from fastml._kernels.simd cimport (
    BYTE_ROWS, COLS, WORDS, bits_at_most, divide_up, floats, infinite_unless_above, least_float,
    lowest_bit, minimum_floats, root_of_size, splat_float, words,
)

cdef enum:
    HEAD = 4  # words of a `Rounding`, which comes before a row's bytes
    ZONES = 16
    MOST_CANDIDATES = 64


cdef struct Screen:  # all distances here are in the frame's units
    Py_ssize_t width
    Py_ssize_t k
    const char* panels  # the centres' codes, in the order of their places
    Py_ssize_t zone_size  # places, in whole panels
    int zones
    float[ZONES] drifts  # by zone: the sum, over all steps, of its largest move
    float* zone_bounds  # by row and zone: the bound, plus the zone's drift at the time


cdef struct Bracket:  # of one row
    Py_ssize_t row
    const Rounding* rounding  # its bytes follow
    floats* lower_bounds  # by place, before the row's own slack; only in the zones measured
    floats upper_bounds  # the least in each lane


cdef struct Shortlist:
    Py_ssize_t count  # 0 if the bounds leave too many
    float nearest  # no farther than this
    float others  # no centre off the list is nearer than this
    Py_ssize_t[MOST_CANDIDATES + WORDS] places


cdef inline Py_ssize_t zone_end(const Screen* screen, int zone) noexcept nogil:
    """In groups."""
    return divide_up(min((zone + 1) * screen.zone_size, screen.k), WORDS)


cdef inline float zone_bound(const Screen* screen, Py_ssize_t row, int zone) noexcept nogil:
    return screen.zone_bounds[row * screen.zones + zone] - screen.drifts[zone]


cdef inline void measure_zone(const Screen* screen, Bracket* brackets, int zone) noexcept nogil:
    """Bracket the distances from BYTE_ROWS rows to a zone's centres."""
    cdef Py_ssize_t first = zone * screen.zone_size // WORDS
    cdef Py_ssize_t end = zone_end(screen, zone)
    cdef const int32_t* codes[BYTE_ROWS]
    cdef words[BYTE_ROWS * COLS] dots
    cdef floats[BYTE_ROWS] least
    cdef floats distances, lower, upper
    cdef const CodePanel* panel
    cdef int row, group, groups
    cdef float bound
    for row in range(BYTE_ROWS):
        codes[row] = <const int32_t*>brackets[row].rounding + HEAD
        least[row] = splat_float(INFINITY)
    while first < end:
        panel = <const CodePanel*>(screen.panels + first // COLS * code_panel_bytes(screen.width))
        groups = min(<Py_ssize_t>COLS, end - first)
        dot_groups(codes, screen.width, panel, groups, dots)
        for row in range(BYTE_ROWS):
            upper = brackets[row].upper_bounds
            for group in range(groups):
                distances = root_of_size(
                    rounded_squares(panel, group, dots[row * COLS + group], brackets[row].rounding)
                )
                lower = distances - panel.slacks[group]
                brackets[row].lower_bounds[first + group] = lower
                least[row] = minimum_floats(least[row], lower)
                upper = minimum_floats(upper, distances + panel.slacks[group])
            brackets[row].upper_bounds = upper
        first += COLS
    for row in range(BYTE_ROWS if screen.zones > 1 else 0):
        bound = least_float(least[row]) - brackets[row].rounding.slack
        screen.zone_bounds[brackets[row].row * screen.zones + zone] = (
            (bound + screen.drifts[zone]) * <float>0.999999
        )


cdef inline unsigned measure(
    const Screen* screen, Bracket* brackets, unsigned zones
) noexcept nogil:
    """Measure these zones, and then any that may hold a nearer centre. Returns them all."""
    cdef unsigned wanted = 0
    cdef float nearest
    cdef int row, zone
    for row in range(BYTE_ROWS):
        brackets[row].upper_bounds = splat_float(INFINITY)
    for zone in range(screen.zones):
        if zones >> zone & 1:
            measure_zone(screen, brackets, zone)
    for row in range(BYTE_ROWS if screen.zones > 1 else 0):
        nearest = least_float(brackets[row].upper_bounds) + brackets[row].rounding.slack
        for zone in range(screen.zones):
            wanted |= <unsigned>(not zone_bound(screen, brackets[row].row, zone) > nearest) << zone
    for zone in range(screen.zones):
        if (wanted & ~zones) >> zone & 1:
            measure_zone(screen, brackets, zone)
    return zones | wanted


cdef inline void shortlist(
    const Screen* screen, const Bracket* bracket, unsigned measured, Shortlist* out
) noexcept nogil:
    """List the centres that may be the nearest."""
    cdef Py_ssize_t most = min(screen.k // 4 + 2, <Py_ssize_t>MOST_CANDIDATES)
    cdef float slack = bracket.rounding.slack
    cdef float nearest = least_float(bracket.upper_bounds) + slack
    cdef floats limit = splat_float(nearest + slack)
    cdef floats others = splat_float(INFINITY)
    cdef float beyond = INFINITY
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t group
    cdef unsigned hits
    cdef int zone
    out.count = 0
    if nearest == INFINITY:
        return
    for zone in range(screen.zones):
        if not measured >> zone & 1:
            beyond = min(beyond, zone_bound(screen, bracket.row, zone))
            continue
        for group in range(zone * screen.zone_size // WORDS, zone_end(screen, zone)):
            others = minimum_floats(
                others, infinite_unless_above(bracket.lower_bounds[group], limit)
            )
            hits = bits_at_most(bracket.lower_bounds[group], limit)
            hits &= (1u << min(<Py_ssize_t>WORDS, screen.k - group * WORDS)) - 1
            out.places[count] = group * WORDS + lowest_bit(hits | 1ULL << WORDS)
            count += hits != 0  # a group seldom has two, so this spares a branch
            hits &= hits - 1
            while hits:
                out.places[count] = group * WORDS + lowest_bit(hits)
                count += 1
                hits &= hits - 1
            if count > most:
                return
    out.count = count
    out.nearest = nearest
    out.others = min(beyond, least_float(others) - slack)
