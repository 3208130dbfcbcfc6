"""Euclidean search that screens in bytes and decides in floats.

While it scans, a query keeps the k least upper bounds on its distances, and nominates each row
whose lower bound is under them. Only the nominees that still qualify at the end reach the tile.
"""

from libc.math cimport INFINITY, fabsf, sqrt, sqrtf
from libc.stdint cimport int32_t, uint64_t

from fastml._kernels.codes cimport (
    CODE_PANEL, CodePanel, Frame, Rounding, code_panel_bytes, tile_dots, word_count,
)
from fastml._kernels.collector cimport Collector, settle
from fastml._kernels.scan cimport Space, scan_chosen
from fastml._kernels.simd cimport (
    COLS, LANES, WORDS, bits_at_most, divide_up, floats, lowest_bit, maximum, minimum,
    muladd_floats, real, shift_in, splat, splat_float, to_floats, vec, words,
)
from fastml._kernels.tile cimport BATCH

cdef enum:
    LONG = 100  # features


cdef struct Shortlist:
    Rounding rounding  # of the query
    float cut  # in the frame's units; no farther row is wanted
    Py_ssize_t count
    Py_ssize_t* nominees
    float* lower_bounds
    vec* upper_bounds  # the least so far, in order


cdef struct Screen:
    const Space* space
    const Frame* frame
    const char* panels
    const real* queries
    const int32_t* codes  # of the queries
    Shortlist* shortlists
    Collector* results
    Py_ssize_t k  # 0 within a radius
    Py_ssize_t capacity  # of a shortlist
    vec* panel  # scratch
    Py_ssize_t overflow  # rows that went to the float tile because a shortlist was full


cdef inline void tighten(Screen* screen, Py_ssize_t query) noexcept nogil:
    """Take up the bound of the exact results."""
    cdef Shortlist* shortlist = screen.shortlists + query
    cdef double exact = sqrt(max(screen.results[query].bound, 0)) * screen.frame.unit
    shortlist.cut = min(shortlist.cut, exact * 1.000001)


cdef inline void prune(Shortlist* shortlist) noexcept nogil:
    cdef Py_ssize_t kept = 0
    cdef Py_ssize_t index
    for index in range(shortlist.count):
        shortlist.nominees[kept] = shortlist.nominees[index]
        shortlist.lower_bounds[kept] = shortlist.lower_bounds[index]
        kept += shortlist.lower_bounds[kept] <= shortlist.cut
    shortlist.count = kept


cdef inline float least_bounds(const Shortlist* shortlist, Py_ssize_t k) noexcept nogil:
    """A value that k of the lower bounds are within, and not many more."""
    cdef float low = 0
    cdef float high = shortlist.cut
    cdef float middle
    cdef Py_ssize_t index, within, _
    for _ in range(10):
        middle = (low + high) / 2
        within = 0
        for index in range(shortlist.count):
            within += shortlist.lower_bounds[index] <= middle
        low, high = (middle, high) if within < k else (low, middle)
    return high


cdef inline Py_ssize_t measure(Screen* screen, Py_ssize_t query, float limit) noexcept nogil:
    """Move the nominees whose lower bound is within the limit to the results; return how many."""
    cdef Shortlist* shortlist = screen.shortlists + query
    cdef Py_ssize_t* nominees = shortlist.nominees
    cdef float* bounds = shortlist.lower_bounds
    cdef Py_ssize_t count = shortlist.count
    cdef Py_ssize_t kept = 0
    cdef Py_ssize_t index
    for index in range(count if limit < shortlist.cut else 0):
        nominees[kept], nominees[index] = nominees[index], nominees[kept]
        bounds[kept], bounds[index] = bounds[index], bounds[kept]
        kept += bounds[kept] > limit
    scan_chosen(
        screen.space, screen.queries + query * screen.frame.width, screen.results + query,
        nominees + kept, count - kept, screen.panel,
    )
    shortlist.count = kept
    settle(screen.results + query)
    tighten(screen, query)
    prune(shortlist)
    return count - kept


cdef inline Py_ssize_t decide(Screen* screen, Py_ssize_t query) noexcept nogil:
    """Empty a shortlist into the results, and return how many rows went through the tile.

    Of long rows the likeliest go first, as their exact distances rule out most of the others.
    """
    cdef Shortlist* shortlist = screen.shortlists + query
    cdef Py_ssize_t first = divide_up(screen.k, LANES) * LANES
    cdef Py_ssize_t measured = 0
    prune(shortlist)
    if 0 < first < shortlist.count - LANES and screen.frame.width >= LONG:
        measured = measure(screen, query, least_bounds(shortlist, screen.k))
    return measured + measure(screen, query, INFINITY)


