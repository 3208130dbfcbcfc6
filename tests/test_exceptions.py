import pickle
import sys
import warnings

import pytest
import sklearn.exceptions

from fastml import exceptions
from fastml.metrics import precision_score

every_class = pytest.mark.parametrize("name", exceptions.__all__)


@every_class
def test_an_instance_belongs_to_both_libraries_even_after_pickling(name):
    made = getattr(exceptions, name)("why")
    for instance in made, pickle.loads(pickle.dumps(made)):
        assert isinstance(instance, getattr(exceptions, name))
        assert isinstance(instance, getattr(sklearn.exceptions, name))
        assert str(instance) == "why"


@every_class
def test_without_scikit_learn_the_class_is_plain(name, monkeypatch):
    monkeypatch.delitem(sys.modules, "sklearn.exceptions")
    assert type(getattr(exceptions, name)("why")) is getattr(exceptions, name)


@pytest.mark.parametrize("library", [exceptions, sklearn.exceptions])
def test_either_librarys_filter_matches_a_warning_from_the_callers_line(library):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", library.UndefinedMetricWarning)
        precision_score([1, 0], [0, 0])
    assert [warning.filename for warning in caught] == [__file__]
