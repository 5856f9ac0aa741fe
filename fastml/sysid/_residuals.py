"""Whether a model has left anything in its errors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from fastml._parameters import AT_LEAST_ONE, PROPER_FRACTION, check_parameters
from fastml._types import Floats
from fastml.timeseries import acf, ccf, ljung_box

_RULES = {"lags": AT_LEAST_ONE, "level": PROPER_FRACTION}


@dataclass(frozen=True)
class ResidualCheck:
    """What `check_residuals` finds. Errors that are not white call for higher noise orders, and errors that follow an
    input call for higher orders of the plant, another delay or a nonlinear model.

    Attributes
    ----------
    is_white, is_independent : bool
        Whether the p values pass at the level. The inputs share its risk.
    whiteness_pvalue : float
        Of Ljung and Box's test.
    input_pvalues : ndarray of shape (n_inputs,)
        That the errors are uncorrelated with each input, now and in the past. They allow for the input's colour.
    autocorrelation : ndarray of shape (lags + 1,)
    input_correlation : ndarray of shape (n_inputs, 2 * lags + 1)
        Of the error at t with each input at t - k, for k from -lags to lags. A peak at k < 0 is feedback, and no fault.
    bound : float
        Within which a white error's correlation lies, at the level.
    """

    is_white: bool
    is_independent: bool
    whiteness_pvalue: float
    input_pvalues: Floats
    autocorrelation: Floats
    input_correlation: Floats
    bound: float

    def __str__(self) -> str:
        inputs = ", ".join(f"{each:.3g}" for each in self.input_pvalues)
        return (
            f"The errors are {'' if self.is_white else 'not '}white (p = {self.whiteness_pvalue:.3g}), and "
            f"{'' if self.is_independent else 'not '}independent of the input (p = {inputs})."
        )


def _independence(errors: Floats, signal: Floats, correlations: Floats) -> float:
    """The correlations' covariance is the sum, over lags, of the two signals' own autocorrelations multiplied."""
    size = len(correlations)
    window = 1 - np.arange(size) / size  # Bartlett's, which keeps the covariance positive
    own, others = (
        np.concatenate([each[:0:-1], each]) for each in (acf(errors, size - 1) * window, acf(signal, 2 * size - 2))
    )
    inverse, rank = linalg.pinvh(linalg.toeplitz(np.convolve(others, own, "valid")[size - 1 :]), return_rank=True)
    return float(special.chdtrc(rank, len(errors) * correlations @ inverse @ correlations))


def check_residuals(errors: Floats, inputs: Floats, lags: int, level: float, fitted: int) -> ResidualCheck:
    check_parameters("check_residuals", _RULES, locals())
    if len(errors) <= 2 * lags:
        raise ValueError(
            f"There are {len(errors)} errors, which is too few for {lags} lags. Ask for under half as many."
        )
    own, whiteness = np.eye(1, lags + 1)[0], 1.0
    correlations, pvalues = np.zeros((len(inputs), 2 * lags + 1)), np.ones(len(inputs))
    if np.ptp(errors):
        own, whiteness = acf(errors, lags), ljung_box(errors, lags, min(fitted, lags - 1)).pvalue
        for k in np.ptp(inputs, axis=1).nonzero()[0]:
            correlations[k, lags::-1] = ccf(inputs[k], errors, lags + 1, adjusted=False)
            correlations[k, lags:] = ccf(errors, inputs[k], lags + 1, adjusted=False)
            pvalues[k] = _independence(errors, inputs[k], correlations[k, lags:])
    risk = 1 - level
    bound = float(special.ndtri(1 - risk / 2) / np.sqrt(len(errors)))
    return ResidualCheck(
        whiteness > risk, bool(pvalues.min() > risk / len(inputs)), whiteness, pvalues, own, correlations, bound
    )
