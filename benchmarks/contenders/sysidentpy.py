"""SysIdentPy, whose polynomial NARMAX model stands for each of ours. It is told how many terms to keep."""

import math
import warnings
from types import SimpleNamespace

import numpy as np

from ..workload import Workload
from .contender import Contender, Model, NotEnteredError, Trainer

WIENER_TERMS = 20  # a Wiener plant has no exact form of that kind


class SysIdentPy(Contender):
    def trainer(self, workload: Workload) -> Trainer:
        family, _, kind = workload.estimator.partition(".")
        if family != "sysid":
            raise NotEnteredError("SysIdentPy only identifies plants")
        from sysidentpy.basis_function import Polynomial
        from sysidentpy.model_structure_selection import FROLS
        from sysidentpy.parameter_estimation import LeastSquares, RecursiveLeastSquares

        warnings.simplefilter("ignore")
        params = workload.params
        na, nb, degree = params.get("na", 0), params.get("nb") or params["memory"], params.get("degree", 1)
        terms = {"Hammerstein": 1 + na + nb * degree, "Wiener": WIENER_TERMS}.get(
            kind, math.comb(na + nb + degree, degree)
        )

        def identify(u: np.ndarray, y: np.ndarray) -> Model:
            model = FROLS(
                ylag=max(1, na),
                xlag=nb,
                elag=params.get("nc", 1),
                order_selection=False,
                n_terms=terms,
                estimator=RecursiveLeastSquares(lam=1.0)
                if kind == "RecursiveARMAX"
                else LeastSquares(unbiased="nc" in params),
                basis_function=Polynomial(degree),
                model_type="NARMAX" if na else "NFIR",
            ).fit(X=u, y=y[:, None])
            return SimpleNamespace(n_initial_=model.max_lag, simulate=lambda u, y: model.predict(X=u, y=y[:, None]))

        return identify
