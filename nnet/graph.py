"""Neuron-level graphs, with the same activations and update rule as layered networks."""

import graphlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from nnet.activations import evaluate_activation
from nnet.network import Layer, Network
from nnet.optimisers import check_rates, compute_momentum_step
from nnet.vectors import Floats

Kind = Literal["input", "constant", "hidden", "output"]


class GraphError(ValueError):
    """An invalid graph operation, or a graph that cannot be converted to a `Network`."""


@dataclass(frozen=True, eq=False)
class Neuron:
    """An input forwards its value, and a constant outputs `value`. Others apply `activation`."""

    kind: Kind
    activation: str = "unipolar"
    slope: float = 1.0
    amplify: float = 1.0
    value: float = 1.0

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise GraphError(f"unknown kind {self.kind!r}: choose from {', '.join(get_args(Kind))}")
        self.to_layer(1)  # Validates the activation, slope and amplify factor.

    @property
    def is_source(self) -> bool:
        return self.kind in ("input", "constant")

    def to_layer(self, units: int) -> Layer:
        return Layer(units, self.activation, self.slope, self.amplify)


@dataclass
class _Link:
    weight: float
    step: float = 0.0


class Graph:
    """A directed acyclic graph of neurons. Inputs and outputs are in insertion order."""

    def __init__(self) -> None:
        self._incoming: dict[Neuron, dict[Neuron, _Link]] = {}
        self._link_sources: set[Neuron] = set()
        self._order: list[Neuron] | None = None

    def add(self, neuron: Neuron) -> Neuron:
        self._check_new(neuron)
        self._incoming[neuron] = {}
        self._order = None
        return neuron

    def neurons(self, kind: Kind | None = None) -> list[Neuron]:
        return [neuron for neuron in self._incoming if kind in (None, neuron.kind)]

    def attach(self, source: Neuron, target: Neuron, weight: float) -> None:
        """Link `source` to `target`, or set the weight of an existing link."""
        self._check_known(source, target)
        if target.is_source:
            raise GraphError(f"a neuron of kind {target.kind!r} cannot have incoming links")
        if not math.isfinite(weight):
            raise GraphError(f"a weight must be finite, not {weight}")
        if source is target or (
            target in self._link_sources and target in self._find_ancestors(source)
        ):
            raise GraphError("that link would close a cycle")
        self._incoming[target][source] = _Link(float(weight))
        self._order = None
        self._link_sources.add(source)

    def weight(self, source: Neuron, target: Neuron) -> float:
        if source not in self._incoming.get(target, ()):
            raise GraphError("source and target are not linked")
        return self._incoming[target][source].weight

    def replace(self, old: Neuron, new: Neuron) -> Neuron:
        """Replace `old` with `new`, keeping its links and weights."""
        self._check_known(old)
        self._check_new(new)
        if new.is_source and self._incoming[old]:
            raise GraphError(f"a neuron of kind {new.kind!r} cannot take over incoming links")

        def substitute(neuron: Neuron) -> Neuron:
            return new if neuron is old else neuron

        self._incoming = {
            substitute(target): {substitute(source): link for source, link in links.items()}
            for target, links in self._incoming.items()
        }
        self._link_sources = set(map(substitute, self._link_sources))
        self._order = None
        return new

    def predict(self, inputs: ArrayLike) -> Floats:
        """The outputs for one sample, or for each row of a batch."""
        input_array = np.asarray(inputs, float)
        if input_array.ndim == 2:
            return np.array([self.predict(row) for row in input_array])
        values, _ = self._forward(input_array)
        return np.array([values[neuron] for neuron in self.neurons("output")])

    def step(
        self,
        inputs: ArrayLike,
        targets: ArrayLike,
        learning_rate: float = 0.1,
        momentum: float = 0.0,
    ) -> float:
        """One update from one sample. Returns the error before it."""
        check_rates(learning_rate, momentum)
        values, derivatives = self._forward(inputs)
        residuals = {
            neuron: target - values[neuron]
            for neuron, target in self._map_to_neurons("output", targets).items()
        }
        output_gradients = dict.fromkeys(self._incoming, 0.0) | residuals
        for neuron in reversed(derivatives):
            delta = output_gradients[neuron] * derivatives[neuron]
            for source, link in self._incoming[neuron].items():
                output_gradients[source] += delta * link.weight
                link.step = compute_momentum_step(
                    learning_rate * delta * values[source], momentum, link.step
                )
                link.weight += link.step
        return 0.5 * sum(residual * residual for residual in residuals.values())

    @classmethod
    def from_network(cls, network: Network) -> "Graph":
        graph = cls()
        sources = [graph.add(Neuron("input")) for _ in range(network.inputs)]
        for depth, layer in enumerate(network.layers):
            kind: Kind = "output" if depth == len(network.layers) - 1 else "hidden"
            targets = []
            for weights in network.get_weights(depth).tolist():
                targets.append(
                    graph.add(Neuron(kind, layer.activation, layer.slope, layer.amplify))
                )
                for source, weight in zip(sources, weights, strict=True):
                    graph.attach(source, targets[-1], weight)
            sources = targets
        return graph

    def to_network(self) -> Network:
        """Convert to an equivalent `Network`, which can be saved. The graph must be layered."""
        levels = self._group_by_depth()
        for depth, (sources, level) in enumerate(pairwise(levels), 1):
            if len({neuron.to_layer(1) for neuron in level}) > 1:
                raise GraphError(f"layer {depth} mixes activations, slopes or amplify factors")
            if any(self._incoming[neuron].keys() - set(sources) for neuron in level):
                raise GraphError(f"a link into layer {depth} skips a layer")
            if any(len(self._incoming[neuron]) < len(sources) for neuron in level):
                raise GraphError(f"layer {depth} is not fully connected: add links of weight 0")
        if len(levels) < 2 or levels[-1] != self.neurons("output"):
            raise GraphError("the last layer must consist of exactly the output neurons")
        return Network.from_weights(
            [level[0].to_layer(len(level)) for level in levels[1:]],
            [
                [[self.weight(source, target) for source in sources] for target in targets]
                for sources, targets in pairwise(levels)
            ],
        )

    def _group_by_depth(self) -> list[list[Neuron]]:
        """Group the neurons by the length of their longest path from an input."""
        if self.neurons("constant"):
            raise GraphError("a network has no constant neurons: use an input that is always 1")
        depths: dict[Neuron, int] = {}
        for neuron in self._get_topological_order():
            if not (neuron.is_source or self._incoming[neuron]):
                raise GraphError(f"a neuron of kind {neuron.kind!r} has no incoming link")
            depths[neuron] = max(
                (depths[source] + 1 for source in self._incoming[neuron]), default=0
            )
        levels: list[list[Neuron]] = [[] for _ in set(depths.values())]
        for neuron in self._incoming:
            levels[depths[neuron]].append(neuron)
        return levels

    def _forward(self, inputs: ArrayLike) -> tuple[dict[Neuron, float], dict[Neuron, float]]:
        """Each neuron's output, and in dependency order each activation's derivative."""
        values = self._map_to_neurons("input", inputs) | {
            n: n.value for n in self.neurons("constant")
        }
        derivatives = {}
        for neuron in self._get_topological_order():
            if not neuron.is_source:
                total = sum(values[s] * link.weight for s, link in self._incoming[neuron].items())
                values[neuron], derivatives[neuron] = evaluate_activation(
                    neuron.activation, neuron.slope, neuron.amplify, total
                )
        return values, derivatives

    def _map_to_neurons(self, kind: Kind, values: ArrayLike) -> dict[Neuron, float]:
        neurons = self.neurons(kind)
        flat_values = np.asarray(values, float).ravel().tolist()
        if len(flat_values) != len(neurons):
            raise ValueError(f"the graph has {len(neurons)} {kind} neurons, not {len(flat_values)}")
        return dict(zip(neurons, flat_values, strict=True))

    def _get_topological_order(self) -> Iterable[Neuron]:
        if self._order is None:
            self._order = list(graphlib.TopologicalSorter(self._incoming).static_order())
        return self._order

    def _find_ancestors(self, neuron: Neuron) -> set[Neuron]:
        ancestors: set[Neuron] = set()
        frontier = {neuron}
        while frontier := {source for n in frontier for source in self._incoming[n]} - ancestors:
            ancestors |= frontier
        return ancestors

    def _check_known(self, *neurons: Neuron) -> None:
        if any(neuron not in self._incoming for neuron in neurons):
            raise GraphError("that neuron is not in this graph: add it first")

    def _check_new(self, neuron: Neuron) -> None:
        if neuron in self._incoming:
            raise GraphError("that neuron is in this graph already")
