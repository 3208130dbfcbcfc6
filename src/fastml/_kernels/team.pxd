"""A walk of the tree for some hundred close queries, which read each box and leaf together.

Where a query visits many leaves, a lone walk waits for memory and for branches. A member of a team
walks alone only in its nearest node of leaves, which gives it nearly its final bound. Every other
leaf then meets all the members that it may concern in one tile.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastml._kernels.collector cimport Collector, Origin, any_within, offer
from fastml._kernels.panels cimport PANEL
from fastml._kernels.scan cimport tile_keys
from fastml._kernels.simd cimport COLS, LANES, divide_up, load, lowest_bit, real, store, vec
from fastml._kernels.tile cimport BATCH
from fastml._kernels.tree cimport (
    FANOUT, VECTORS, Child, Walk, bound_children, children_within, nearest_child, visit, visit_leaf,
)

cdef enum:
    LARGEST_TEAM = 512


# What the team holds at one level of the tree. The next level's follows it in memory.
cdef struct Level:
    vec[LARGEST_TEAM][VECTORS] bounds  # from each member to each child's box
    int[LARGEST_TEAM] members  # their numbers
    int[LARGEST_TEAM] homes  # the child that each has visited first, or -1
    int count


cdef struct Team:
    Walk* walk
    const real* queries  # by number, with a vector to spare at the end
    Collector* results
    real* batch  # scratch for BATCH queries and a vector


cdef inline Walk* walk_of(const Team* team, int member) noexcept nogil:
    team.walk.query = team.queries + member * team.walk.space.metric.width
    team.walk.best = team.results + member
    return team.walk


cdef inline void offer_leaf(
    const Team* team, const Child* leaf, const int* members, Py_ssize_t count
) noexcept nogil:
    """Offer a leaf's rows to at most BATCH members."""
    cdef vec[BATCH * COLS] keys
    cdef int[BATCH] takers
    cdef Walk* walk = team.walk
    cdef Py_ssize_t width = walk.space.metric.width
    cdef const vec* groups = walk.tree.groups + leaf.place * width
    cdef Origin rows = Origin(0, walk.tree.order + leaf.first, 0, True, walk.space.allowed)
    cdef Py_ssize_t place, part, panel, found
    cdef const real* query
    cdef real* copy
    for place in range(count):
        query = team.queries + members[place] * width
        copy = team.batch + place * width
        for part in range(divide_up(width, LANES)):
            store(copy + part * LANES, load(query + part * LANES))
    for panel in range(divide_up(leaf.count, PANEL)):
        rows.count = min(<Py_ssize_t>PANEL, leaf.count - panel * PANEL)
        tile_keys(walk.space, team.batch, count, groups + panel * COLS * width, COLS, keys)
        walk.work += count * COLS
        found = 0
        for place in range(count):  # without a branch, as few take any
            takers[found] = place
            found += any_within(keys + place * COLS, team.results[members[place]].bound)
        for part in range(found):
            place = takers[part]
            offer(team.results + members[place], keys + place * COLS, &rows, INFINITY)
        rows.ids += PANEL


cdef inline void share_leaf(const Team* team, const Child* leaf, const Level* level) noexcept nogil:
    cdef Py_ssize_t index
    if leaf.uniform or level.count == 1:
        for index in range(level.count):
            visit_leaf(walk_of(team, level.members[index]), leaf)
        return
    for index in range(divide_up(level.count, BATCH)):
        offer_leaf(
            team, leaf, level.members + index * BATCH,
            min(<Py_ssize_t>BATCH, level.count - index * BATCH),
        )


cdef inline void sweep(const Team* team, Py_ssize_t node, Level* level) noexcept nogil:
    """Take the members to each child that is within their bounds, and is not their home."""
    cdef const Child* children = team.walk.tree.children + node * FANOUT
    cdef Level* below = level + 1
    cdef unsigned wanted = 0
    cdef Walk* walk
    cdef int child, place, member, count
    for place in range(level.count):
        wanted |= children_within(level.bounds[place], team.results[level.members[place]].bound)
    wanted &= (1u << team.walk.tree.sizes[node]) - 1
    while wanted:
        child = lowest_bit(wanted)
        wanted &= wanted - 1
        count = 0
        for place in range(level.count):
            member = below.members[count] = level.members[place]
            count += (
                ((<real*>level.bounds[place])[child] <= team.results[member].bound)
                & (level.homes[place] != child)
            )
        below.count = count
        if children[child].count:
            share_leaf(team, children + child, below)
        else:
            for place in range(count):
                walk = walk_of(team, below.members[place])
                bound_children(walk, children[child].place, below.bounds[place])
                below.homes[place] = -1
            sweep(team, children[child].place, below)


cdef inline void descend(const Team* team, Py_ssize_t node, Level* level) noexcept nogil:
    """Search under a node for its members: each one's nearest child first, and then the rest."""
    cdef const Child* children = team.walk.tree.children + node * FANOUT
    cdef Py_ssize_t size = team.walk.tree.sizes[node]
    cdef Level* below = level + 1
    cdef int count = 0
    cdef int child, place, member
    for place in range(level.count):
        member = level.members[count] = level.members[place]
        bound_children(walk_of(team, member), node, level.bounds[count])
        child = level.homes[count] = nearest_child(level.bounds[count], size)
        if children[child].count:
            visit(team.walk, node)
        else:
            count += 1
    level.count = count
    for child in range(size if count else 0):
        below.count = 0
        for place in range(count):
            below.members[below.count] = level.members[place]
            below.count += level.homes[place] == child
        if below.count:
            descend(team, children[child].place, below)
    sweep(team, node, level)


cdef inline void search_as_team(
    const Team* team, Level* levels, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Search for `count` queries from number `first` on. `levels` has one more than the tree."""
    cdef int place
    for place in range(count):
        levels.members[place] = first + place
    levels.count = count
    descend(team, 0, levels)
