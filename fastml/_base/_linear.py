"""What the models that have a `coef_` and an `intercept_` share."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastml._base._described import Described
from fastml._base._estimator import as_configured_csr
from fastml._base._scores import Classifier, Regressor
from fastml._samples import densified
from fastml._types import Data
from fastml.frozen._linear import FrozenLinear


def float_type(X: Data) -> type[np.floating[Any]]:
    """Of the fitted attributes, as scikit-learn has it."""
    return np.float32 if X.dtype == np.float32 else np.float64


class TakesSparse:
    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags


class LinearModel(Described):
    _task: ClassVar[str] = "values"
    _model_attributes = _editable_attributes = frozenset({"coef_", "intercept_", "classes_"})

    coef_: Any
    intercept_: Any

    def _own_copy(self, name: str, value: Any) -> Any:
        copy = super()._own_copy(name, value)
        if name == "classes_":
            return copy
        copy = copy.astype(float_type(copy), copy=False)
        return copy if copy.ndim else copy[()]

    def _describe(self) -> FrozenLinear:
        weights, intercepts = densified(self.coef_), np.asarray(self.intercept_)
        if intercepts.ndim == 0:
            intercepts = intercepts.repeat(len(weights) if weights.ndim == 2 else 1)
        classes = vars(self).get("classes_")
        return FrozenLinear(classes, weights, intercepts, self._task, keeps_float32=weights.dtype == np.float32)


class LinearRegressor(Regressor, LinearModel):
    def predict(self, X: Data) -> NDArray[Any]:
        """A value for each row, or for each row and target."""
        return self._answer("predict", X)  # type: ignore[no-any-return]


class Classifies(Classifier, Described):
    classes_: NDArray[Any]

    def predict(self, X: Data) -> NDArray[Any]:
        """The class with the greatest score."""
        return self._answer("predict", X)  # type: ignore[no-any-return]


class GivesChances(Classifies):
    def predict_proba(self, X: Data) -> NDArray[Any]:
        """Each class's probability, in the order of `classes_`."""
        return self._answer("predict_proba", X)  # type: ignore[no-any-return]

    def predict_log_proba(self, X: Data) -> NDArray[Any]:
        """Their logarithms, which stay finite where the probabilities round to zero."""
        return self._answer("predict_log_proba", X)  # type: ignore[no-any-return]


class LinearClassifier(Classifies, LinearModel):
    _task = "margins"

    def decision_function(self, X: Data) -> NDArray[Any]:
        """Of two classes, one value that is positive for the second. Of more, one for each."""
        return self._answer("decision_function", X)  # type: ignore[no-any-return]


class Sparsifies(LinearModel):
    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which is smaller to store after an L1 penalty."""
        check_is_fitted(self)
        self.coef_ = as_configured_csr(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array."""
        check_is_fitted(self)
        self.coef_ = densified(self.coef_)
        return self
