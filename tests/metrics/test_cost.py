import numpy as np
import pytest

from fastml.metrics import best_threshold, expected_cost

MISS_COSTS_TEN = [[0, 1], [10, 0]]


def test_the_cost_is_the_mean_of_each_samples():
    random = np.random.default_rng(0)
    (true, predicted), weights = random.integers(0, 3, (2, 100)), random.random(100)
    cost, names = random.normal(size=(3, 3)), np.array(["low", "mid", "high"])
    expected = pytest.approx(np.average(cost[true, predicted], weights=weights))
    assert expected_cost(true, predicted, cost, sample_weight=weights) == expected
    named = expected_cost(names[true], names[predicted], cost, labels=names, sample_weight=weights)
    assert named == expected


def test_numbered_classes_need_not_all_occur():
    assert expected_cost([1, 1], [1, 1], [[0, 1], [10, -2]]) == -2
    assert expected_cost([2], [0], np.arange(9).reshape(3, 3)) == 6


@pytest.mark.parametrize("seed", range(20))
def test_the_threshold_is_the_highest_of_the_cheapest(seed):
    random = np.random.default_rng(seed)
    y, cost = random.integers(0, 2, 30), random.integers(0, 4, (2, 2)) - np.eye(2, dtype=int)
    scores, weights = random.normal(y).round(1), random.integers(1, 3, 30) if seed % 2 else None
    candidates = [np.inf, *np.unique(scores)[::-1]]
    costs = [np.average(cost[y, (scores >= t).astype(int)], weights=weights) for t in candidates]
    assert best_threshold(y, scores, cost, sample_weight=weights) == candidates[np.argmin(costs)]


def test_the_positive_class_is_the_greater_unless_named():
    y, scores = ["ill", "well", "well"], [0.1, 0.5, 0.9]
    assert best_threshold(y, scores, MISS_COSTS_TEN) == 0.5
    assert best_threshold(y, scores, MISS_COSTS_TEN, pos_label="ill") == 0.1


def test_one_class_is_all_or_nothing():
    assert best_threshold([0, 0], [1, 2], MISS_COSTS_TEN) == np.inf
    assert best_threshold([1, 1], [1, 2], MISS_COSTS_TEN) == 1


@pytest.mark.parametrize(
    ("function", "y", "cost", "options", "message"),
    [
        (expected_cost, [0, 1], [1, 10], {}, "square matrix"),
        (expected_cost, [0, 1], [[0, np.nan], [1, 0]], {}, "cost contains NaN"),
        (expected_cost, [0, 1, 2], MISS_COSTS_TEN, {}, "for 2 labels, but there are 3"),
        (expected_cost, ["a"], MISS_COSTS_TEN, {}, "Pass `labels`"),
        (expected_cost, [0, 7], MISS_COSTS_TEN, {"labels": [0, 1]}, "7 has no cost"),
        (best_threshold, [0, 1, 2], MISS_COSTS_TEN, {}, "two classes"),
        (best_threshold, [0, 1], np.eye(3), {}, "2 x 2"),
    ],
)
def test_bad_input_is_explained(function, y, cost, options, message):
    with pytest.raises(ValueError, match=message):
        function(y, y, cost, **options)
