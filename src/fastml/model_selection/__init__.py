"""Splits of the data, and scores on the rows that a model has not seen."""

from fastml.model_selection._bias_variance import bias_variance
from fastml.model_selection._cross_validation import cross_val_score
from fastml.model_selection._folds import KFold, StratifiedKFold, check_cv
from fastml.model_selection._holdout import train_test_split

__all__ = [
    "KFold",
    "StratifiedKFold",
    "bias_variance",
    "check_cv",
    "cross_val_score",
    "train_test_split",
]
