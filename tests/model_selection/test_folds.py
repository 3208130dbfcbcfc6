import numpy as np
import pytest
import sklearn.model_selection
from numpy.testing import assert_equal

from fastml.model_selection import KFold, StratifiedKFold, check_cv

Y = np.random.default_rng(0).choice(["c", "a", "d", "b"], 103, p=[0.5, 0.2, 0.2, 0.1])


@pytest.mark.parametrize("kind", [KFold, StratifiedKFold])
@pytest.mark.parametrize("n_splits", [2, 3, 7])
@pytest.mark.parametrize("seed", [None, 0, 1])
def test_a_seed_gives_scikit_learns_folds(kind, n_splits, seed):
    ours, theirs = (
        splitter(n_splits, shuffle=seed is not None, random_state=seed)
        for splitter in (kind, getattr(sklearn.model_selection, kind.__name__))
    )
    for _ in range(2):
        assert_equal(list(ours.split(Y, Y)), list(theirs.split(Y, Y)))
    assert (repr(ours), ours.get_n_splits()) == (repr(theirs), n_splits)


def test_as_many_folds_as_rows_leave_each_out():
    assert [test.tolist() for _, test in KFold(300).split(range(300))] == [[i] for i in range(300)]


def test_a_generator_shuffles_anew_and_keeps_the_balance():
    folds = StratifiedKFold(4, shuffle=True, random_state=np.random.default_rng(0))
    first, second = ([test for _, test in folds.split(Y, Y)] for _ in range(2))
    assert first[0].tolist() != second[0].tolist()
    assert sorted(np.concatenate(first)) == list(range(len(Y)))
    assert np.ptp([np.unique(Y[test], return_counts=True)[1] for test in first], axis=0).max() == 1


def test_rare_classes_and_groups_bring_a_warning():
    with pytest.warns(UserWarning, match="only 1 rows"):
        StratifiedKFold(2).split([0, 0, 1], [0, 0, 1])
    with pytest.warns(UserWarning, match="groups"):
        KFold(2).split(Y, groups=Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KFold(1), "n_splits must be at least 2"),
        (lambda: KFold(random_state=0), "shuffle=True"),
        (lambda: KFold(3).split([1, 2]), "n_samples=2"),
        (lambda: KFold(2).split([1, 2], [1]), "X has 2, y has 1"),
        (lambda: StratifiedKFold(2).split([1, 2]), "y is None"),
        (lambda: StratifiedKFold(2).split([1, 2], [0.5, 1.5]), "continuous"),
        (lambda: StratifiedKFold(2).split([1, 2], [0, 1]), "largest class"),
        (lambda: check_cv("five"), "cv must be"),
        (lambda: check_cv(iter([])), "no splits"),
        (lambda: list(check_cv([([0], [2])]).split([1, 2])), "indices of the rows"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_number_is_stratified_only_for_a_classifiers_labels():
    assert type(check_cv(3, Y, classifier=True)) is StratifiedKFold
    assert type(check_cv(3, Y)) is type(check_cv(3, [0.5], classifier=True)) is KFold
    assert check_cv(None).get_n_splits() == 5


def test_a_splitter_passes_through_and_listed_splits_can_be_reused():
    splitter = sklearn.model_selection.LeaveOneOut()
    assert check_cv(splitter) is splitter
    given = check_cv(iter([([0, 1], [2]), ([False, True, True], [True, False, False])]))
    for _ in range(given.get_n_splits()):
        assert_equal(list(given.split([7, 8, 9])), [([0, 1], [2]), ([1, 2], [0])])
