"""Gaussian process classification of any number of classes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.gaussian_process.kernels import CompoundKernel, Kernel
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from fastml._base import Classifier, Estimator, encode_labels, sharing_docs
from fastml._core import native
from fastml._parameters import Rule, one_of
from fastml._types import Data, Floats, Seed
from fastml.frozen._process import FrozenProcess
from fastml.gaussian_process._binary import BinaryGaussianProcessClassifier
from fastml.gaussian_process._process import SHARED_DOCS, read_samples


@sharing_docs(**SHARED_DOCS)
class GaussianProcessClassifier(Classifier, Estimator[list[BinaryGaussianProcessClassifier]]):
    """Gaussian process classification, by the Laplace approximation with the logistic link.

    Parameters
    ----------
    kernel : Kernel, optional
        By default, an RBF whose variance and length scale are fixed at 1.
    %(search)s
    max_iter_predict : int, default=100
        The most Newton steps towards the latent values' mode.
    warm_start : bool, default=False
        With two classes, begin at the last fit's latent values. It changes only the time.
    copy_X_train : bool, default=True
        A hint. The model always has its own copy.
    multi_class : {"one_vs_rest", "one_vs_one"}, default="one_vs_rest"
        The binary problems for more than two classes. Each has its own hyperparameters. Pairs are smaller, but give no
        probabilities.
    %(run)s

    Attributes
    ----------
    base_estimator_ : BinaryGaussianProcessClassifier, or scikit-learn's arrangement of several
    kernel_ : Kernel
        For several problems, a `CompoundKernel` of theirs.
    log_marginal_likelihood_value_ : float
        The mean over the problems.
    classes_ : ndarray
    n_classes_ : int

    Examples
    --------
    >>> model = GaussianProcessClassifier().fit([[0.0], [1.0], [4.0]], ["low", "low", "high"])
    >>> model.predict([[0.5], [3.5]]).tolist(), model.predict_proba([[0.5]]).round(2)
    (['low', 'high'], array([[0.37, 0.63]]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BinaryGaussianProcessClassifier._rules,
        "multi_class": one_of("one_vs_rest", "one_vs_one"),
    }
    _model_attributes: ClassVar[frozenset[str]] = frozenset({"base_estimator_"})

    kernel: Kernel | None
    warm_start: bool
    multi_class: str
    base_estimator_: Any
    classes_: NDArray[Any]

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        max_iter_predict: int = 100,
        warm_start: bool = False,
        copy_X_train: bool = True,
        random_state: Seed = None,
        multi_class: str = "one_vs_rest",
        n_jobs: int | None = None,
        verbose: bool | int = False,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Fit a process to each binary problem."""
        return self._run_fit(X, y)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = read_samples(self, self.kernel is None or self.kernel.requires_vector_input, data[0], reset=True)
        classes, codes = encode_labels(self, data[1], len(X))
        count, by_pairs = len(classes), self.multi_class == "one_vs_one"
        problems = 1 if count == 2 else count * (count - 1) // 2 if by_pairs else count
        parameters = {name: vars(self)[name] for name in BinaryGaussianProcessClassifier._rules}
        parameters |= {"verbose": problems > 1 and self.verbose, "max_time": self.max_time and self.max_time / problems}
        model: Any = BinaryGaussianProcessClassifier(**parameters)
        if problems > 1:
            model = (OneVsOneClassifier if by_pairs else OneVsRestClassifier)(model).fit(X, classes[codes])
        else:
            if self.warm_start and getattr(self, "n_classes_", 0) == 2:
                model.f_cached = self.base_estimator_.f_cached
            model._fit(job, X, classes[codes])
        self._store(base_estimator_=model, classes_=classes, n_classes_=count)
        self.log_marginal_likelihood_value_ = float(self._mean_likelihood([None] * problems, True))

    def _own_copy(self, name: str, value: Any) -> Any:
        return value

    def _build_predictor(self) -> list[BinaryGaussianProcessClassifier]:
        return list(getattr(self.base_estimator_, "estimators_", [self.base_estimator_]))

    def _freeze(self) -> FrozenProcess:
        each = [problem._freeze() for problem in self._predictor]
        problems, by_pairs = (
            [frozen.problems[0] for frozen in each],
            isinstance(self.base_estimator_, OneVsOneClassifier),
        )
        return replace(each[0], classes=self.classes_, problems=problems, by_pairs=by_pairs)

    @property
    def kernel_(self) -> Kernel:
        kernels = [problem.kernel_ for problem in self._predictor]
        return kernels[0] if len(kernels) == 1 else CompoundKernel(kernels)

    def _read(self, X: Data) -> Data:
        for problem in self._predictor:
            vars(problem)["n_jobs"] = self.n_jobs
        return read_samples(self, self._predictor[0]._current().kernel.takes_vectors, X)

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class of each row; with pairs, that which wins most of them."""
        X = self._read(X)
        if isinstance(model := self.base_estimator_, OneVsRestClassifier):
            winners = self._against_the_rest(X).argmax(axis=1)
        else:
            winners = model.classes_.searchsorted(model.predict(X))
        labels: NDArray[Any] = self.classes_[winners]
        return labels

    def _against_the_rest(self, X: Data) -> Floats:
        return np.column_stack([problem.predict_proba(X)[:, 1] for problem in self._predictor])

    def predict_proba(self, X: Data) -> Floats:
        """A column for each of `classes_`."""
        X = self._read(X)
        if isinstance(self.base_estimator_, OneVsOneClassifier):
            raise ValueError("one_vs_one multi-class mode gives no probabilities. Use one_vs_rest.")
        if len(self._predictor) == 1:
            return self._predictor[0].predict_proba(X)
        scores = self._against_the_rest(X).clip(np.finfo(float).tiny)
        return scores / scores.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def latent_mean_and_variance(self, X: Data) -> tuple[Floats, Floats]:
        """Of the function whose logistic is the second class's probability, at each row. For two classes only."""
        X = self._read(X)
        if len(self._predictor) > 1:
            raise ValueError(
                f"The latent function is only for binary classification, not {len(self.classes_)} classes."
            )
        return self._predictor[0].latent_mean_and_variance(X)

    def _mean_likelihood(self, thetas: Any, clone_kernel: bool) -> Any:
        pairs = zip(self._predictor, thetas, strict=True)
        return np.mean([problem.log_marginal_likelihood(theta, False, clone_kernel) for problem, theta in pairs])

    def log_marginal_likelihood(
        self, theta: Data = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """As `GaussianProcessRegressor`'s. For more than two classes it is the problems' mean, and has no gradient.

        `theta` is then for all of them alike, or has each one's in turn.
        """
        problems = self._predictor
        if len(problems) == 1 or (theta is None and eval_gradient):
            return problems[0].log_marginal_likelihood(theta, eval_gradient, clone_kernel)
        if eval_gradient:
            raise NotImplementedError("The likelihood's gradient is only for two classes.")
        count = problems[0].kernel_.n_dims
        if theta is None or len(theta) == count:
            return self._mean_likelihood([theta] * len(problems), clone_kernel)
        if len(theta) != count * len(problems):
            raise ValueError(f"theta must hold {count} or {count * len(problems)} values, but it has {len(theta)}.")
        return self._mean_likelihood(np.reshape(theta, (-1, count)), clone_kernel)
