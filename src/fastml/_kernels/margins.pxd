"""Margins, by which a row keeps its label while the centres move a little (Hamerly, 2010).

A row has an upper bound u on the distance to its centre a, and a lower bound l on the distance to
any other. It keeps its label until the moves have used up l - u. Each step takes the move of a from
that, and the largest move of any centre within u + l of a, a included. A farther centre does not
count: by the triangle inequality, only a's own move can bring it nearer than l.

So that no row is touched at each step, reaches u + l are rounded up to TIERS values. The moves add
up in one account for each centre and tier, and a row holds its account and a deadline on it.
"""

from libc.stdint cimport int32_t

from fastml._kernels.metric cimport Metric
from fastml._kernels.panels cimport PANEL, pack_panels
from fastml._kernels.simd cimport (
    COLS, MANTISSA_DIGITS, as_integers, divide_up, integer, ivec, maximum, minimum, real, splat,
    splat_integer, vec,
)
from fastml._kernels.tile cimport tile_distances

cdef enum:
    TIERS = 64  # four to each doubling; the last has no limit


cdef struct Margins:
    Py_ssize_t k
    int tiers  # TIERS, or 1 where too many centres make them cost more than they save
    double unit  # one over the reach at which the tiers start
    double top  # a reach of the last tier, in those units
    double* drifts  # by account, which is tier * k + centre
    int32_t* accounts  # by row
    double* deadlines  # by row


cdef inline double tolerance() noexcept nogil:
    """Twice the relative error that any distance may have."""
    return 4e-6 if sizeof(real) == 4 else 2e-13


cdef inline ivec tiers_of(const Margins* margins, vec reaches) noexcept nogil:
    """A tier never falls as the reach grows."""
    cdef vec scaled = minimum(maximum(reaches * splat(margins.unit), splat(1)), splat(margins.top))
    return (as_integers(scaled) - as_integers(splat(1))) >> (MANTISSA_DIGITS - 3)


cdef inline bint is_due(const Margins* margins, Py_ssize_t row) noexcept nogil:
    return not margins.drifts[margins.accounts[row]] < margins.deadlines[row]


cdef struct Renewal:  # for LANES rows
    ivec labels
    ivec accounts
    vec margins


cdef inline Renewal renewal(
    const Margins* margins, ivec labels, vec upper, vec lower
) noexcept nogil:
    cdef Renewal renewed
    renewed.labels = labels
    renewed.accounts = tiers_of(margins, upper + lower) * <integer>margins.k + labels
    renewed.margins = lower * splat(1 - 3 * tolerance()) - upper
    return renewed


cdef inline bint settle(
    const Margins* margins, int32_t* labels, Py_ssize_t row, const Renewal* renewed, int lane
) noexcept nogil:
    """Give a row its label and a new margin, and return whether the label changed."""
    cdef integer label = (<const integer*>&renewed.labels)[lane]
    cdef integer account = (<const integer*>&renewed.accounts)[lane]
    cdef double margin = (<const real*>&renewed.margins)[lane]
    cdef bint changed = labels[row] != label
    margins.accounts[row] = account
    margins.deadlines[row] = (margins.drifts[account] + margin) * (1 - 1e-15)
    labels[row] = label
    return changed


cdef inline bint settle_one(
    const Margins* margins, int32_t* labels, Py_ssize_t row, integer label, real upper, real lower
) noexcept nogil:
    cdef Renewal renewed = renewal(margins, splat_integer(label), splat(upper), splat(lower))
    return settle(margins, labels, row, &renewed, 0)


cdef inline void charge(double* drift, double own, double other) noexcept nogil:
    drift[0] = (drift[0] + (own + other) * (1 + tolerance())) * (1 + 1e-15)


cdef inline void charge_moves(
    const Margins* margins,
    const Metric* metric,
    const real* centres,
    const double* moves,
    vec* panels,
) noexcept nogil:
    """The centres have made these moves, to where they are now. Tiers need `panels` as scratch."""
    cdef double[TIERS] largest
    cdef Py_ssize_t k = margins.k
    cdef double first = 0
    cdef double second = 0
    cdef Py_ssize_t width = metric.width
    cdef Py_ssize_t centre, panel, other
    cdef vec[COLS] gaps
    cdef ivec[COLS] tiers
    cdef int tier, group
    if margins.tiers == 1:
        for centre in range(k):
            second = max(second, min(first, moves[centre]))
            first = max(first, moves[centre])
        for centre in range(k):
            charge(
                margins.drifts + centre, moves[centre], second if moves[centre] == first else first
            )
        return
    pack_panels(centres, NULL, k, width, panels)
    for centre in range(k):
        for tier in range(TIERS):
            largest[tier] = 0
        for panel in range(divide_up(k, PANEL)):
            tile_distances(
                metric, centres + centre * width, 1, panels + panel * COLS * width, COLS,
                <real*>gaps, PANEL,
            )
            for group in range(COLS):
                tiers[group] = tiers_of(margins, gaps[group] * splat(1 - tolerance()))
            for other in range(min(<Py_ssize_t>PANEL, k - panel * PANEL)):
                tier = (<integer*>tiers)[other]
                largest[tier] = max(largest[tier], moves[panel * PANEL + other])
        first = moves[centre]
        for tier in range(TIERS):
            first = max(first, largest[tier])
            charge(margins.drifts + tier * k + centre, moves[centre], first)
