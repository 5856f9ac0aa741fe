"""ONNX Runtime, predicting with a model that scikit-learn fitted and skl2onnx exported."""

import numpy as np
from sklearn.base import is_classifier

from ..datasets import Dataset
from ..workload import Workload
from .contender import Model, NotEnteredError, Predictor, Trainer
from .scikit_learn import ScikitLearn


class OnnxRuntime(ScikitLearn):
    threads = 0  # one for each core

    def adapt(self, data: Dataset) -> Dataset:
        if data.is_sparse:
            raise NotEnteredError("ONNX Runtime takes no sparse input")
        return data

    def trainer(self, workload: Workload) -> Trainer:
        if not workload.task.startswith("predict"):
            raise NotEnteredError("ONNX Runtime only predicts")
        return super().trainer(workload)

    def predictor(self, model: Model, data: Dataset) -> Predictor:
        from onnxruntime import InferenceSession, SessionOptions
        from skl2onnx import to_onnx

        # One-vs-rest scores would add thousands of nodes to the graph, and change no label.
        if "decision_function_shape" in model.get_params():
            model.set_params(decision_function_shape="ovo")
        options = {"zipmap": False} if is_classifier(model) else None
        graph = to_onnx(model, data.X_train[:1].astype(np.float32), options=options)
        settings = SessionOptions()
        settings.intra_op_num_threads = self.threads
        session = InferenceSession(graph.SerializeToString(), settings, providers=["CPUExecutionProvider"])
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
