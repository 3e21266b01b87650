import numpy as np
import pytest

import nnet
from nnet import Layer, Network, Trainer
from nnet.threads import ThreadPool

XOR = nnet.with_bias([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


def estimate_negative_gradients(network, x, targets):
    """Minus the gradient of the mean error, by central differences."""
    descents = []
    for layer in range(len(network.layers)):
        weights = network.get_weights(layer)
        descents.append(np.zeros_like(weights))
        for index in np.ndindex(weights.shape):
            for sign in 1, -1:
                perturbed = weights.copy()
                perturbed[index] += sign * 1e-6
                network.set_weights(layer, perturbed)
                descents[-1][index] -= sign * network.total_error(x, targets) / 2e-6 / len(x)
        network.set_weights(layer, weights)
    return descents


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-6), ("float32", 3e-4)])
@pytest.mark.parametrize("samples", [1, 3, 70])
@pytest.mark.parametrize("name", nnet.ACTIVATIONS)
def test_gradients_match_finite_differences(name, samples, dtype, tolerance):
    rng = np.random.default_rng(0)
    network = Network(3, [Layer(units, name, 0.8, 1.3) for units in (9, 4, 2)], seed=1, dtype=dtype)
    x, targets = rng.normal(size=(samples, 3)), rng.normal(size=(samples, 2))
    before = network.copy("float64")
    expected = estimate_negative_gradients(before, x, targets)
    error = Trainer(network, learning_rate=1).step(x, targets)
    assert error == pytest.approx(before.total_error(x, targets), rel=tolerance)
    for layer, descent in enumerate(expected):
        step = network.get_weights(layer) - before.get_weights(layer)
        np.testing.assert_allclose(step, descent, atol=tolerance)


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_updates_match_formulas(optimiser, batch):
    """With no hidden layer and a linear output, the descent is the delta rule's."""
    rng = np.random.default_rng(0)
    network = Network(4, [Layer(2, "linear")], seed=0)
    trainer = Trainer(network, 0.05, 0.8, optimiser=optimiser, weight_decay=0.1)
    weights = network.get_weights(0)
    velocity, squares = 0, 0
    for t in range(1, 8):
        x, targets = rng.normal(size=(batch, 4)), rng.normal(size=(batch, 2))
        descent = (targets - x @ weights.T).T @ x / batch
        if optimiser == "sgd":
            velocity = 0.05 * descent + 0.8 * velocity
            step = velocity
        else:
            velocity = 0.8 * velocity + 0.2 * descent
            squares = 0.99 * squares + 0.01 * descent**2
            step = 0.05 * velocity / (1 - 0.8**t) / np.sqrt(squares / (1 - 0.99**t))
        weights = weights * (1 - 0.05 * 0.1) + step
        trainer.step(x, targets)
    np.testing.assert_allclose(network.get_weights(0), weights, atol=1e-6)


@pytest.mark.parametrize("width", [5, 80])
def test_sparse_training_matches_dense(width):
    rng = np.random.default_rng(0)
    masks = [0b1011, 2**64 - 1, 0xFF00]
    words = rng.integers(-(2**63), 2**63, (150, 3))
    bits = [(word, bit) for word, mask in enumerate(masks) for bit in range(64) if mask >> bit & 1]
    x = np.array([words[:, word] >> bit & 1 for word, bit in bits]).T
    targets = rng.uniform(-1, 1, (150, 1))
    dense = Network(
        len(bits), [Layer(width, "softplus", initial_range=0.3), Layer(1, "tanh")], seed=0
    )
    sparse = dense.copy()
    error = Trainer(dense, 0.01, 0.5).epoch(x, targets, 100)
    sparse_error = Trainer(sparse, 0.01, 0.5).epoch_bits(
        nnet.bit_layout(masks), words, targets, 100
    )
    assert sparse_error == pytest.approx(error)
    np.testing.assert_allclose(sparse.model.weights, dense.model.weights, atol=1e-12)


def test_cross_entropy_gradient():
    network = Network.from_weights([Layer(1, "tanh")], [[[3.0]]])
    Trainer(network, 0.1, loss="cross-entropy").step([2], [-1])
    assert network.get_weights(0).item() == pytest.approx(3 + 0.1 * (-1 - np.tanh(6)) * 2)


@pytest.mark.parametrize("name", ["unipolar", "bipolar", "tanh", "softplus"])
def test_large_sums_stay_finite(name):
    network = Network.from_weights([Layer(2, name)], [[[1e4], [-1e4]]])
    Trainer(network).step([1], [0, 0])
    assert np.isfinite(network.get_weights(0)).all()


