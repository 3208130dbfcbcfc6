"""Splits of the data, and scores on the rows that a model has not seen."""

from fastml.model_selection._folds import KFold, StratifiedKFold, check_cv

__all__ = ["KFold", "StratifiedKFold", "check_cv"]
