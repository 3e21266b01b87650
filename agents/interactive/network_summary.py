"""A network's layers, weight statistics and ability to play, for `inspect`."""

from typing import Any, NamedTuple

import nnet
from agents.value.checkpoint import CheckpointMetadata, list_outside_sources, read_metadata


class NetworkSummary(NamedTuple):
    input_count: int
    output_count: int
    layers: list[dict[str, Any]]  # The keys are public: table headers and JSON keys.
    metadata: CheckpointMetadata | None  # None if the network cannot play.
    unplayable_reason: str | None
    outside_sources: list[str]  # What it learned from besides its own games.

    @property
    def weight_count(self) -> int:
        return sum(layer["inputs"] * layer["units"] for layer in self.layers)


def summarise_network(network: nnet.Network) -> NetworkSummary:
    layers = [_summarise_layer(network, index) for index in range(len(network.layers))]
    sources = list_outside_sources(network)
    try:
        metadata = read_metadata(network)
    except ValueError as error:
        return NetworkSummary(network.inputs, network.outputs, layers, None, str(error), sources)
    return NetworkSummary(network.inputs, network.outputs, layers, metadata, None, sources)


def _summarise_layer(network: nnet.Network, index: int) -> dict[str, Any]:
    layer = network.layers[index]
    weights = network.get_weights(index)
    return {
        "activation": layer.activation,
        "inputs": weights.shape[1],
        "units": layer.units,
        "slope": layer.slope,
        "amplify": layer.amplify,
        "min": float(weights.min()),
        "max": float(weights.max()),
        "mean": float(weights.mean()),
        "std": float(weights.std()),
    }
