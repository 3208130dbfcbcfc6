import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal

from fastml._core.metric import Final
from fastml._core.tree import (
    COUNT,
    DEEPEST,
    FIRST,
    LEAF_SIZE,
    PLACE,
    build_tree,
    spatial_order,
)
from fastml._core.trials import Method
from fastml._kernels import search

from strategies import KINDS, around, counts, dtypes, kinds, make_rows, seeds

pytestmark = pytest.mark.kernel


def check_node(tree, rows, node=0):
    """Check everything under a node, and return its rows and its depth."""
    members, depth = [], 0
    for slot, child in enumerate(tree.children[node, : tree.sizes[node]]):
        if count := child[COUNT]:
            inside = tree.order[child[FIRST] :][:count]
            lanes = tree.groups.shape[2]
            packed = tree.groups[child[PLACE] :][: -(-count // lanes)]
            assert_array_equal(np.hstack(packed).T[:count], rows[inside])
            assert (np.diff(inside) > 0).all()
            assert child[-1] == (rows[inside] == rows[inside[0]]).all()
        else:
            inside, below = check_node(tree, rows, child[PLACE])
            depth = max(depth, below)
        box = [rows[inside].min(axis=0), rows[inside].max(axis=0)]
        assert_array_equal(tree.boxes[node, :, :, slot].T, box)
        members.append(inside)
    return np.concatenate(members), depth + 1


def check_tree(rows):
    tree = build_tree(rows, None)
    members, depth = check_node(tree, rows)
    assert_array_equal(np.sort(members), np.arange(len(rows)))
    return tree, depth


def work_per_query(rows, queries, k=5):
    indexed = search.Rows(rows, 2, Final.ROOT, None)
    indexed.take_tree(build_tree(rows, None))
    trial = search.Search(queries, indexed, None, k, None, False, None, False)
    trial.run(Method.TREE, 0, len(rows))
    return trial.work / len(queries)


@given(kinds, counts | st.integers(1, 4000), around(2, 8, 16), seeds, dtypes)
def test_each_row_is_in_one_leaf_and_each_box_is_tight(kind, count, width, seed, dtype):
    check_tree(make_rows(kind, count, width, seed, dtype))


@pytest.mark.parametrize("kind", KINDS)
def test_a_tree_of_several_levels_has_small_leaves(kind):
    tree, depth = check_tree(make_rows(kind, 60_000, 2))
    mixed = tree.children[tree.children[..., -1] == 0]
    assert mixed[:, COUNT].max() <= 2 * LEAF_SIZE
    assert depth <= 6


def test_rows_that_part_one_at_a_time_do_not_deepen_the_tree_without_end():
    rows = np.zeros((20_000, 60), np.float32)
    rows[np.arange(60), np.arange(60)] = 1
    assert check_tree(rows)[1] <= DEEPEST + 1


def test_values_at_the_ends_of_the_range_are_parted(rng, dtype):
    rows = (rng.uniform(-1, 1, (20_000, 2)) * np.finfo(dtype).max).astype(dtype)
    tree, _ = check_tree(rows)
    assert tree.children[..., COUNT].max() <= 2 * LEAF_SIZE


def test_the_threads_do_not_change_the_tree(threads):
    rows, trees = make_rows("blobs", 60_000, 3), []
    for count in 1, 3:
        threads(count)
        trees.append(build_tree(rows, None))
    assert_equal(*map(tuple, trees))


@pytest.mark.parametrize("kind", KINDS)
def test_a_query_measures_few_of_the_rows(kind):
    rows = make_rows(kind, 100_000, 3)
    assert work_per_query(rows, rows[::1000].copy()) < 1500


@pytest.mark.parametrize("gap", [0, 1])
def test_a_million_equal_rows_take_no_more_work_than_random_ones(gap):
    random, equal = make_rows("noise", 10**6, 2, dtype=np.float32), np.ones((10**6, 2), np.float32)
    assert work_per_query(equal, equal[:50] + gap) <= work_per_query(random, random[:50])


def test_the_spatial_order_puts_close_rows_together():
    rows = make_rows("noise", 20_000, 2)
    order = spatial_order(rows, 8, None)
    assert_array_equal(np.sort(order), np.arange(len(rows)))
    assert np.abs(np.diff(rows[order], axis=0)).mean() < np.abs(np.diff(rows, axis=0)).mean() / 10


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [64, 65, 129, 1023, 1024])
def test_all_leaves_of_a_wide_node_but_one_are_full(kind, count, dtype):
    tree, depth = check_tree(make_rows(kind, count, 5, count, dtype))
    full, rest = divmod(count, LEAF_SIZE)
    assert depth == 1
    assert tree.children[0, : tree.sizes[0], COUNT].tolist() == [LEAF_SIZE] * full + [rest][:rest]


@pytest.mark.parametrize("kind", [*KINDS, "ends of the range"])
@pytest.mark.parametrize("count", [1025, 20_000])
def test_a_wide_tree_of_several_levels_has_full_leaves(kind, count, rng):
    rows = make_rows(kind, count, 5, dtype=np.float32)
    if kind not in KINDS:
        rows = (rng.uniform(-1, 1, rows.shape) * np.finfo(rows.dtype).max).astype(rows.dtype)
    tree, _ = check_tree(rows)
    sizes = tree.children[tree.children[..., -1] == 0][:, COUNT]
    assert sizes.max() <= 2 * LEAF_SIZE
    assert kind == "duplicates" or sizes[sizes == LEAF_SIZE].sum() > 0.7 * count