cdef inline void insert_bound(vec* bounds, Py_ssize_t vectors, real bound) noexcept nogil:
    cdef vec old = splat(0)
    cdef vec earlier
    cdef Py_ssize_t index
    for index in range(vectors):
        earlier = shift_in(old, bounds[index])
        old = bounds[index]
        bounds[index] = minimum(old, maximum(earlier, splat(bound)))


cdef inline void nominate(
    Screen* screen,
    Py_ssize_t query,
    const CodePanel* panel,
    const words* dots,
    Py_ssize_t first,
    uint64_t hits,
) noexcept nogil:
    cdef Shortlist* shortlist = screen.shortlists + query
    cdef const unsigned char* allowed = screen.space.allowed
    cdef Rounding own = shortlist.rounding
    cdef Py_ssize_t k = screen.k
    cdef float product, squares, distance, slack
    cdef int lane
    if shortlist.count > screen.capacity - CODE_PANEL:
        prune(shortlist)
        if 2 * shortlist.count > screen.capacity - CODE_PANEL:
            screen.overflow += decide(screen, query)
    cdef Py_ssize_t count = shortlist.count
    while hits:
        lane = lowest_bit(hits)
        hits &= hits - 1
        if allowed and not allowed[first + lane]:
            continue
        product = (<const int32_t*>dots)[lane] * (<const float*>panel.scales)[lane] * own.scale
        squares = (<const float*>panel.squares)[lane] + own.square
        distance = sqrtf(fabsf(squares - product - product))
        slack = (<const float*>panel.slacks)[lane] + own.slack
        shortlist.nominees[count] = first + lane
        shortlist.lower_bounds[count] = distance - slack
        count += 1
        insert_bound(shortlist.upper_bounds, divide_up(k, LANES), distance + slack)
    shortlist.count = count
    if k:
        shortlist.cut = min(shortlist.cut, <float>(<real*>shortlist.upper_bounds)[k - 1])


cdef inline void screen_panel(
    Screen* screen, Py_ssize_t start, Py_ssize_t height, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Screen the panel that starts at row `first` for `height` queries from `start`.

    A row x may be within the cut of a query q if |x - q|² <= (reach + r(x))², where the reach is
    the cut plus r(q). That is |x|² - r(x)² - 2 reach r(x) - 2 x.q <= reach² - |q|².
    """
    cdef Py_ssize_t width = screen.frame.width
    cdef const CodePanel* panel = <const CodePanel*>(
        screen.panels + first // CODE_PANEL * code_panel_bytes(width)
    )
    cdef words[BATCH * COLS] dots
    cdef floats[COLS] scales, slacks, bases
    cdef uint64_t[BATCH] hits
    cdef uint64_t real_rows = ~<uint64_t>0 >> max(0, 64 - (stop - first))
    cdef uint64_t hit_queries = 0
    cdef const Shortlist* shortlist
    cdef floats test, limit
    cdef Py_ssize_t query
    cdef uint64_t found
    cdef float reach
    cdef int group
    tile_dots(screen.codes + start * word_count(width), height, width, panel, dots)
    for group in range(COLS):
        scales[group] = panel.scales[group] * splat_float(-2)
        slacks[group] = panel.slacks[group] * splat_float(-2)
        bases[group] = panel.squares[group] - panel.slacks[group] * panel.slacks[group]
    for query in range(height):  # without a branch, since nobody can predict a hit
        shortlist = screen.shortlists + start + query
        reach = shortlist.cut + shortlist.rounding.slack
        limit = splat_float(reach * reach - shortlist.rounding.square)
        found = 0
        for group in range(COLS):
            test = muladd_floats(
                to_floats(dots[query * COLS + group]) * scales[group],
                splat_float(shortlist.rounding.scale),
                muladd_floats(slacks[group], splat_float(reach), bases[group]),
            )
            found |= <uint64_t>bits_at_most(test, limit) << group * WORDS
        hits[query] = found
        hit_queries |= <uint64_t>(found != 0) << query
    while hit_queries:
        query = lowest_bit(hit_queries)
        hit_queries &= hit_queries - 1
        nominate(screen, start + query, panel, dots + query * COLS, first, hits[query] & real_rows)


cdef inline void screen_rows(
    Screen* screen, Py_ssize_t count, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Screen the rows from `first`, which starts a panel, for all `count` queries."""
    cdef Py_ssize_t batch, panel
    for batch in range(divide_up(count, BATCH)):
        for panel in range(divide_up(stop - first, CODE_PANEL)):
            screen_panel(
                screen, batch * BATCH, min(<Py_ssize_t>BATCH, count - batch * BATCH),
                first + panel * CODE_PANEL, stop,
            )
