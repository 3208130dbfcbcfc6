import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from fastml import plot
from fastml.cluster import sweep_k
from fastml.exceptions import UndefinedMetricWarning

CURVES = [plot.roc_curve, plot.precision_recall_curve]


def entries(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture
def scored(rng):
    y = rng.integers(3, size=300)
    return np.array(["ant", "bee", "owl"])[y], (np.eye(3)[y] + rng.normal(size=(300, 3))).round(1)


def test_a_sweep_is_drawn_in_the_order_of_k_and_marks_the_best(ax):
    X = [[0], [1], [10], [11], [20], [21]]
    plot.sweep(sweep_k(X, [4, 1, 3, 2], random_state=0), ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 401.5], [2, 101.5], [3, 1.5], [4, 1]]
    silhouette, best = ax.figure.axes[1].lines
    assert silhouette.get_ydata()[2] == pytest.approx(
        metrics.silhouette_score(X, [0, 0, 1, 1, 2, 2])
    )
    assert best.get_xdata() == [3, 3]


def test_a_sweep_without_a_silhouette_marks_nothing(ax, shown):
    plot.sweep(sweep_k([[0], [1]], [1]), ax=ax)
    assert not any("best" in text for text in shown(ax))
    with pytest.raises(TypeError, match="must come from sweep_k"):
        plot.sweep([1, 2], ax=ax)


def test_the_roc_curve_and_its_area_are_scikit_learn_s(scored, ax, rng):
    y, scores, weights = scored[0], scored[1][:, 1], rng.random(300)
    plot.roc_curve(y, scores, pos_label="bee", sample_weight=weights, label="mine", ax=ax)
    false, true, _ = metrics.roc_curve(y == "bee", scores, sample_weight=weights)
    assert_allclose(ax.lines[-1].get_data(), [false, true])
    assert entries(ax) == [f"mine (AUC {metrics.auc(false, true):.3f})"]


def test_the_area_under_the_drawn_steps_is_the_average_precision(scored, ax, rng):
    y, scores, weights = scored[0] == "bee", scored[1][:, 1], rng.random(300)
    plot.precision_recall_curve(y, scores, sample_weight=weights, ax=ax)
    expected = metrics.average_precision_score(y, scores, sample_weight=weights)
    assert metrics.auc(*ax.lines[0].get_path().vertices.T) == pytest.approx(expected)
    assert entries(ax) == [f"AP {expected:.3f}"]


def test_each_column_of_scores_gives_its_class_a_curve_and_pos_label_picks_one(scored, ax):
    y, scores = scored
    plot.roc_curve(y, scores, ax=ax)
    plot.roc_curve(y, scores, pos_label="owl", label="again", ax=ax)
    curves = [("ant", 0), ("bee", 1), ("owl", 2), ("again: owl", 2)]
    areas = [metrics.roc_auc_score(y == name[-3:], scores[:, column]) for name, column in curves]
    assert entries(ax) == [f"{n} (AUC {a:.3f})" for (n, _), a in zip(curves, areas, strict=True)]
    assert len({tuple(line.get_color()) for line in ax.lines}) == len(ax.lines) == 5


def test_one_class_warns_and_has_no_area(ax):
    with pytest.warns(UndefinedMetricWarning):
        plot.roc_curve([1, 1], [0.1, 0.2], ax=ax)
    assert entries(ax) == ["AUC nan"]


@pytest.mark.parametrize("draw", CURVES)
def test_scores_that_do_not_match_the_labels_are_refused(draw, scored, ax):
    y, scores = scored
    with pytest.raises(ValueError, match="a column for each of the 3 classes"):
        draw(y, scores[:, :2], ax=ax)
    with pytest.raises(ValueError, match="pos_label='fly'"):
        draw(y, scores, pos_label="fly", ax=ax)
    with pytest.raises(ValueError, match="pos_label is not specified"):
        draw(y, scores[:, 0], ax=ax)
    assert not ax.has_data()


def test_a_path_names_the_largest_weights_and_draws_them_all(ax):
    coefs = np.outer(np.arange(14) * (-1) ** np.arange(14), [0, 2, 1])
    plot.regularization_path([10, 0.1, 1], coefs, list("abcdefghijklmn"), chosen=0.5, ax=ax)
    assert entries(ax) == [*"nmlkjihgfe", "4 more", "alpha = 0.5"]
    paths = [line.get_xydata() for line in ax.lines[:10]] + ax.collections[0].get_segments()
    assert_array_equal([path[:, 1] for path in paths], coefs[::-1, [1, 2, 0]])
    assert_array_equal([path[:, 0] for path in paths], [[0.1, 1, 10]] * 14)


@pytest.mark.parametrize("alphas", [[0, 0.1, 1], [0, 0, 0]])
def test_an_alpha_of_zero_is_in_sight(alphas, ax):
    low, high = plot.regularization_path(alphas, np.eye(3), ax=ax).get_xlim()
    assert low <= 0 <= max(alphas) <= high


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"alphas": [1, 2, 3]}, ValueError, r"alphas must have shape \(2,\)"),
        ({"alphas": [1, -2]}, ValueError, "alphas must be at least 0"),
        ({"names": ["a"]}, ValueError, "names must have 2 names, but has 1"),
        ({"names": "ab"}, TypeError, "names must be a list"),
        ({"chosen": "best"}, TypeError, "chosen must be a number"),
    ],
)
def test_a_bad_path_is_refused(arguments, error, message, ax):
    with pytest.raises(error, match=message):
        plot.regularization_path(**{"alphas": [1, 2], "coefs": np.eye(2)} | arguments, ax=ax)
