"""A game-independent backpropagation library: networks, trainers and the text format."""

from nnet.activations import ACTIVATIONS
from nnet.fitting import History, Snapshot, fit
from nnet.graph import Graph, GraphError, Neuron
from nnet.network import Layer, LayerTrace, Network, with_bias
from nnet.sparse import bit_layout
from nnet.textformat import FormatError, load, save
from nnet.trainer import Trainer

__all__ = [
    "ACTIVATIONS",
    "FormatError",
    "Graph",
    "GraphError",
    "History",
    "Layer",
    "LayerTrace",
    "Network",
    "Neuron",
    "Snapshot",
    "Trainer",
    "bit_layout",
    "fit",
    "load",
    "save",
    "with_bias",
]
