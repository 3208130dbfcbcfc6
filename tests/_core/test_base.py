"""The bases, through the smallest models that can be built on them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from fastml._core.base import PICKLE_FORMAT, Classifier, Clusterer, Regressor, Transformer
from fastml._core.targets import check_classes, check_targets
from fastml._core.validation import check_rows
from fastml.preprocessing import PolynomialFeatures, StandardScaler


class Commonest(Classifier):
    def fit(self, X, y):
        rows = check_rows(X)
        classes, codes = check_classes(y, len(rows))
        commonest = classes[np.bincount(codes).argmax()]
        return self._set_fitted(X, rows.shape[1], classes_=classes, commonest_=commonest)

    def predict(self, X):
        return np.full(len(self._check_new_rows(X)), self.commonest_)


class Mean(Regressor):
    def fit(self, X, y, sample_weight=None):
        rows = check_rows(X)
        mean = np.average(check_targets(y, len(rows)), weights=sample_weight)
        return self._set_fitted(X, rows.shape[1], mean_=mean)

    def predict(self, X):
        return np.full(len(self._check_new_rows(X)), self.mean_)


X = np.arange(12.0).reshape(6, 2)


def test_a_classifier_scores_its_accuracy_on_stratified_folds():
    y = ["a", "a", "a", "a", "b", "b"]
    assert Commonest().fit(X, y).score(X, y, sample_weight=[1, 1, 1, 1, 6, 6]) == 0.25
    assert cross_val_score(Commonest(), X, y, cv=2).tolist() == [2 / 3, 2 / 3]


def test_a_regressor_scores_its_r2():
    assert Mean().fit(X, [2] * 6).score(X, [0, 2] * 3) == -1


def test_bases_combine():
    class Both(Clusterer, Transformer):
        pass

    tags = get_tags(Both())
    assert tags.estimator_type == "clusterer"
    assert "float32" in tags.transformer_tags.preserves_dtype
    assert Both()._numbered_names(2) == ["both0", "both1"]


def test_weights_go_only_where_they_are_requested():
    y, weights = np.arange(6.0), [1, 0, 0, 0, 0, 0]
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(StandardScaler(), Mean()).fit(X, y, sample_weight=weights)
        steps = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            Mean().set_fit_request(sample_weight="importance"),
        )
        scaler, model = clone(steps).fit(X, y, importance=weights)
    assert scaler.mean_.tolist() == [5, 6]
    assert model.mean_ == 0
    with pytest.raises(TypeError, match=r"Commonest\.fit takes no argument 'sample_weight'"):
        Commonest().set_fit_request(sample_weight=True)


def test_a_clone_keeps_the_container_and_shares_no_parameter():
    model = PolynomialFeatures([1, 2]).set_output(transform="pandas")
    copy = clone(model)
    assert copy.degree == model.degree
    assert copy.degree is not model.degree
    assert isinstance(copy.fit_transform(X), pd.DataFrame)


def test_a_refit_forgets_column_names():
    model = StandardScaler().fit(pd.DataFrame(X, columns=["a", "b"])).fit(X)
    assert model.get_feature_names_out().tolist() == ["x0", "x1"]


def test_a_wide_mismatch_is_summarised():
    frame = pd.DataFrame(np.eye(2, 500)).add_prefix("gene")
    with pytest.raises(ValueError, match="and 490 more") as caught:
        StandardScaler().fit(frame).transform(frame.add_suffix("x"))
    assert len(str(caught.value)) < 600


def test_a_pickle_from_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("fastml._core.base.PICKLE_FORMAT", PICKLE_FORMAT + 1)
        saved = pickle.dumps(StandardScaler())
    with pytest.raises(ValueError, match="Upgrade fastml"):
        pickle.loads(saved)


def test_a_subclass_may_pass_on_keywords():
    class Named(StandardScaler):
        def __init__(self, name="", **others):
            super().__init__(**others)
            self.name = name

    assert repr(clone(Named("mine"))) == "Named(name='mine')"
