import numpy as np
import onnx
import onnxruntime
import pytest

import nnet
from nnet.onnx_format import to_onnx


@pytest.mark.parametrize("activation", nnet.ACTIVATIONS)
def test_onnx_runtime_matches_predict(activation):
    layers = [nnet.Layer(9, activation, 1.3, 0.7), nnet.Layer(2, activation, 0.6, 1.5)]
    network = nnet.Network(5, layers, seed=0)
    inputs = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)
    inputs[0] = 0
    inputs[1] = 8
    model = to_onnx(network)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (outputs,) = session.run(["outputs"], {"inputs": inputs})
    assert outputs == pytest.approx(network.predict(inputs), abs=1e-5)
