"""Identifies a network by its layers and weights, independently of its file name and comment."""

import nnet
from agents.utils.digests import compute_digest


def compute_weights_digest(network: nnet.Network) -> str:
    weights = (network.get_weights(index).tobytes() for index in range(len(network.layers)))
    return compute_digest(repr(network.layers).encode() + b"".join(weights))
