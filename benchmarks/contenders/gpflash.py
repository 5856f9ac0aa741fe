"""GpFlash, with its own optimiser."""

from typing import Any, Self

import numpy as np

from .process_library import Process, ProcessLibrary

# GpFlash's value of `sig2_f_val` for a noise variance that is a hyperparameter.
ESTIMATED = -1.0
# scikit-learn's bounds on every hyperparameter.
LOWER, UPPER = 1e-5, 1e5


class GpflashProcess(Process):
    def options(self) -> Any:
        import gpflash

        options = gpflash.OptzOptions()
        options.model_options.kernel_id = gpflash.KernelId.Matern52 if self.is_matern else gpflash.KernelId.SqExp
        options.model_options.has_mean_model_constant = False
        # The length scales' start can't be set. On standardised features, GpFlash chooses about 1.
        options.hp_sig2_k_init, options.hp_sig2_f_val_init = self.start[0], self.start[-1]
        return options

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import gpflash

        self.X, self.y, self.model = X, y, gpflash.GaussianProcess(self.options())
        if self.optimises:
            self.model.fit(X, y, sig2_f_val=ESTIMATED)
        else:
            self.model.make_posterior(X, y, _struct(self.start), sig2_f_val=ESTIMATED)
        self.noise = self.model.hp_val_struct().hp_sig2_f_val
        return self

    def log_marginal_likelihood(self, theta: np.ndarray, eval_gradient: bool) -> tuple[float, Any]:
        struct = _struct(np.exp(theta))
        result = self.model.eval_mll(self.X, self.y, struct, return_mll_gradient=eval_gradient, sig2_f_val=ESTIMATED)
        return result.mll, result.mll_hp_grad_struct

    def hyperparameters(self) -> np.ndarray:
        struct = self.model.hp_val_struct()
        return np.r_[struct.hp_sig2_k, 1 / struct.hp_gamma_vec, struct.hp_sig2_f_val]

    def moments(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        prediction = self.model.predict(X)
        return prediction.mean_post_vec, prediction.var_post_vec + self.noise


class WideGpflashProcess(GpflashProcess):
    def options(self) -> Any:
        options = super().options()
        options.scale_variance_bounds_by_residual_var = False
        options.hp_gamma_lb_vec, options.hp_gamma_ub_vec = [1 / UPPER], [1 / LOWER]
        options.hp_sig2_k_lb = options.hp_sig2_f_val_lb = LOWER
        options.hp_sig2_k_ub = options.hp_sig2_f_val_ub = UPPER
        return options


class Gpflash(ProcessLibrary):
    regressor = GpflashProcess


class WideGpflash(ProcessLibrary):
    """With scikit-learn's bounds. GpFlash's own are narrower, which is quicker but can cost it likelihood."""

    regressor = WideGpflashProcess


def _struct(hyperparameters: np.ndarray) -> Any:
    import gpflash

    struct = gpflash.HpVal()
    struct.hp_sig2_k, struct.hp_sig2_f_val = hyperparameters[0], hyperparameters[-1]
    struct.hp_gamma_vec = 1 / hyperparameters[1:-1]
    return struct
