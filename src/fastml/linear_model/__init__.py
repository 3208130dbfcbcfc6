"""Linear regression that stays right on badly scaled data."""

from fastml.linear_model._bayes import BayesianRidge
from fastml.linear_model._lasso import Lasso, lasso_path
from fastml.linear_model._lasso_cv import LassoCV
from fastml.linear_model._least_squares import LinearRegression
from fastml.linear_model._ridge import Ridge
from fastml.linear_model._ridge_cv import RidgeCV

__all__ = [
    "BayesianRidge",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "lasso_path",
]