def test_fit_target_error_and_history():
    network = Network(3, [Layer(6, "tanh"), Layer(1, "linear")], seed=0)
    trainer = Trainer(network, 0.1, 0.5)
    history = nnet.fit(
        trainer,
        *XOR,
        target_error=1e-4,
        rate_decay=0.999,
        momentum_decay=0.99,
        snapshot_every=10,
        seed=0,
    )
    epochs = len(history.total_errors)
    snapshot = history.snapshots[1]
    assert history.stopped_by == "target error"
    assert network.total_error(*XOR) <= 1e-4
    assert history.rms_errors[0] == pytest.approx(np.sqrt(2 * history.total_errors[0] / 4))
    assert (snapshot.epoch, snapshot.learning_rate) == (20, pytest.approx(0.1 * 0.999**19))
    assert snapshot.outputs.shape == snapshot.targets.shape == (4, 1)
    assert trainer.momentum == pytest.approx(0.5 * 0.99 ** (epochs - 1))


def test_early_stopping_restores_best_weights():
    network = Network(3, [Layer(6, "tanh"), Layer(1)], seed=0)
    inverted_xor = (XOR[0], [1, 0, 0, 1])
    history = nnet.fit(Trainer(network, 0.5), *XOR, validation=inverted_xor, patience=5, seed=0)
    assert history.stopped_by == "stalled validation"
    assert (
        network.rms_error(*inverted_xor)
        == history.validation_errors[-6]
        == min(history.validation_errors)
    )


def test_divergence_leaves_finite_weights():
    network = Network(3, [Layer(4, "linear"), Layer(1, "linear")], seed=0)
    with pytest.raises(FloatingPointError, match="diverged"):
        nnet.fit(Trainer(network, 50), *XOR, seed=0)
    assert np.isfinite(network.model.weights).all()


@pytest.mark.parametrize("samples", [15, 16, 50])
def test_epoch_matches_sequential_steps(samples):
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=(samples, 7)), rng.normal(size=(samples, 2))
    epoch_network = Network(7, [Layer(37, "tanh"), Layer(2, "softsign")], seed=0)
    step_network = epoch_network.copy()
    a, b = (
        Trainer(network, 0.05, 0.7, weight_decay=0.3) for network in (epoch_network, step_network)
    )
    assert a.epoch(x, targets) == pytest.approx(sum(map(b.step, x, targets, strict=True)))
    np.testing.assert_allclose(epoch_network.model.weights, step_network.model.weights, atol=1e-12)
    np.testing.assert_allclose(a.state.velocity, b.state.velocity, atol=1e-12)


def test_signed_sparse_training_matches_dense():
    rng = np.random.default_rng(0)
    layout = nnet.bit_layout((0b111, 0b110), (3, 1, 2, -1, -3))
    words, targets = rng.integers(8, size=(100, 2)), rng.uniform(-1, 1, (100, 1))
    (a, b, c), (_, d, e) = ([column >> bit & 1 for bit in range(3)] for column in words.T)
    x = np.array([b - d, c, a - e]).T
    assert np.array_equal(layout.to_dense(words), x)
    dense, sparse = (Network(3, [Layer(5, "tanh"), Layer(1)], seed=0) for _ in range(2))
    Trainer(dense).epoch(x, targets, 30)
    Trainer(sparse).epoch_bits(layout, words, targets, 30)
    np.testing.assert_allclose(sparse.model.weights, dense.model.weights, atol=1e-12)


@pytest.mark.parametrize(
    ("masks", "input_numbers", "message"),
    [
        ([], [], "at least one mask"),
        ([-1], [], "a mask must be"),
        ([0b11], [1, 3], "an input number must be"),
        ([0b11], [1, 0], "2 non-zero integers"),
        ([0b11], [1], "2 non-zero integers"),
    ],
)
def test_bit_layout_rejects_invalid_arguments(masks, input_numbers, message):
    with pytest.raises(ValueError, match=message):
        nnet.bit_layout(masks, input_numbers)


@pytest.mark.parametrize("batch_size", [100, 512, 2500])
@pytest.mark.parametrize("bits", [False, True])
def test_results_independent_of_thread_count(bits, batch_size):
    rng = np.random.default_rng(0)
    layout = nnet.bit_layout([2**50 - 1] * 2)
    words, targets = rng.integers(2**50, size=(6000, 2)), rng.uniform(-1, 1, (6000, 1))
    layers = [Layer(200, "tanh"), Layer(20, "tanh"), Layer(1, "tanh")]
    results = set()
    for size in 1, 2, 5:
        network = Network(100, layers, seed=0, dtype="f4")
        trainer = Trainer(network, 0.01, optimiser="adam", threads=ThreadPool(size))
        if bits:
            error = trainer.epoch_bits(layout, words, targets, batch_size)
        else:
            error = trainer.epoch(layout.to_dense(words), targets, batch_size)
        outputs = network.predict(layout.to_dense(words), threads=size)
        results.add((error, network.model.weights.tobytes(), outputs.tobytes()))
    assert len(results) == 1


def test_batch_above_max_chunks_is_one_step():
    rng = np.random.default_rng(0)
    network = Network(40, [Layer(70, "linear")], seed=0)
    x, targets = rng.normal(size=(2500, 40)), rng.normal(size=(2500, 70))
    before = network.copy()
    Trainer(network, 0.1).step(x, targets)
    expected = before.get_weights(0) + 0.1 * (targets - before.predict(x)).T @ x / len(x)
    np.testing.assert_allclose(network.get_weights(0), expected, atol=1e-12)
