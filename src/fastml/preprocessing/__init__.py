"""Scaling of columns and rows, and features made from others."""

from fastml.preprocessing._polynomial import PolynomialFeatures
from fastml.preprocessing._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from fastml.preprocessing._stateless import Binarizer, Normalizer

__all__ = [
    "Binarizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "Normalizer",
    "PolynomialFeatures",
    "RobustScaler",
    "StandardScaler",
]
