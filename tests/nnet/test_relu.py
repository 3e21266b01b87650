"""What is specific to relu. The tests that iterate over `nnet.ACTIVATIONS` cover it too."""

import numpy as np
import pytest

import nnet
from nnet import Layer, Network, Trainer
from nnet.activations import evaluate_activation

SLOPE, AMPLIFY, RATE = 1.5, 0.5, 0.1


def create_network():
    return Network(6, [Layer(5, "relu", SLOPE, AMPLIFY), Layer(1, "linear")], seed=0)


def train_with_numpy(network, inputs, targets, batch_size):
    """The first layer's weights after one epoch of plain gradient descent."""
    hidden_weights, output_weights = network.get_weights(0), network.get_weights(1)
    for start in range(0, len(inputs), batch_size):
        x = inputs[start : start + batch_size]
        sums = x @ hidden_weights.T
        hidden = AMPLIFY * np.maximum(SLOPE * sums, 0)
        errors = (targets[start : start + batch_size] - hidden @ output_weights.T) / batch_size
        deltas = (errors @ output_weights) * AMPLIFY * SLOPE * (sums > 0)
        output_weights = output_weights + RATE * errors.T @ hidden
        hidden_weights = hidden_weights + RATE * deltas.T @ x
    return hidden_weights


@pytest.mark.parametrize(("x", "expected"), [(-2, (0, 0)), (0, (0, 0)), (2, (1.5, 0.75))])
def test_value_and_derivative(x, expected):
    assert evaluate_activation("relu", SLOPE, AMPLIFY, x) == expected


@pytest.mark.parametrize(("batch_size", "is_sparse"), [(1, False), (20, False), (20, True)])
def test_training_matches_numpy(batch_size, is_sparse):
    rng = np.random.default_rng(0)
    words = rng.integers(0, 64, (40, 1))
    inputs = (words >> np.arange(6) & 1).astype(float)
    targets = rng.uniform(-1, 1, (40, 1))
    network = create_network()
    expected = train_with_numpy(network, inputs, targets, batch_size)
    trainer = Trainer(network, RATE, 0)
    if is_sparse:
        trainer.epoch_bits(nnet.bit_layout([63]), words, targets, batch_size)
    else:
        trainer.epoch(inputs, targets, batch_size)
    np.testing.assert_allclose(network.get_weights(0), expected, atol=1e-12)


def test_text_format_stores_name_instead_of_code(tmp_path):
    text = "2 1 1 relu 1 2 L 2 2 relu 4 0.25 1 -1 -1 1 L 2 1 0 0 0 1 1 \n"
    (path := tmp_path / "absolute.net").write_text(text)
    network = nnet.load(path)
    assert network.predict([[3, 1], [1, 4]]).tolist() == [[4], [6]]  # 2 * abs(a - b)
    nnet.save(network, path)
    assert path.read_text() == text
