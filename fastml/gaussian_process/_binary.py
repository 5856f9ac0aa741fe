"""Gaussian process classification of two classes."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel
from sklearn.utils import Tags

from fastml._base import Classifier, encode_labels, warn_of_shortfall
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, Rule
from fastml._types import Data, Floats, Indices, Seed
from fastml.gaussian_process._laplace import Laplace
from fastml.gaussian_process._predictor import ProcessPredictor, WatchedKernel, as_doubles
from fastml.gaussian_process._prior import make_prior
from fastml.gaussian_process._process import RULES, ExactProcess, read_samples


class BinaryGaussianProcessClassifier(Classifier, ExactProcess):
    """One of `GaussianProcessClassifier`'s problems, whose parameters it shares.

    Attributes
    ----------
    kernel_ : Kernel
    X_train_, y_train_, classes_ : ndarray
        The second holds 0 and 1.
    pi_ : ndarray of shape (n_samples,)
        The probability of the second class at each row's most likely latent value.
    f_cached : ndarray of shape (n_samples,)
        Those values.
    W_sr_ : ndarray of shape (n_samples,)
        The root of the loss's curvature there.
    L_ : ndarray of shape (n_samples, n_samples)
    log_marginal_likelihood_value_ : float
    """

    _rules: ClassVar[Mapping[str, Rule]] = RULES | {"max_iter_predict": AT_LEAST_ONE}
    _model_attributes: ClassVar[frozenset[str]] = ExactProcess._model_attributes | {
        "X_train_",
        "y_train_",
        "pi_",
        "W_sr_",
        "classes_",
    }

    max_iter_predict: int
    y_train_: Indices
    pi_: Floats
    W_sr_: Floats
    classes_: NDArray[Any]
    f_cached: Floats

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
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Choose the hyperparameters, and find the most likely latent values."""
        return self._run_fit(X, y)

    def _fit(self, job: native.Job, *data: Any) -> None:
        kernel = ConstantKernel(1.0, "fixed") * RBF(1.0, "fixed") if self.kernel is None else clone(self.kernel)
        X = read_samples(self, kernel.requires_vector_input, data[0], reset=True)
        classes, labels = encode_labels(self, data[1], len(X))
        if len(classes) > 2:
            raise ValueError("Only binary classification is supported. For more, use GaussianProcessClassifier.")
        require_memory(16.0 * len(X) ** 2, f"A Gaussian process classifier on {len(X):,} rows", "Use fewer, or an SVC.")
        prior = make_prior(kernel, X := np.array(X, order="C"))
        laplace = Laplace(job, prior, prior.sites(X), labels, self.max_iter_predict)
        if self.warm_start and len(getattr(self, "f_cached", ())) == len(X):
            laplace.guess = self.f_cached
        self._optimise(job, kernel, laplace)
        mode = laplace.find_mode(make_prior(kernel, X))
        if mode.last_step:
            warn_of_shortfall(
                f"The latent values did not converge: the last step moved them {mode.last_step:.2g}. "
                "Raise max_iter_predict."
            )
        self._store(
            kernel_=kernel,
            X_train_=X,
            y_train_=labels,
            classes_=classes,
            pi_=expit(mode.latent),
            W_sr_=mode.roots,
            log_marginal_likelihood_value_=mode.likelihood,
            _factor=mode.factor.values,
            f_cached=mode.latent,
        )

    def _build_predictor(self) -> ProcessPredictor:
        X = self.X_train_
        if not (self.y_train_.shape == self.pi_.shape == self.W_sr_.shape == (len(X),) and self.classes_.shape == (2,)):
            raise ValueError("The model is damaged: its y_train_, pi_, W_sr_ or classes_ has the wrong shape.")
        weights = as_doubles(self.y_train_ - self.pi_)[:, None]
        kernel = WatchedKernel(self.kernel_, X)
        return ProcessPredictor(kernel, X, weights, self._triangle(len(X)), as_doubles(self.W_sr_))

    def _likelihood(self, job: native.Job, predictor: ProcessPredictor) -> Laplace:
        laplace = Laplace(job, predictor.prior, predictor.sites, self.y_train_, self.max_iter_predict)
        laplace.guess = self.f_cached
        return laplace

    def latent_mean_and_variance(self, X: Data) -> tuple[Floats, Floats]:
        """Of the function whose logistic is the second class's probability, at each row."""
        predictor, X = self._read_new(X)
        means, variances = predictor.predict(X, self.n_jobs, True)
        return means[:, 0], variances

    def predict(self, X: Data) -> NDArray[Any]:
        """The more probable class of each row."""
        predictor, X = self._read_new(X)
        second = predictor.predict(X, self.n_jobs, False)[0][:, 0] > 0
        return self.classes_[second.astype(np.intp)]

    def predict_proba(self, X: Data) -> Floats:
        """A column for each of `classes_`: the logistic function, averaged over the latent value's distribution."""
        second = native.expected_logistic(*map(as_doubles, self.latent_mean_and_variance(X)))
        return np.column_stack([1 - second, second])

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        assert tags.classifier_tags
        tags.classifier_tags.multi_class = False
        return tags
