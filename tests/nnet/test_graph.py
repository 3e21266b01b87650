import math

import numpy as np
import pytest

from nnet import Graph, GraphError, Layer, Network, Neuron, Trainer


def create_layered_network():
    return Network(
        3, [Layer(4, "gauss", 0.5), Layer(3, "softplus"), Layer(2, "tanh", 1, 2)], seed=0
    )


def create_skip_graph():
    graph = Graph()
    x = graph.add(Neuron("input"))
    constant = graph.add(Neuron("constant", value=2))
    out = graph.add(Neuron("output", "linear"))
    hidden = graph.add(Neuron("hidden", "sin"))
    for source, target, weight in (
        (hidden, out, 3),
        (x, hidden, 0.5),
        (x, out, -1),
        (constant, out, 0.25),
    ):
        graph.attach(source, target, weight)
    return graph, x, hidden, out


def test_layered_graph_matches_network():
    network = create_layered_network()
    rng = np.random.default_rng(0)
    graph = Graph.from_network(network)
    trainer = Trainer(network, 0.1, 0.5)
    for x, target in zip(rng.normal(size=(6, 3)), rng.normal(size=(6, 2)), strict=True):
        assert graph.step(x, target, 0.1, 0.5) == pytest.approx(trainer.step(x, target))
    assert graph.to_network().layers == network.layers
    np.testing.assert_allclose(graph.to_network().model.weights, network.model.weights, atol=1e-12)


def test_skip_links_and_constants():
    graph, x, hidden, out = create_skip_graph()
    output = 3 * math.sin(1) - 2 + 0.5
    assert graph.predict([2]) == pytest.approx([output])
    graph.step([2], [0], learning_rate=0.1)
    assert graph.weight(x, out) == pytest.approx(-1 - 0.1 * output * 2)
    assert graph.weight(x, hidden) == pytest.approx(0.5 - 0.1 * output * 3 * math.cos(1) * 2)


def test_replace_keeps_links():
    graph, _, hidden, _ = create_skip_graph()
    graph.replace(hidden, Neuron("hidden", "cos"))
    assert graph.predict([2]) == pytest.approx([3 * math.cos(1) - 1.5])


def test_attach_rejects_cycle():
    graph, _, hidden, out = create_skip_graph()
    before = graph.predict([2])
    for source in out, hidden:
        with pytest.raises(GraphError, match="cycle"):
            graph.attach(source, hidden, 1)
    assert graph.predict([2]) == before


@pytest.mark.parametrize(
    ("mutate", "message"),
    [
        (lambda g: g.add(Neuron("constant")), "constant"),
        (lambda g: g.attach(g.neurons("input")[0], g.neurons("output")[0], 1), "skips a layer"),
        (lambda g: g.replace(g.neurons("hidden")[0], Neuron("hidden")), "mixes activations"),
        (lambda g: g.add(Neuron("input")), "not fully connected"),
        (lambda g: g.add(Neuron("output")), "no incoming link"),
        (lambda g: g.replace(g.neurons("output")[0], Neuron("hidden", "tanh", 1, 2)), "last layer"),
    ],
)
def test_to_network_errors(mutate, message):
    graph = Graph.from_network(create_layered_network())
    mutate(graph)
    with pytest.raises(GraphError, match=message):
        graph.to_network()
