"""ONNX export. It requires the `onnx` package."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from nnet.activations import SINC_EPSILON
from nnet.network import Layer, Network

PRODUCER = "dropfour nnet"
OPSET = 17
# Activations that are a single ONNX operator applied to slope * x.
_ONNX_OPERATORS = {
    "unipolar": "Sigmoid",
    "tanh": "Tanh",
    "arctan": "Atan",
    "sin": "Sin",
    "cos": "Cos",
    "linear": "Identity",
    "softsign": "Softsign",
    "softplus": "Softplus",
    "relu": "Relu",
}


class _Builder:
    """A call appends a node and returns its output's name. Operands are names or constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = (f"t{index}" for index in itertools.count())

    def __call__(self, operator: str, *operands: Any, name: str = "") -> str:
        inputs = [x if isinstance(x, str) else self._add_constant(x) for x in operands]
        name = name or next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [name]))
        return name

    def _add_constant(self, values: Any) -> str:
        name = next(self._names)
        self.constants.append(numpy_helper.from_array(np.array(values, np.float32), name))
        return name


def to_onnx(network: Network) -> onnx.ModelProto:
    """A model of `predict`, from float32 `inputs` to `outputs`, with one row per sample."""
    op = _Builder()
    x = "inputs"
    for index, layer in enumerate(network.layers):
        sums = op("MatMul", x, network.get_weights(index).T)
        name = "outputs" if index == len(network.layers) - 1 else ""
        x = op("Mul", _add_activation(op, layer, sums), layer.amplify, name=name)
    inputs, outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["samples", size])
        for name, size in (("inputs", network.inputs), ("outputs", network.outputs))
    )
    graph = helper.make_graph(op.nodes, "network", [inputs], [outputs], op.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model_gen_version(
        graph, opset_imports=opsets, producer_name=PRODUCER, doc_string=network.comment
    )


def _add_activation(op: _Builder, layer: Layer, x: str) -> str:
    if layer.activation == "threshold":
        return op("Where", op("Less", x, 0), 0, layer.slope)
    sx = op("Mul", x, layer.slope)
    match layer.activation:
        case "bipolar":
            return op("Tanh", op("Mul", sx, 0.5))
        case "gauss":
            return op("Exp", op("Neg", op("Mul", sx, x)))
        case "sinc":
            return op(
                "Where", op("Less", op("Abs", x), SINC_EPSILON), 1, op("Div", op("Sin", sx), sx)
            )
        case "elliot":
            return op("Add", op("Mul", op("Softsign", sx), 0.5), 0.5)
        case "isru":
            return op("Div", x, op("Sqrt", op("Add", op("Mul", sx, x), 1)))
        case name:
            return op(_ONNX_OPERATORS[name], sx)
