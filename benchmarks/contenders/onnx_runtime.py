"""ONNX Runtime, predicting with a model that scikit-learn fitted or, for images, one that PyTorch trained."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..datasets import Dataset
from ..network import PREDICTIONS, Loss, Network
from ..workload import Workload
from .chunks import in_fastest_chunks
from .contender import Model, NotEnteredError, Predictor, Trainer
from .onnx_graph import export
from .pytorch import trained_model
from .scikit_learn import ScikitLearn


@dataclass(frozen=True)
class ExportedNetwork:
    graph: Any
    loss: Loss
    n_iter_: int


def _train_and_export(workload: Workload, X: np.ndarray, y: np.ndarray) -> ExportedNetwork:
    network = Network.of(workload, y)
    return ExportedNetwork(export(network, trained_model(network, X, y), X.shape[1:]), network.loss, network.epochs)


class OnnxRuntime(ScikitLearn):
    threads = 0  # one for each core

    def adapt(self, data: Dataset) -> Dataset:
        if data.is_sparse:
            raise NotEnteredError("ONNX Runtime takes no sparse input")
        return data

    def trainer(self, workload: Workload) -> Trainer:
        if not workload.task.startswith("predict"):
            raise NotEnteredError("ONNX Runtime only predicts")
        if workload.is_gaussian_process:
            raise NotEnteredError("ONNX Runtime races no Gaussian processes")
        return partial(_train_and_export, workload) if workload.is_convolutional else super().trainer(workload)

    def predictor(self, model: Model, data: Dataset) -> Predictor:
        if not isinstance(model, ExportedNetwork):
            return self._estimators_predictor(model, data)
        session, prediction = self._session(model.graph), PREDICTIONS[model.loss]
        outputs = [session.get_outputs()[0].name]
        return in_fastest_chunks(lambda X: prediction(session.run(outputs, {"X": X})[0]), data.X_test)

    def _session(self, graph: Any) -> Any:
        from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions

        settings = SessionOptions()
        settings.intra_op_num_threads = self.threads
        settings.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        return InferenceSession(graph.SerializeToString(), settings, providers=["CPUExecutionProvider"])

    def _estimators_predictor(self, model: Model, data: Dataset) -> Predictor:
        from skl2onnx import to_onnx

        # One-vs-rest scores would add thousands of nodes to the graph, and change no label.
        if "decision_function_shape" in model.get_params():
            model.set_params(decision_function_shape="ovo")
        options = {"zipmap": False} if is_classifier(model) else None
        session = self._session(to_onnx(model, data.X_train[:1].astype(np.float32), options=options))
        outputs = [session.get_outputs()[0].name]

        if data.X_train.dtype == np.float32:
            return lambda X: session.run(outputs, {"X": X})[0]
        # Its classical operators compute in float32, so a user who holds float64 converts on each call.
        return lambda X: session.run(outputs, {"X": X.astype(np.float32)})[0]


class SerialOnnxRuntime(OnnxRuntime):
    """One row of a small model can be quicker without the thread pool, so both are raced."""

    threads = 1

    def trainer(self, workload: Workload) -> Trainer:
        if workload.task != "predict-row":
            raise NotEnteredError("ONNX Runtime on one thread only races single rows")
        return super().trainer(workload)
