"""Support vector machines."""

from fastml.svm._classifiers import SVC, NuSVC
from fastml.svm._l1_min_c import l1_min_c
from fastml.svm._linear import LinearSVC, LinearSVR
from fastml.svm._one_class import OneClassSVM
from fastml.svm._regressors import SVR, NuSVR
from fastml.svm._search import SVCCV, SVRCV

__all__ = ["SVC", "SVCCV", "SVR", "SVRCV", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]
