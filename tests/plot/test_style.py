"""What holds for every picture."""

import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from fastml import plot
from fastml.cluster import sweep_k
from fastml.neighbors import KNeighborsClassifier
from fastml.plot._style import palette

X = np.array([[0, 0], [1, 3], [5, 1], [6, 4]])
WITH_LABELS = {
    "clusters": lambda y: (X, y),
    "confusion_matrix": lambda y: (y, y),
    "decision_regions": lambda y: (KNeighborsClassifier(1).fit(X, y), X, y),
    "distance_matrix": lambda y: (np.eye(4), y),
    "precision_recall_curve": lambda y: (y, np.eye(4)),
    "regularization_path": lambda y: ([1, 2], X, y),
    "roc_curve": lambda y: (y, np.eye(4)),
}
ARGUMENTS = WITH_LABELS | {"sweep": lambda y: [sweep_k(X, [1, 2], random_state=0)]}


@pytest.fixture
def no_figures():
    pyplot.close("all")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", plot.__all__)
def test_it_draws_on_the_given_axes_or_in_one_new_figure(name, ax, no_figures):
    draw, arguments = getattr(plot, name), ARGUMENTS[name](list("abcd"))
    assert draw(*arguments, ax=ax) is ax
    assert ax.has_data()
    with pytest.raises(TypeError, match="ax must be one matplotlib Axes"):
        draw(*arguments, ax=ax.figure)
    assert not pyplot.get_fignums()
    assert draw(*arguments).has_data()
    assert len(pyplot.get_fignums()) == 1


@pytest.mark.parametrize("parse_math", [True, False])
@pytest.mark.parametrize("name", WITH_LABELS)
def test_labels_are_shown_as_typed(name, parse_math, shown):
    labels = ["$5 to $10", "_private", r"$\nonsense{$", r"\$ x^2"]
    with matplotlib.rc_context({"text.parse_math": parse_math}):
        ax = getattr(plot, name)(*WITH_LABELS[name](labels), ax=Figure().subplots())
        assert set(labels) <= {text.partition(" (A")[0] for text in shown(ax)}


def test_column_names_are_shown_as_typed(ax, shown):
    plot.clusters(pd.DataFrame(X, columns=["$a$", "_b"]), [0, 0, 1, 1], ax=ax)
    assert {"$a$", "_b"} <= set(shown(ax))


@pytest.mark.parametrize("name", WITH_LABELS)
def test_long_labels_keep_their_ends_and_stay_in_the_figure(name, ax, shown):
    getattr(plot, name)(*WITH_LABELS[name]([f"{c} {'long ' * 99}{c}" for c in "abcd"]), ax=ax)
    assert any(text.startswith("d long long …") and "long d" in text for text in shown(ax))
    drawn, page = ax.figure.get_tightbbox(), ax.figure.bbox_inches.padded(0.1)
    assert all(page.contains(*corner) for corner in drawn.corners())


def test_a_legend_counts_what_it_leaves_out(ax, shown, rng):
    plot.clusters(rng.random((100, 2)), range(100), ax=ax)
    assert shown(ax)[-13:] == ["centres", *map(str, range(11)), "and 89 more"]


@pytest.mark.parametrize("count", [1, 10, 11, 200])
def test_no_two_colours_are_the_same(count):
    assert len(np.unique(palette(count).round(2), axis=0)) == count


def test_without_matplotlib_the_error_names_the_extra(python):
    code = "import sys; sys.modules['matplotlib'] = None; import fastml.plot"
    assert 'pip install ".[plot]"' in python(code, check=False).stderr.splitlines()[-1]


def test_the_gallery_shows_every_function(monkeypatch, tmp_path, no_figures):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples/gallery.py"), run_name="__main__")
    assert {ax.get_title() for ax in pyplot.gcf().axes if ax.has_data()} >= set(plot.__all__)
    assert (tmp_path / "gallery.png").exists()
