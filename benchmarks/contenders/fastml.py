"""fastml itself, which needs only its pipelines frozen, and a few workloads' parameters translated."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from ..layers import Layer, MaxPool2D, Recurrent, ReLU
from ..workload import Workload
from .contender import Contender, Model, Trainer


class Fastml(Contender):
    takes_pipelines = True

    def freeze(self, pipeline: Model) -> Model:
        from fastml import freeze

        return freeze(pipeline)

    def trainer(self, workload: Workload) -> Trainer:
        if "layers" in workload.params:
            workload = replace(workload, params=workload.params | {"layers": self.translate(workload.params["layers"])})
        if workload.task == "fit-series":
            arima = self.estimator_class(workload.estimator)
            return lambda X, y: [each.log_likelihood_ for each in arima(**workload.params).fit_many(X)]
        if workload.estimator == "sysid.NARX":
            params = dict(workload.params)
            regressor = self.estimator_class("linear_model.PolynomialRegression")(params.pop("degree"))
            workload = replace(workload, params=params | {"regressor": regressor})
        return super().trainer(workload)

    def translate(self, layers: Sequence[Layer]) -> list[Any]:
        """fastml's layers have the same names and fields, but an activation is a part of the layer before it."""
        ours: list[Any] = []
        for layer in layers:
            if isinstance(layer, ReLU):
                ours[-1] = replace(ours[-1], activation="relu")
            else:
                activation = {} if isinstance(layer, MaxPool2D | Recurrent) else {"activation": "identity"}
                ours.append(
                    self.estimator_class(f"neural_network.{type(layer).__name__}")(**asdict(layer), **activation)
                )
        return ours
