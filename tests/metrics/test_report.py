import numpy as np
import pytest
import sklearn.metrics

from fastml.metrics import classification_report

TRUE, PREDICTED = np.random.default_rng(0).integers(0, 3, (2, 50))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"digits": 4, "target_names": ["a", "a name longer than any average's", "ç"]},
        {"labels": [2, 0]},
        {"labels": [0, 1, 2, 3], "zero_division": 1},
        {"sample_weight": np.arange(50) / 2},
    ],
)
def test_matches_scikit_learn(options):
    libraries = classification_report, sklearn.metrics.classification_report
    ours, theirs = (report(TRUE, PREDICTED, **options) for report in libraries)
    assert ours == theirs
    ours, theirs = (report(TRUE, PREDICTED, output_dict=True, **options) for report in libraries)
    assert ours == {name: pytest.approx(values) for name, values in theirs.items()}


def test_labels_stay_text():
    labels = ["007", "{0}", "%s", "<b>", "1e3", "accuracy"]
    lines = classification_report(labels, labels).splitlines()
    assert [line.split()[0] for line in lines[2:8]] == sorted(labels)


def test_a_label_cannot_overwrite_an_average():
    with pytest.raises(ValueError, match="named 'accuracy'"):
        classification_report(["accuracy", "speed"], ["accuracy", "speed"], output_dict=True)


def test_every_label_needs_a_name():
    with pytest.raises(ValueError, match="2 names for 3 labels"):
        classification_report(TRUE, PREDICTED, target_names=["a", "b"])
