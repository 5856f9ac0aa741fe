"""ONNX Runtime, predicting with a model that scikit-learn fitted or, for images, one that PyTorch trained."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from ..datasets import Dataset
from ..network import PREDICTIONS, Loss, Network
from ..workload import Workload
from .chunks import in_fastest_chunks
from .contender import Model, NotEnteredError, Predictor, Trainer
from .onnx_graph import behind_scaler, export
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


def _precision_of(model: Model) -> type:
    """A Gaussian process's weights are too large for float32."""
    return np.float64 if isinstance(model, Pipeline) and hasattr(model[-1], "kernel_") else np.float32


class OnnxRuntime(ScikitLearn):
    threads = 0  # one for each core

    def adapt(self, data: Dataset) -> Dataset:
        if data.is_sparse:
            raise NotEnteredError("ONNX Runtime takes no sparse input")
        return data

    def trainer(self, workload: Workload) -> Trainer:
        if not workload.task.startswith("predict"):
            raise NotEnteredError("ONNX Runtime only predicts")
        if workload.group in ("classic", "baseline-row"):
            raise NotEnteredError("ONNX Runtime is no peer of the baselines")
        if workload.is_gaussian_process and workload.group != "frozen":
            raise NotEnteredError("ONNX Runtime races only a Gaussian process's mean")
        return partial(_train_and_export, workload) if workload.is_convolutional else super().trainer(workload)

    def freeze(self, pipeline: Model) -> Model:
        scaler, model = pipeline[0], pipeline[-1]
        return (
            replace(model, graph=behind_scaler(model.graph, scaler)) if isinstance(model, ExportedNetwork) else pipeline
        )

    def store(self, model: Model, data: Dataset, folder: Path) -> str:
        (folder / "model").write_bytes(self._graph(model, data).SerializeToString())
        return "import onnxruntime; onnxruntime.InferenceSession('model').run(None, {'X': row})"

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

    def _graph(self, model: Model, data: Dataset) -> Any:
        from skl2onnx import to_onnx

        last = model[-1] if isinstance(model, Pipeline) else model
        # One-vs-rest scores would add thousands of nodes to the graph, and change no label.
        if "decision_function_shape" in last.get_params():
            last.set_params(decision_function_shape="ovo")
        options = {"zipmap": False} if is_classifier(last) and type(last).__name__ != "LinearSVC" else {}
        options |= {"optim": "cdist"} if hasattr(last, "kernel_") else {}
        return to_onnx(model, data.X_train[:1].astype(_precision_of(model)), options={id(last): options})

    def _estimators_predictor(self, model: Model, data: Dataset) -> Predictor:
        session = self._session(self._graph(model, data))
        outputs = [session.get_outputs()[0].name]

        if data.X_train.dtype == _precision_of(model):
            return lambda X: session.run(outputs, {"X": X})[0]
        # Its classical operators compute in float32, so a user who holds float64 converts on each call.
        return lambda X: session.run(outputs, {"X": X.astype(np.float32)})[0]


class SerialOnnxRuntime(OnnxRuntime):
    """One row of a small model can be quicker without the thread pool, so both are raced."""

    threads = 1

    def trainer(self, workload: Workload) -> Trainer:
        if not workload.task.startswith("predict-row"):
            raise NotEnteredError("ONNX Runtime on one thread only races single rows")
        return super().trainer(workload)
