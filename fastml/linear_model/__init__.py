"""Linear models, with their statistics."""

from fastml.linear_model._diagnosis import Diagnosis
from fastml.linear_model._elastic_net import ElasticNet, Lasso
from fastml.linear_model._elastic_net_search import ElasticNetCV, LassoCV
from fastml.linear_model._generalized import GeneralizedLinearModel
from fastml.linear_model._logistic import LogisticRegression
from fastml.linear_model._online import Adaline, Perceptron
from fastml.linear_model._ordinary import LinearRegression
from fastml.linear_model._polynomial import PolynomialRegression
from fastml.linear_model._probabilistic import LeastSquaresProbabilisticClassifier
from fastml.linear_model._ridge import Ridge, RidgeCV

__all__ = [
    "Adaline",
    "Diagnosis",
    "ElasticNet",
    "ElasticNetCV",
    "GeneralizedLinearModel",
    "Lasso",
    "LassoCV",
    "LeastSquaresProbabilisticClassifier",
    "LinearRegression",
    "LogisticRegression",
    "Perceptron",
    "PolynomialRegression",
    "Ridge",
    "RidgeCV",
]
