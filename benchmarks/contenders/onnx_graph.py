"""A convolutional network that PyTorch trained, written as an ONNX graph."""

from typing import Any

import numpy as np

from ..layers import BatchNorm, Conv2D, Dense, MaxPool2D, ReLU, Shape, output_shape
from ..network import Network
from .pytorch import Module

OPSET = 21


def export(network: Network, model: Module, shape: Shape) -> Any:
    """Return a model from float32 images "X", channels last, to the last layer's outputs."""
    from onnx import TensorProto, helper, numpy_helper

    inputs = [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, *shape])]
    nodes, constants = [], []

    def add(operator: str, *weights: np.ndarray, **attributes: Any) -> None:
        name, source = f"{operator}{len(nodes)}", nodes[-1].output[0] if nodes else "X"
        names = [f"{name}.{index}" for index in range(len(weights))]
        constants.extend(map(numpy_helper.from_array, weights, names))
        nodes.append(helper.make_node(operator, [source, *names], [name], **attributes))

    # PyTorch's order of arrays is ONNX's for each of these layers. Only a count of batches is left out.
    states = ([each.numpy() for each in module.state_dict().values() if each.ndim] for module in model)
    trained = filter(None, states)

    add("Transpose", perm=[0, 3, 1, 2])
    for layer in network.layers:
        match layer:
            case Conv2D(_, _, stride, padding):
                add("Conv", *next(trained), strides=[stride] * 2, pads=[padding] * 4)
            case BatchNorm(_, epsilon):
                add("BatchNormalization", *next(trained), epsilon=epsilon)
            case MaxPool2D(size):
                add("MaxPool", kernel_shape=[size] * 2, strides=[size] * 2)
            case ReLU():
                add("Relu")
            case Dense():
                if len(shape) > 1:
                    add("Transpose", perm=[0, 2, 3, 1])
                    add("Flatten")
                add("Gemm", *next(trained), transB=1)
        shape = output_shape(layer, shape)

    outputs = [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [None, *shape])]
    graph = helper.make_graph(nodes, "network", inputs, outputs, constants)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def behind_scaler(model: Any, scaler: Any) -> Any:
    """Put a `StandardScaler` of the flattened images in front of an exported model."""
    from onnx import helper, numpy_helper

    graph = model.graph
    shape = [axis.dim_value for axis in graph.input[0].type.tensor_type.shape.dim[1:]]
    for name, values in {"mean": scaler.mean_, "factor": 1 / scaler.scale_}.items():
        graph.initializer.append(numpy_helper.from_array(values.astype(np.float32).reshape(shape), name))
    graph.node[0].input[0] = "scaled"
    graph.node.insert(0, helper.make_node("Mul", ["centred", "factor"], ["scaled"]))
    graph.node.insert(0, helper.make_node("Sub", ["X", "mean"], ["centred"]))
    return model
