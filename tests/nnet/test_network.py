import copy
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnet
from nnet import Layer, Network

FORMULAS = {
    "threshold": lambda x, s: np.where(x >= 0, s, 0),
    "unipolar": lambda x, s: 1 / (1 + np.exp(-s * x)),
    "bipolar": lambda x, s: 2 / (1 + np.exp(-s * x)) - 1,
    "tanh": lambda x, s: np.tanh(s * x),
    "gauss": lambda x, s: np.exp(-s * x**2),
    "arctan": lambda x, s: np.arctan(s * x),
    "sin": lambda x, s: np.sin(s * x),
    "cos": lambda x, s: np.cos(s * x),
    "sinc": lambda x, s: np.sinc(s * x / math.pi),
    "elliot": lambda x, s: s * x / (2 * (1 + abs(s * x))) + 0.5,
    "linear": lambda x, s: s * x,
    "isru": lambda x, s: x / np.sqrt(1 + s * x**2),
    "softsign": lambda x, s: s * x / (1 + abs(s * x)),
    "softplus": lambda x, s: np.logaddexp(0, s * x),
    "relu": lambda x, s: np.maximum(s * x, 0),
}


def predict_with_numpy(network, x):
    for i, layer in enumerate(network.layers):
        x = layer.amplify * FORMULAS[layer.activation](x @ network.get_weights(i).T, layer.slope)
    return x


def test_activation_codes():
    assert tuple(FORMULAS) == nnet.ACTIVATIONS


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float32", 2e-5)])
@pytest.mark.parametrize("name", nnet.ACTIVATIONS)
def test_activations_match_formulas(name, dtype, tolerance):
    x = np.linspace(-40, 40, 4001)[:, None]
    network = Network.from_weights([Layer(1, name, 0.75, 1.25)], [[[1]]], dtype)
    np.testing.assert_allclose(
        network.predict(x), predict_with_numpy(network, x), tolerance, tolerance
    )


@pytest.mark.parametrize("samples", [1, 3, 7, 64, 150])
@pytest.mark.parametrize("widths", [(1,), (5, 2), (33, 70, 9), (130, 17, 40, 1)])
def test_predict_matches_numpy(widths, samples):
    network = Network(11, [Layer(units, "tanh") for units in widths], seed=1)
    x = np.random.default_rng(2).normal(size=(samples, 11))
    np.testing.assert_allclose(network.predict(x), predict_with_numpy(network, x), atol=1e-12)
    np.testing.assert_allclose(network.predict(x[0]), predict_with_numpy(network, x[0]), atol=1e-12)


def test_trace_layers():
    network = Network(3, [Layer(4, "sin"), Layer(2, "linear", slope=2)], seed=0)
    hidden, output = network.trace([1, 2, 3])
    np.testing.assert_allclose(hidden.sums, network.get_weights(0) @ [1, 2, 3])
    np.testing.assert_allclose(hidden.activations, np.sin(hidden.sums))
    np.testing.assert_allclose(output.activations, 2 * network.get_weights(1) @ hidden.activations)


def test_initial_weights_seed_and_range():
    a, b = (Network(50, [Layer(50, initial_range=0.5)], seed=3).get_weights(0) for _ in range(2))
    assert (a == b).all()
    assert -0.25 <= a.min() < -0.24 < 0.24 < a.max() <= 0.25


@pytest.mark.parametrize("duplicate", [Network.copy, copy.deepcopy])
def test_copies_are_independent(duplicate):
    network = Network(2, [Layer(3), Layer(1)], seed=0)
    network_copy = duplicate(network)
    before = network.predict([1, 2])
    network.set_weights(0, np.zeros((3, 2)))
    assert network_copy.predict([1, 2]) == before != network.predict([1, 2])


def test_predict_is_thread_safe():
    network = Network(20, [Layer(64, "tanh"), Layer(1)], seed=0)
    batches = np.random.default_rng(0).normal(size=(16, 2000, 20))
    with ThreadPoolExecutor(4) as pool:
        concurrent_outputs = list(pool.map(network.predict, batches))
    assert np.array_equal(concurrent_outputs, [network.predict(batch) for batch in batches])


def test_invalid_argument_errors():
    network = Network(3, [Layer(2)])
    with pytest.raises(ValueError, match="inputs of length 3, not 4"):
        network.predict([1, 2, 3, 4])
    with pytest.raises(ValueError, match="targets of length 2, not 1"):
        nnet.Trainer(network).step([1, 2, 3], [1])
    with pytest.raises(ValueError, match=r"\(2, 3\), not \(3, 2\)"):
        network.set_weights(0, np.zeros((3, 2)))
    with pytest.raises(ValueError, match="must be finite"):
        nnet.Trainer(network).step([1, 2, math.nan], [1, 1])
    with pytest.raises(ValueError, match="slope must be"):
        Layer(1, slope=0)


def test_matches_reference_implementation(reference_data):
    directory = reference_data / "netfiles"
    cases = json.loads((directory / "expected.json").read_text())
    assert len(cases) == 15
    for name, case in cases.items():
        network, trained = (nnet.load(directory / f"{name}{kind}.net") for kind in ("", ".trained"))
        np.testing.assert_allclose(network.predict(case["inputs"]), case["outputs"], 0, 1e-12)
        trainer = nnet.Trainer(network, learning_rate=0.1, momentum=0.5)
        error = sum(map(trainer.step, case["inputs"], case["targets"], strict=True))
        assert error == pytest.approx(case["net_error"], abs=1e-12)
        np.testing.assert_allclose(network.model.weights, trained.model.weights, 0, 1e-12)
    comma, point = (nnet.load(directory / f"mixed{kind}.net") for kind in (".decimal-comma", ""))
    assert comma.layers == point.layers
    assert (comma.model.weights == point.model.weights).all()
