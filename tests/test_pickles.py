"""What a saved model holds, and that models saved by earlier versions and on other CPUs load."""

import io
import pickle

import joblib
import pytest
from numpy.testing import assert_allclose, assert_equal

import stored
from public import ESTIMATORS, PUBLIC, Example, answers

every_estimator = pytest.mark.parametrize("name", stored.STORED)
every_file = pytest.mark.parametrize(
    "path", sorted(stored.FOLDER.glob("*.pickle")), ids=lambda path: path.stem
)


class Inspector(pickle.Unpickler):
    """Notes every class and function that a pickle names."""

    def __init__(self, saved):
        super().__init__(io.BytesIO(saved))
        self.named = set()

    def find_class(self, module, name):
        self.named.add(found := super().find_class(module, name))
        return found


def assert_same_answers(found, expected):
    assert found.keys() >= expected.keys()
    for method, values in expected.items():
        assert_allclose(found[method], values, rtol=1e-10, atol=1e-12, err_msg=method)


@every_estimator
def test_each_estimator_has_a_stored_pickle(name):
    assert stored.path_of(name).exists(), "Run: python tests/stored.py"


@pytest.mark.kernel
@every_file
def test_a_stored_model_gives_its_stored_answers(path):
    saved = pickle.loads(path.read_bytes())
    model, X = saved["model"], stored.rows_for(path.stem, saved["X"])
    assert type(model) is stored.STORED[path.stem]
    assert_same_answers(answers(model, X, saved["y"]), saved["answers"])


@pytest.mark.kernel
@every_file
def test_a_stored_model_can_go_on_learning(path):
    saved = pickle.loads(path.read_bytes())
    X, y, old = stored.rows_for(path.stem, saved["X"]), saved["y"], saved["model"]
    new = type(old)(**old.get_params()).fit(X, y)
    learn = "partial_fit" if hasattr(old, "partial_fit") else "fit"
    assert_same_answers(*(answers(getattr(model, learn)(2 * X, y), X, y) for model in (old, new)))


@every_estimator
def test_a_pickle_names_only_what_is_public_and_numpys_arrays(name):
    inspector = Inspector(stored.record(name))
    inspector.load()
    ours = {found for found in inspector.named if not found.__module__.startswith("numpy")}
    assert stored.STORED[name] in ours
    assert ours <= {*PUBLIC.values(), stored.STORED[name]}


@pytest.mark.kernel
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_model_works_from_a_read_only_memory_map(name, tmp_path):
    example = Example()
    X, y, model = example.X, example.y, example.instance(name)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_same_answers(answers(mapped, X, y), answers(model, X, y))
    if hasattr(model, "partial_fit"):
        assert_equal(*(answers(each.partial_fit(2 * X), X, y) for each in (mapped, model)))
