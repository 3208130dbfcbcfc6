"""Builds the kd-tree that _kernels/tree.pxd searches, a level at a time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._core.machine import aligned
from fastml._core.threads import chunk_count, run, run_chunks, split
from fastml._core.types import Floats, Indices
from fastml._kernels import partition, values

FANOUT = 16
LEAF_SIZE = 64  # cells are cut until they hold about this many rows, or in wide trees exactly
USUAL_LEAVES = 13  # full ones under a node; aiming at 16 would overfill many
DEEPEST = 40  # levels; only contrived data gets here, and is then left in large leaves
OVERRUN = 3  # groups that a search may read beyond the last leaf
FIRST, COUNT, PLACE, UNIFORM = range(4)
_LARGE_ROOT = 40_000  # rows, which are worth sharing among threads


class Tree(NamedTuple):
    children: Indices  # (nodes, FANOUT, 4)
    sizes: Indices  # how many children each node has
    boxes: Floats  # (nodes, features, 2, FANOUT)
    order: Indices  # the rows, leaf by leaf
    groups: Floats  # the same rows, packed
    depth: int  # levels of nodes


def build_tree(rows: Floats, n_jobs: int | None) -> Tree:
    if rows.shape[1] > 4:  # a query reads many leaves, which repays the work of filling them
        order, levels = _divide(rows, USUAL_LEAVES * LEAF_SIZE, LEAF_SIZE, n_jobs)
    else:
        order, levels = _divide(rows, LEAF_SIZE, 0, n_jobs)
    children = np.concatenate(levels)
    counts, places = children[..., COUNT], children[..., PLACE]
    present = (counts > 0) | (places > 0)

    width, lanes = rows.shape[1], values.lanes(rows)
    lengths = -(-counts // lanes)
    ends = lengths.cumsum().reshape(lengths.shape)
    np.copyto(places, ends - lengths, where=counts > 0)
    groups = aligned((ends[-1, -1] + OVERRUN, width, lanes), rows.dtype)
    groups[-OVERRUN:] = rows[0, :, None]
    boxes = aligned((len(children), width, 2, FANOUT), rows.dtype)
    boxes[...] = rows[0, :, None, None]  # for absent children
    pack = partial(partition.pack_leaves, rows, order, children, boxes, groups)
    run_chunks(pack, counts.size, len(rows) * (width + 2) / counts.size, n_jobs)

    for level in reversed(levels[:-1]):  # a node's box is that around its children's
        stop = int(level[..., PLACE].max()) + 1
        parents, slots = np.nonzero(level[..., PLACE])
        nodes = level[parents, slots, PLACE]
        parents += stop - len(nodes) - len(level)
        within = present[nodes, None]
        boxes[parents, :, 0, slots] = np.where(within, boxes[nodes, :, 0], np.inf).min(axis=2)
        boxes[parents, :, 1, slots] = np.where(within, boxes[nodes, :, 1], -np.inf).max(axis=2)
    return Tree(children, present.sum(axis=1), boxes, order, groups, len(levels))


def spatial_order(rows: Floats, cell_size: int, n_jobs: int | None) -> Indices:
    """An order in which rows come in cells of close neighbours."""
    return _divide(rows, cell_size, 0, n_jobs)[0]


def _divide(
    rows: Floats, cell_size: int, leaf_size: int, n_jobs: int | None
) -> tuple[Indices, list[Indices]]:
    """The order of the rows, and each level's children, with nodes numbered level by level.

    With a `leaf_size` of 0, the cells are the leaves.
    """
    order = np.empty(len(rows), np.intp) if len(rows) > _LARGE_ROOT else np.arange(len(rows))
    firsts, counts = np.array([0]), np.array([len(rows)])
    levels: list[Indices] = []
    nodes = 1
    while len(counts):
        if not levels and len(rows) > _LARGE_ROOT:
            sizes = _split_root(rows, cell_size, order, n_jobs)
        else:
            sizes = np.zeros((len(counts), FANOUT), np.intp)
            task = partial(
                partition.split, rows, order, firsts, counts, cell_size, leaf_size > 0, sizes
            )
            run_chunks(task, len(counts), 5 * counts.mean() + 500 * rows.shape[1], n_jobs)
        sizes = np.take_along_axis(sizes, np.argsort(sizes == 0, axis=1, kind="stable"), axis=1)
        starts = firsts[:, None] + sizes.cumsum(axis=1) - sizes
        inner = (
            (sizes > 2 * (leaf_size or cell_size))
            & (sizes < counts[:, None])
            & (len(levels) < DEEPEST)
        )
        firsts, counts = starts[inner], sizes[inner]

        level = np.zeros((*sizes.shape, 4), np.intp)
        level[..., FIRST] = starts
        level[..., COUNT] = sizes * ~inner
        level[inner, PLACE] = np.arange(nodes, nodes + len(counts))
        levels.append(level)
        nodes += len(counts)
    return order, levels


def _split_root(rows: Floats, cell_size: int, order: Indices, n_jobs: int | None) -> Indices:
    """Fill `order` with the rows, cell by cell, and return the cells' sizes."""
    root, parts = partition.Root(rows, cell_size), split(0, len(rows), chunk_count(3 * len(rows)))
    sizes = np.empty((len(parts), FANOUT), np.intp)
    run(lambda part: root.classify(sizes[part], *parts[part]), range(len(parts)), n_jobs)
    starts = np.ascontiguousarray(sizes.T.cumsum().reshape(FANOUT, -1).T - sizes)
    run(lambda part: root.deal(starts[part], order, *parts[part]), range(len(parts)), n_jobs)
    totals: Indices = sizes.sum(axis=0, keepdims=True)
    return totals
