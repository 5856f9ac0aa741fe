"""GPy, with its default L-BFGS-B."""

from typing import Any, Self

import numpy as np

from .process_library import Process, ProcessLibrary


class GPyProcess(Process):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from GPy import kern, models
        from paramz.transformations import Exponent

        kind = kern.Matern52 if self.is_matern else kern.RBF
        kernel = kind(X.shape[1], variance=self.start[0], lengthscale=self.start[1:-1], ARD=True)
        self.model = models.GPRegression(X, y[:, None], kernel, noise_var=self.start[-1])
        if self.optimises:
            # In logarithms it needs fewer steps than under its default softplus, which can also stop it early.
            self.model.constrain(Exponent(), warning=False)
            self.model.optimize()
        return self

    def update(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model.set_XY(np.vstack([self.model.X, X]), np.vstack([self.model.Y, y[:, None]]))
        return self

    def log_marginal_likelihood(self, theta: np.ndarray, eval_gradient: bool) -> tuple[float, Any]:
        self.model[:] = np.exp(theta)  # even with the same values, this empties the caches and does the work
        return self.model.log_likelihood(), self.model.gradient

    def hyperparameters(self) -> np.ndarray:
        return self.model.param_array

    def moments(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.model.predict(X)
        return mean[:, 0], variance[:, 0]


class GPy(ProcessLibrary):
    regressor = GPyProcess
